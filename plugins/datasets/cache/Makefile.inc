libdatasets_a_SOURCES += \
	plugins/datasets/cache/cache.c plugins/datasets/cache/cache.h plugins/datasets/cache/format.h \
	plugins/datasets/cache/keys.c plugins/datasets/cache/keys.h plugins/datasets/cache/reader.c \
	plugins/datasets/cache/reader.h plugins/datasets/cache/writer.c plugins/datasets/cache/writer.h
