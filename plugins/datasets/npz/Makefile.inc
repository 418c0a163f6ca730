plugin_PROGRAMS += plugins/npz.so
plugins_npz_so_SOURCES = \
	plugins/datasets/npz/constants.c plugins/datasets/npz/constants.h \
	plugins/datasets/npz/array.c plugins/datasets/npz/array.h plugins/datasets/npz/npz.c \
	plugins/datasets/npz/pair.c plugins/datasets/npz/pair.h plugins/datasets/npz/zip.c \
	plugins/datasets/npz/zip.h
plugins_npz_so_LDFLAGS = $(AS_PLUGIN)
plugins_npz_so_LDADD = $(DATASET_LIBS)
