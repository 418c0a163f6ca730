plugin_PROGRAMS += plugins/csv.so
plugins_csv_so_SOURCES = \
	plugins/datasets/csv/binding.c plugins/datasets/csv/binding.h plugins/datasets/csv/cells.c \
	plugins/datasets/csv/cells.h plugins/datasets/csv/csv.c plugins/datasets/csv/dates.c \
	plugins/datasets/csv/dates.h plugins/datasets/csv/delimiter.c plugins/datasets/csv/dialect.h \
	plugins/datasets/csv/encoder.c plugins/datasets/csv/encoder.h plugins/datasets/csv/findings.c \
	plugins/datasets/csv/findings.h plugins/datasets/csv/fit.c plugins/datasets/csv/header.c \
	plugins/datasets/csv/input.c plugins/datasets/csv/input.h plugins/datasets/csv/layout.c \
	plugins/datasets/csv/kept.c plugins/datasets/csv/kept.h \
	plugins/datasets/csv/layout.h plugins/datasets/csv/names.c plugins/datasets/csv/names.h \
	plugins/datasets/csv/records.c plugins/datasets/csv/records.h plugins/datasets/csv/roles.c \
	plugins/datasets/csv/table.c plugins/datasets/csv/table.h plugins/datasets/csv/training.c \
	plugins/datasets/csv/training.h
plugins_csv_so_LDFLAGS = $(AS_PLUGIN)
plugins_csv_so_LDADD = $(DATASET_LIBS)
