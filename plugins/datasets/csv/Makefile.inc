plugin_PROGRAMS += plugins/csv.so
plugins_csv_so_SOURCES = \
	plugins/datasets/csv/csv.c plugins/datasets/csv/delimiter.c plugins/datasets/csv/dialect.h \
	plugins/datasets/csv/file.c plugins/datasets/csv/file.h plugins/datasets/csv/header.c \
	plugins/datasets/csv/parallel.c plugins/datasets/csv/plain.c plugins/datasets/csv/plain.h \
	plugins/datasets/csv/records.c plugins/datasets/csv/records.h
plugins_csv_so_LDFLAGS = $(AS_PLUGIN)
plugins_csv_so_LDADD = $(TABLE_LIBS)
