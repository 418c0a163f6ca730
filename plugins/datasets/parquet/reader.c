/* Reading through DuckDB, which also writes each value as text. No text of the user's is in a query: the file
 * is named by its descriptor, and the columns by their positions. */
#include "plugins/datasets/parquet/reader.h"

#include "plugins/datasets/common/source.h"

#include <duckdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DATE_FORMAT "%Y-%m-%d"
#define TIMESTAMP_FORMAT "%Y-%m-%d %H:%M:%S.%f"

enum {
    MAX_EXPRESSION_BYTES = 96
};

/* A column of the current chunk. */
struct column_vector {
    const duckdb_string_t *strings;
    const uint64_t *validity; /* a bit for each row that is not null; NULL if none is */
};

struct parquet_reader {
    struct source source;
    char descriptor_path[32];
    duckdb_database database;
    duckdb_connection connection;
    duckdb_result description; /* of a query for no rows */
    uint32_t width;
    struct buffer columns; /* struct parquet_column [width] */
    struct buffer vectors; /* struct column_vector [width] */

    duckdb_prepared_statement statement;
    duckdb_result rows;
    duckdb_data_chunk chunk;
    uint64_t chunk_rows, row; /* `row` is the current one in the chunk */
};

/* Gives the first line of DuckDB's message, with the file's own path in place of its descriptor's. */
static bool unreadable(const struct parquet_reader *reader, const char *message) {
    message = message ? message : "out of memory";
    const char *end = message + strcspn(message, "\n"), *name = strstr(message, reader->descriptor_path);
    name = name && name < end ? name : end;
    const char *rest = name < end ? name + strlen(reader->descriptor_path) : end;
    return refuse(reader->source.host,
                  "%s: the Parquet data is cut short, corrupt or unsupported: %.*s%s%.*s",
                  reader->source.path, (int)(name - message), message, name < end ? reader->source.path : "",
                  (int)(end - rest), rest);
}

static bool check_file(const struct source *source) {
    char magic[4] = "";
    if (!source->plain)
        return refuse(source->host,
                      "%s: Parquet is read from its end, so it cannot be a pipe or be compressed as a whole; "
                      "give a plain file",
                      source->path);
    return (source->size < sizeof magic || source_read_at(source, 0, magic, sizeof magic)) &&
           (memcmp(magic, "PAR1", sizeof magic) == 0 ||
            refuse(source->host, "%s: this is not a Parquet file; for a table of text, use the dataset `csv`",
                   source->path));
}

/* Whatever in DuckDB can reach the network is an extension. With one thread it starts none of its own, and
 * with no folder for temporary files it writes nothing. */
static bool start_database(struct parquet_reader *reader) {
    static const char *const settings[][2] = {
        {"autoinstall_known_extensions", "false"}, {"autoload_known_extensions", "false"}, {"threads", "1"}};
    static const char restrictions[] = "SET temp_directory = '';"
                                       "SET disabled_filesystems = 'HTTPFileSystem,S3FileSystem'";
    duckdb_config config = NULL;
    bool started = duckdb_create_config(&config) == DuckDBSuccess;
    for (size_t i = 0; started && i < sizeof settings / sizeof *settings; i++)
        started = duckdb_set_config(config, settings[i][0], settings[i][1]) == DuckDBSuccess;
    started = started && duckdb_open_ext(NULL, &reader->database, config, NULL) == DuckDBSuccess &&
              duckdb_connect(reader->database, &reader->connection) == DuckDBSuccess &&
              duckdb_query(reader->connection, restrictions, NULL) == DuckDBSuccess;
    duckdb_destroy_config(&config);
    /* This fails in a DuckDB that knows no time zones, whose timestamps are in UTC already. */
    if (started)
        duckdb_query(reader->connection, "SET TimeZone = 'UTC'", NULL);
    return started ||
           refuse(reader->source.host, "%s: DuckDB %s does not start with its extensions turned off",
                  reader->source.path, duckdb_library_version());
}

static duckdb_type column_type(struct parquet_reader *reader, uint32_t position) {
    return duckdb_column_type(&reader->description, position);
}

static const char *date_format_of(duckdb_type type) {
    if (type == DUCKDB_TYPE_TIMESTAMP || type == DUCKDB_TYPE_TIMESTAMP_S ||
        type == DUCKDB_TYPE_TIMESTAMP_MS || type == DUCKDB_TYPE_TIMESTAMP_NS ||
        type == DUCKDB_TYPE_TIMESTAMP_TZ)
        return TIMESTAMP_FORMAT;
    return type == DUCKDB_TYPE_DATE ? DATE_FORMAT : NULL;
}

static bool describe_columns(struct parquet_reader *reader) {
    const sspfw_host *host = reader->source.host;
    char query[128];
    snprintf(query, sizeof query, "SELECT * FROM read_parquet('%s') LIMIT 0", reader->descriptor_path);
    if (duckdb_query(reader->connection, query, &reader->description) != DuckDBSuccess)
        return unreadable(reader, duckdb_result_error(&reader->description));
    reader->width = (uint32_t)duckdb_column_count(&reader->description);
    for (uint32_t position = 0; position < reader->width; position++) {
        const duckdb_type type = column_type(reader, position);
        const struct parquet_column column = {
            .name = duckdb_column_name(&reader->description, position),
            .nested = type == DUCKDB_TYPE_LIST || type == DUCKDB_TYPE_STRUCT || type == DUCKDB_TYPE_MAP ||
                      type == DUCKDB_TYPE_ARRAY || type == DUCKDB_TYPE_UNION,
            .date_format = date_format_of(type)};
        if (!buffer_append(&reader->columns, host, &column, sizeof column))
            return false;
    }
    return buffer_reserve(&reader->vectors, host, reader->width * sizeof(struct column_vector));
}

bool parquet_open(struct parquet_reader **reader, const sspfw_host *host, const char *path,
                  struct parquet_column **columns, uint32_t *width) {
    struct parquet_reader *opened = *reader = calloc(1, sizeof *opened);
    if (!opened)
        return refuse(host, "%s: there is not enough memory to open it", path);
    if (!source_open(&opened->source, host, path) || !check_file(&opened->source))
        return false;
    snprintf(opened->descriptor_path, sizeof opened->descriptor_path, "/proc/self/fd/%d",
             opened->source.descriptor);
    if (!start_database(opened) || !describe_columns(opened))
        return false;
    *columns = opened->columns.start;
    *width = opened->width;
    return true;
}

/* Writes the SQL for a column's text, and gives its length. A NaN is missing, as a null is. */
static size_t write_expression(struct parquet_reader *reader, uint32_t position, char *into) {
    const struct parquet_column *column = (const struct parquet_column *)reader->columns.start + position;
    const duckdb_type type = column_type(reader, position);
    const uint32_t number = position + 1;
    if (!column->wanted)
        return (size_t)snprintf(into, MAX_EXPRESSION_BYTES, "NULL::VARCHAR,");
    if (column->date_format)
        return (size_t)snprintf(into, MAX_EXPRESSION_BYTES, "strftime(#%u::TIMESTAMP, '%s'),", number,
                                column->date_format);
    if (type == DUCKDB_TYPE_FLOAT || type == DUCKDB_TYPE_DOUBLE)
        return (size_t)snprintf(into, MAX_EXPRESSION_BYTES, "CASE WHEN NOT isnan(#%u) THEN #%u::VARCHAR END,",
                                number, number);
    return (size_t)snprintf(into, MAX_EXPRESSION_BYTES, "#%u::VARCHAR,", number);
}

bool parquet_start(struct parquet_reader *reader) {
    struct buffer query = {0};
    if (!buffer_reserve(&query, reader->source.host, (reader->width + (size_t)2) * MAX_EXPRESSION_BYTES))
        return false;
    char *end = stpcpy(query.start, "SELECT ");
    for (uint32_t position = 0; position < reader->width; position++)
        end += write_expression(reader, position, end);
    snprintf(end - strlen(","), MAX_EXPRESSION_BYTES, " FROM read_parquet('%s')", reader->descriptor_path);
    const bool prepared =
        duckdb_prepare(reader->connection, query.start, &reader->statement) == DuckDBSuccess;
    buffer_free(&query);
    if (!prepared)
        return unreadable(reader, duckdb_prepare_error(reader->statement));
    return duckdb_execute_prepared_streaming(reader->statement, &reader->rows) == DuckDBSuccess ||
           unreadable(reader, duckdb_result_error(&reader->rows));
}

bool parquet_next(struct parquet_reader *reader, bool *found) {
    *found = ++reader->row < reader->chunk_rows;
    if (*found)
        return true;
    duckdb_destroy_data_chunk(&reader->chunk);
    reader->chunk = duckdb_stream_fetch_chunk(reader->rows);
    reader->chunk_rows = reader->chunk ? duckdb_data_chunk_get_size(reader->chunk) : 0;
    reader->row = 0;
    *found = reader->chunk_rows > 0;
    struct column_vector *vectors = reader->vectors.start;
    for (uint32_t position = 0; *found && position < reader->width; position++) {
        duckdb_vector vector = duckdb_data_chunk_get_vector(reader->chunk, position);
        vectors[position] =
            (struct column_vector){duckdb_vector_get_data(vector), duckdb_vector_get_validity(vector)};
    }
    const char *problem = duckdb_result_error(&reader->rows);
    return !problem || unreadable(reader, problem);
}

const char *parquet_cell(const struct parquet_reader *reader, uint32_t position, size_t *size) {
    const struct column_vector *vector = (const struct column_vector *)reader->vectors.start + position;
    const bool is_null = vector->validity && !(vector->validity[reader->row / 64] >> reader->row % 64 & 1);
    const duckdb_string_t *string = &vector->strings[reader->row];
    *size = is_null ? 0 : string->value.inlined.length;
    return *size <= sizeof string->value.inlined.inlined ? string->value.inlined.inlined
                                                         : string->value.pointer.ptr;
}

void parquet_close(struct parquet_reader *reader) {
    if (!reader)
        return;
    duckdb_destroy_data_chunk(&reader->chunk);
    duckdb_destroy_result(&reader->rows);
    duckdb_destroy_prepare(&reader->statement);
    duckdb_destroy_result(&reader->description);
    duckdb_disconnect(&reader->connection);
    duckdb_close(&reader->database);
    buffer_free(&reader->columns);
    buffer_free(&reader->vectors);
    source_close(&reader->source);
    free(reader);
}
