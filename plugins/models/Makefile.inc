plugin_PROGRAMS += plugins/deepfm.so plugins/fm.so plugins/gpt.so plugins/linear.so \
	plugins/mlp.so plugins/net.so

# The code that the bundled models share.
MODEL_LIBS = %D%/libmodels.a
noinst_LIBRARIES += $(MODEL_LIBS)
plugins_models_libmodels_a_SOURCES = %D%/layers.c %D%/layers.h %D%/options.c %D%/options.h %D%/sparse.c \
	%D%/sparse.h

plugins_deepfm_so_SOURCES = %D%/deepfm.c
plugins_deepfm_so_LDADD = $(MODEL_LIBS)

plugins_fm_so_SOURCES = %D%/fm.c
plugins_fm_so_LDADD = $(MODEL_LIBS)

plugins_gpt_so_SOURCES = %D%/gpt.c

plugins_linear_so_SOURCES = %D%/linear.c
plugins_linear_so_LDADD = $(MODEL_LIBS)

plugins_mlp_so_SOURCES = %D%/mlp.c
plugins_mlp_so_LDADD = $(MODEL_LIBS)

plugins_net_so_SOURCES = %D%/net.c
plugins_net_so_LDADD = $(MODEL_LIBS)
