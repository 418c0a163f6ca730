include plugins/datasets/common/Makefile.inc
include plugins/datasets/cache/Makefile.inc
include plugins/datasets/table/Makefile.inc
include plugins/datasets/csv/Makefile.inc
include plugins/datasets/libsvm/Makefile.inc
include plugins/datasets/npz/Makefile.inc
include plugins/datasets/parquet/Makefile.inc
include plugins/datasets/sequences/Makefile.inc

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
