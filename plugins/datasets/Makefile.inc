noinst_LIBRARIES += libdatasets.a
libdatasets_a_SOURCES = \
	plugins/datasets/common/buffer.c plugins/datasets/common/buffer.h plugins/datasets/common/failure.h \
	plugins/datasets/common/images.c plugins/datasets/common/images.h plugins/datasets/common/labels.c \
	plugins/datasets/common/labels.h plugins/datasets/common/lines.c plugins/datasets/common/lines.h \
	plugins/datasets/common/number.c plugins/datasets/common/number.h plugins/datasets/common/schema.c \
	plugins/datasets/common/schema.h plugins/datasets/common/source.c plugins/datasets/common/source.h \
	plugins/datasets/common/split.c plugins/datasets/common/split.h plugins/datasets/common/utf8.c \
	plugins/datasets/common/utf8.h plugins/datasets/common/vocabulary.c \
	plugins/datasets/common/vocabulary.h
DATASET_LIBS = libdatasets.a $(JANSSON_LIBS) $(XXHASH_LIBS) $(ZLIB_LIBS)

plugin_PROGRAMS += plugins/cifar.so
plugins_cifar_so_SOURCES = plugins/datasets/cifar.c
plugins_cifar_so_LDFLAGS = $(AS_PLUGIN)
plugins_cifar_so_LDADD = $(DATASET_LIBS)

plugin_PROGRAMS += plugins/csv.so
plugins_csv_so_SOURCES = \
	plugins/datasets/csv/cells.c plugins/datasets/csv/cells.h plugins/datasets/csv/csv.c \
	plugins/datasets/csv/delimiter.c plugins/datasets/csv/dialect.h plugins/datasets/csv/encoder.c \
	plugins/datasets/csv/encoder.h plugins/datasets/csv/input.c plugins/datasets/csv/input.h \
	plugins/datasets/csv/header.c plugins/datasets/csv/layout.c plugins/datasets/csv/layout.h \
	plugins/datasets/csv/fit.c plugins/datasets/csv/names.c plugins/datasets/csv/names.h \
	plugins/datasets/csv/records.c plugins/datasets/csv/records.h plugins/datasets/csv/roles.c \
	plugins/datasets/csv/table.c plugins/datasets/csv/table.h plugins/datasets/csv/training.c \
	plugins/datasets/csv/training.h
plugins_csv_so_LDFLAGS = $(AS_PLUGIN)
plugins_csv_so_LDADD = $(DATASET_LIBS)

plugin_PROGRAMS += plugins/idx.so
plugins_idx_so_SOURCES = plugins/datasets/idx.c
plugins_idx_so_LDFLAGS = $(AS_PLUGIN)
plugins_idx_so_LDADD = $(DATASET_LIBS)

plugin_PROGRAMS += plugins/libsvm.so
plugins_libsvm_so_SOURCES = \
	plugins/datasets/libsvm/columns.c plugins/datasets/libsvm/columns.h plugins/datasets/libsvm/libsvm.c \
	plugins/datasets/libsvm/line.c plugins/datasets/libsvm/line.h plugins/datasets/libsvm/load.c \
	plugins/datasets/libsvm/load.h
plugins_libsvm_so_LDFLAGS = $(AS_PLUGIN)
plugins_libsvm_so_LDADD = $(DATASET_LIBS)

plugin_PROGRAMS += plugins/npz.so
plugins_npz_so_SOURCES = \
	plugins/datasets/npz/array.c plugins/datasets/npz/array.h plugins/datasets/npz/npz.c \
	plugins/datasets/npz/pair.c plugins/datasets/npz/pair.h plugins/datasets/npz/zip.c \
	plugins/datasets/npz/zip.h
plugins_npz_so_LDFLAGS = $(AS_PLUGIN)
plugins_npz_so_LDADD = $(DATASET_LIBS)

plugin_PROGRAMS += plugins/synthetic.so
plugins_synthetic_so_SOURCES = plugins/datasets/synthetic.c
plugins_synthetic_so_LDFLAGS = $(AS_PLUGIN)
plugins_synthetic_so_LDADD = $(DATASET_LIBS)
