noinst_LIBRARIES += libdatasets.a
libdatasets_a_SOURCES = \
	plugins/datasets/common/buffer.c plugins/datasets/common/buffer.h \
	plugins/datasets/common/files.c plugins/datasets/common/files.h plugins/datasets/common/images.c \
	plugins/datasets/common/images.h plugins/datasets/common/labels.c plugins/datasets/common/labels.h \
	plugins/datasets/common/lines.c plugins/datasets/common/lines.h plugins/datasets/common/messages.c \
	plugins/datasets/common/messages.h plugins/datasets/common/number.c plugins/datasets/common/number.h \
	plugins/datasets/common/schema.c plugins/datasets/common/schema.h plugins/datasets/common/source.c \
	plugins/datasets/common/source.h plugins/datasets/common/split.c plugins/datasets/common/split.h \
	plugins/datasets/common/spill.c plugins/datasets/common/spill.h \
	plugins/datasets/common/tasks.c plugins/datasets/common/tasks.h \
	plugins/datasets/common/vocabulary.c plugins/datasets/common/vocabulary.h
DATASET_LIBS = libdatasets.a $(JANSSON_LIBS) $(XXHASH_LIBS) $(ZLIB_LIBS) $(ARCHIVE_LIBS) $(UTF8PROC_LIBS)
