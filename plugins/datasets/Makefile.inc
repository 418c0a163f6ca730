noinst_LIBRARIES += libdatasets.a
libdatasets_a_SOURCES = \
	plugins/datasets/common/buffer.c plugins/datasets/common/buffer.h plugins/datasets/common/failure.h \
	plugins/datasets/common/images.c plugins/datasets/common/images.h plugins/datasets/common/schema.c \
	plugins/datasets/common/schema.h plugins/datasets/common/source.c plugins/datasets/common/source.h \
	plugins/datasets/common/split.c plugins/datasets/common/split.h
DATASET_LIBS = libdatasets.a $(JANSSON_LIBS) $(XXHASH_LIBS) $(ZLIB_LIBS)

plugin_PROGRAMS += plugins/cifar.so
plugins_cifar_so_SOURCES = plugins/datasets/cifar.c
plugins_cifar_so_LDFLAGS = $(AS_PLUGIN)
plugins_cifar_so_LDADD = $(DATASET_LIBS)

plugin_PROGRAMS += plugins/idx.so
plugins_idx_so_SOURCES = plugins/datasets/idx.c
plugins_idx_so_LDFLAGS = $(AS_PLUGIN)
plugins_idx_so_LDADD = $(DATASET_LIBS)

plugin_PROGRAMS += plugins/synthetic.so
plugins_synthetic_so_SOURCES = plugins/datasets/synthetic.c
plugins_synthetic_so_LDFLAGS = $(AS_PLUGIN)
plugins_synthetic_so_LDADD = $(DATASET_LIBS)
