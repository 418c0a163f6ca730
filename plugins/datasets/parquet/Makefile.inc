# Without DuckDB the plugin still has its options, and tells whoever uses it how to get the library.
plugin_PROGRAMS += plugins/parquet.so
plugins_parquet_so_SOURCES = \
	plugins/datasets/parquet/parquet.c plugins/datasets/parquet/reader.h
if DUCKDB
plugins_parquet_so_SOURCES += plugins/datasets/parquet/reader.c
else
plugins_parquet_so_SOURCES += plugins/datasets/parquet/without_duckdb.c
endif
plugins_parquet_so_CPPFLAGS = $(AM_CPPFLAGS) $(DUCKDB_CFLAGS)
plugins_parquet_so_LDFLAGS = $(AS_PLUGIN)
plugins_parquet_so_LDADD = $(TABLE_LIBS) $(DUCKDB_LIBS)
