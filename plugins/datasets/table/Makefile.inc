noinst_LIBRARIES += libtable.a
libtable_a_SOURCES = \
	plugins/datasets/table/binding.c plugins/datasets/table/binding.h plugins/datasets/table/cells.c \
	plugins/datasets/table/cells.h plugins/datasets/table/dataset.c plugins/datasets/table/dataset.h \
	plugins/datasets/table/dates.c plugins/datasets/table/dates.h plugins/datasets/table/encoder.c \
	plugins/datasets/table/encoder.h plugins/datasets/table/findings.c plugins/datasets/table/findings.h \
	plugins/datasets/table/fit.c plugins/datasets/table/format.c plugins/datasets/table/format.h \
	plugins/datasets/table/input.c plugins/datasets/table/input.h plugins/datasets/table/kept.c plugins/datasets/table/kept.h \
	plugins/datasets/table/layout.c \
	plugins/datasets/table/layout.h plugins/datasets/table/layout_schema.c plugins/datasets/table/names.c \
	plugins/datasets/table/names.h plugins/datasets/table/pack.c plugins/datasets/table/roles.c \
	plugins/datasets/table/store.c plugins/datasets/table/store.h plugins/datasets/table/survey.c \
	plugins/datasets/table/survey.h plugins/datasets/table/table.c plugins/datasets/table/table.h
TABLE_LIBS = libtable.a $(DATASET_LIBS)
