include plugins/nn/Makefile.inc

plugin_PROGRAMS += plugins/fm.so plugins/linear.so plugins/mlp.so plugins/net.so

plugins_fm_so_SOURCES = plugins/models/fm.c
plugins_fm_so_LDADD = $(NN_LIBS)

plugins_linear_so_SOURCES = plugins/models/linear.c
plugins_linear_so_LDADD = $(NN_LIBS)

plugins_mlp_so_SOURCES = plugins/models/mlp.c
plugins_mlp_so_LDADD = $(NN_LIBS)

plugins_net_so_SOURCES = plugins/models/net.c
plugins_net_so_LDADD = $(NN_LIBS)
