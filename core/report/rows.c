/* Reads the rows of a CSV file, or an evenly spaced sample of them. */
#include "core/report/rows.h"
#include "core/base/files.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum {
    FILE_BYTES = 1 << 30, /* the largest file that is read whole */
    HEADER_BYTES = 256 << 10,
    ROW_BYTES = 4096, /* a row may be this long, or FIELD_BYTES for each column if that is more */
    FIELD_BYTES = 32,
    BLOCK_ROWS = 4 /* a sampled block has room for this many rows of the greatest length */
};

/* Refuses a folder, and a pipe or a device, on which reading could wait for ever. `size` may be NULL. */
static bool require_regular_file(const char *path, uint64_t *size, struct error *error) {
    struct stat status;
    if (stat(path, &status) != 0)
        return refuse(error, "cannot read %s: %s", path, strerror(errno));
    if (!S_ISREG(status.st_mode))
        return refuse(error, "%s is not a plain file", path);
    if (size)
        *size = (uint64_t)status.st_size;
    return true;
}

char *read_regular_file(struct arena *arena, const char *path, size_t *size, struct error *error) {
    return require_regular_file(path, NULL, error) ? file_read(arena, path, FILE_BYTES, size, error) : NULL;
}

bool rows_refuse(struct row_reader *reader, const char *format, ...) {
    char message[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    reader->failed = true;
    if (reader->line == 0)
        return refuse(reader->error, "%s: before byte %" PRIu64 ": %s", reader->path, reader->offset,
                      message);
    return refuse(reader->error, "%s:%" PRIu64 ": %s", reader->path, reader->line, message);
}

static bool ends_within_quotes(const char *text) {
    bool within = false;
    for (; *text; text++)
        within ^= *text == '"';
    return within;
}

static bool read_line(struct row_reader *reader) {
    size_t length = 0;
    do {
        if (!fgets_unlocked(reader->buffer + length, (int)(reader->line_limit - length), reader->file))
            return ferror(reader->file) && rows_refuse(reader, "%s", strerror(errno));
        if (reader->offset > 0 && reader->line > 0)
            reader->line++;
        const size_t added = strlen(reader->buffer + length);
        reader->offset += added;
        length += added;
        if (added == 0 || reader->buffer[length - 1] != '\n')
            return !feof(reader->file) &&
                   rows_refuse(reader, "this is not text, or is over %zu bytes", reader->line_limit);
    } while (reader->has_quotes && ends_within_quotes(reader->buffer));
    reader->buffer[length - (length > 1 && reader->buffer[length - 2] == '\r' ? 2 : 1)] = '\0';
    return true;
}

/* Removes a field's quotes in place. Returns where its closing quote ended. */
static char *unquote(char *field) {
    char *from = field + 1;
    while (*from && (*from != '"' || *++from == '"'))
        *field++ = *from++;
    *field = '\0';
    return from;
}

static size_t split_line(struct row_reader *reader) {
    size_t count = 0;
    for (char *field = reader->buffer; field; count++) {
        if (count < reader->field_count)
            reader->fields[count] = field;
        field = strchr(reader->has_quotes && *field == '"' ? unquote(field) : field, ',');
        if (field)
            *field++ = '\0';
    }
    return count;
}

/* Makes room for rows as wide as the header that has just been read. */
static void size_for_header(struct row_reader *reader) {
    reader->field_count = 1;
    for (const char *comma = strchr(reader->buffer, ','); comma; comma = strchr(comma + 1, ','))
        reader->field_count++;
    reader->fields = arena_alloc(&reader->arena, reader->field_count, sizeof *reader->fields);
    split_line(reader);
    reader->line_limit =
        reader->field_count * FIELD_BYTES > ROW_BYTES ? reader->field_count * FIELD_BYTES : ROW_BYTES;
    if (reader->line_limit > HEADER_BYTES)
        reader->line_limit = HEADER_BYTES;
}

bool rows_open(struct row_reader *reader, const char *path, const char *const *names, size_t required,
               struct error *error) {
    *reader = (struct row_reader){.path = path, .names = names, .error = error, .line = 1, .failed = true};
    if (!require_regular_file(path, &reader->size, error))
        return false;
    reader->file = fopen(path, "rbe");
    if (!reader->file)
        return refuse(error, "cannot read %s: %s", path, strerror(errno));
    reader->failed = false;
    reader->line_limit = HEADER_BYTES;
    reader->buffer = arena_alloc(&reader->arena, HEADER_BYTES, 1);
    if (!read_line(reader))
        return reader->size == 0 || rows_refuse(reader, "the header is missing");
    size_for_header(reader);
    size_t column_count = 0;
    while (names[column_count])
        column_count++;
    reader->field_of_column = arena_alloc(&reader->arena, column_count, sizeof *reader->field_of_column);
    for (size_t column = 0; column < column_count; column++) {
        reader->field_of_column[column] = -1;
        for (size_t field = 0; field < reader->field_count; field++)
            if (strcmp(reader->fields[field], names[column]) == 0)
                reader->field_of_column[column] = (int)field;
        if (column < required && reader->field_of_column[column] < 0)
            return rows_refuse(reader, "there is no column `%s`; did sspfw write this file?", names[column]);
    }
    return true;
}

double rows_sample(struct row_reader *reader, uint64_t budget) {
    const uint64_t block = BLOCK_ROWS * reader->line_limit, blocks = budget / block + 1;
    if (reader->size / blocks < block + 2 * reader->line_limit)
        return 1;
    reader->stride = reader->size / blocks;
    reader->block_end = block;
    return (double)block / (double)reader->stride;
}

/* Moves to the first whole row of the next block. */
static bool seek_next_block(struct row_reader *reader) {
    const uint64_t block = BLOCK_ROWS * reader->line_limit;
    reader->block_end += reader->stride;
    if (reader->block_end > reader->size)
        reader->block_end = reader->size;
    if (reader->block_end - block <= reader->offset)
        return true;
    reader->offset = reader->block_end - block;
    reader->line = 0;
    if (fseeko(reader->file, (off_t)reader->offset, SEEK_SET) != 0)
        return rows_refuse(reader, "%s", strerror(errno));
    return read_line(reader);
}

bool rows_next(struct row_reader *reader) {
    if (reader->failed || (reader->stride && reader->offset >= reader->block_end && !seek_next_block(reader)))
        return false;
    if (!read_line(reader))
        return false;
    const size_t count = split_line(reader);
    return count == reader->field_count ||
           rows_refuse(reader, "the header has %zu fields, but this row has %zu", reader->field_count, count);
}

const char *rows_text(const struct row_reader *reader, size_t column) {
    return reader->field_of_column[column] < 0 ? "" : reader->fields[reader->field_of_column[column]];
}

double rows_number(struct row_reader *reader, size_t column) {
    const char *text = rows_text(reader, column);
    if (!*text)
        return NAN;
    char *end = NULL;
    const double value = strtod(text, &end);
    if (!*end)
        return value;
    rows_refuse(reader, "column `%s`: `%.40s` is not a number", reader->names[column], text);
    return NAN;
}

bool rows_close(struct row_reader *reader) {
    if (reader->file)
        fclose(reader->file);
    reader->file = NULL;
    arena_free(&reader->arena);
    return !reader->failed;
}
