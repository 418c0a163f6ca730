plugin_PROGRAMS += plugins/asap.so plugins/asgd.so plugins/dasgd.so plugins/dc_asgd.so plugins/diloco.so \
	plugins/easgd.so plugins/grad_server.so plugins/losp.so plugins/model_server.so plugins/sa_asgd.so \
	plugins/ssp.so plugins/ssp_reject.so plugins/sync_avg.so \
	plugins/fedasync.so plugins/fedavg.so plugins/fedbuff.so plugins/scaffold.so

plugins_asap_so_SOURCES = plugins/policies/asap.c
plugins_asgd_so_SOURCES = plugins/policies/asgd.c
plugins_dasgd_so_SOURCES = plugins/policies/dasgd.c
plugins_dc_asgd_so_SOURCES = plugins/policies/dc_asgd.c
plugins_diloco_so_SOURCES = plugins/policies/diloco.c
plugins_easgd_so_SOURCES = plugins/policies/easgd.c
plugins_grad_server_so_SOURCES = plugins/policies/grad_server.c
plugins_losp_so_SOURCES = plugins/policies/losp.c
plugins_model_server_so_SOURCES = plugins/policies/model_server.c
plugins_sa_asgd_so_SOURCES = plugins/policies/sa_asgd.c
plugins_ssp_so_SOURCES = plugins/policies/ssp.c
plugins_ssp_reject_so_SOURCES = plugins/policies/ssp_reject.c
plugins_sync_avg_so_SOURCES = plugins/policies/sync_avg.c

plugins_fedasync_so_SOURCES = plugins/policies/fedasync.c plugins/policies/federated.h
plugins_fedavg_so_SOURCES = plugins/policies/fedavg.c plugins/policies/federated.h
plugins_fedbuff_so_SOURCES = plugins/policies/fedbuff.c plugins/policies/federated.h
plugins_scaffold_so_SOURCES = plugins/policies/scaffold.c plugins/policies/federated.h
