plugin_PROGRAMS += plugins/libsvm.so
plugins_libsvm_so_SOURCES = \
	plugins/datasets/libsvm/cached.c plugins/datasets/libsvm/cached.h \
	plugins/datasets/libsvm/columns.c plugins/datasets/libsvm/columns.h plugins/datasets/libsvm/libsvm.c \
	plugins/datasets/libsvm/line.c plugins/datasets/libsvm/line.h plugins/datasets/libsvm/load.c \
	plugins/datasets/libsvm/load.h
plugins_libsvm_so_LDFLAGS = $(AS_PLUGIN)
plugins_libsvm_so_LDADD = $(DATASET_LIBS)
