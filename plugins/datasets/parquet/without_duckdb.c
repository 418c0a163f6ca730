/* The reader of a build that lacks DuckDB. It opens no file, so only parquet_open and parquet_close are
 * called. */
#include "plugins/datasets/parquet/reader.h"

bool parquet_open(struct parquet_reader **reader, const sspfw_host *host, const char *path,
                  struct parquet_column **columns, uint32_t *width) {
    *reader = NULL, *columns = NULL, *width = 0;
    return refuse(
        host,
        "%s: reading Parquet needs DuckDB's C library, and this sspfw was built without it. In the "
        "source folder, run `./bootstrap parquet`, which gets it with micromamba; or give `configure` "
        "the flag --with-duckdb=DIR, and build again",
        path);
}

bool parquet_start(struct parquet_reader *reader) {
    (void)reader;
    return false;
}

bool parquet_next(struct parquet_reader *reader, bool *found) {
    (void)reader;
    return *found = false;
}

const char *parquet_cell(const struct parquet_reader *reader, uint32_t position, size_t *size) {
    (void)reader, (void)position;
    *size = 0;
    return "";
}

void parquet_close(struct parquet_reader *reader) {
    (void)reader;
}
