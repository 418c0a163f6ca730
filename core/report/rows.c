/* Reading CSV rows. */
#include "core/report/rows.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum {
    HEADER_BYTES = 256 << 10,
    ROW_BYTES = 4096, /* or, if that is more, FIELD_BYTES for each column */
    FIELD_BYTES = 32,
    PIECE_ROWS = 4 /* of the longest */
};

bool require_plain_file(const char *path, uint64_t *size, struct error *error) {
    struct stat status;
    if (stat(path, &status) != 0)
        return refuse(error, "cannot read %s: %s", path, strerror(errno));
    if (!S_ISREG(status.st_mode))
        return refuse(error, "%s is not a plain file", path);
    if (size)
        *size = (uint64_t)status.st_size;
    return true;
}

PRINTF_LIKE(2, 3) static bool blame_row(struct rows *file, const char *format, ...) {
    char problem[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(problem, sizeof problem, format, arguments);
    va_end(arguments);
    file->failed = true;
    if (file->line == 0)
        return refuse(file->error, "%s: before byte %" PRIu64 ": %s", file->path, file->offset, problem);
    return refuse(file->error, "%s:%" PRIu64 ": %s", file->path, file->line, problem);
}

static bool read_line(struct rows *file) {
    if (!fgets_unlocked(file->text, (int)file->longest, file->stream))
        return ferror(file->stream) && blame_row(file, "%s", strerror(errno));
    if (file->offset > 0 && file->line > 0)
        file->line++;
    const size_t length = strlen(file->text);
    file->offset += length;
    if (length == 0 || file->text[length - 1] != '\n')
        return !feof(file->stream) &&
               blame_row(file, "this is not text, or is over %zu bytes", file->longest);
    file->text[length - (length > 1 && file->text[length - 2] == '\r' ? 2 : 1)] = '\0';
    return true;
}

static size_t split_line(struct rows *file) {
    size_t count = 0;
    for (char *field = file->text; field; count++) {
        if (count < file->width)
            file->fields[count] = field;
        field = strchr(field, ',');
        if (field)
            *field++ = '\0';
    }
    return count;
}

/* Makes room for rows as wide as the header that has just been read. */
static void fit_header(struct rows *file) {
    file->width = 1;
    for (const char *comma = strchr(file->text, ','); comma; comma = strchr(comma + 1, ','))
        file->width++;
    file->fields = arena_alloc(&file->arena, file->width, sizeof *file->fields);
    split_line(file);
    file->longest = file->width * FIELD_BYTES > ROW_BYTES ? file->width * FIELD_BYTES : ROW_BYTES;
    if (file->longest > HEADER_BYTES)
        file->longest = HEADER_BYTES;
}

bool rows_open(struct rows *file, const char *path, const char *const *names, size_t required,
               struct error *error) {
    *file = (struct rows){.path = path, .names = names, .error = error, .line = 1, .failed = true};
    if (!require_plain_file(path, &file->size, error))
        return false;
    file->stream = fopen(path, "rbe");
    if (!file->stream)
        return refuse(error, "cannot read %s: %s", path, strerror(errno));
    file->failed = false;
    file->longest = HEADER_BYTES;
    file->text = arena_alloc(&file->arena, HEADER_BYTES, 1);
    if (!read_line(file))
        return file->size == 0 || blame_row(file, "the header is missing");
    fit_header(file);
    size_t wanted = 0;
    while (names[wanted])
        wanted++;
    file->positions = arena_alloc(&file->arena, wanted, sizeof *file->positions);
    for (size_t column = 0; column < wanted; column++) {
        file->positions[column] = -1;
        for (size_t field = 0; field < file->width; field++)
            if (strcmp(file->fields[field], names[column]) == 0)
                file->positions[column] = (int)field;
        if (column < required && file->positions[column] < 0)
            return blame_row(file, "there is no column `%s`; did sspfw write this file?", names[column]);
    }
    return true;
}

double rows_sample(struct rows *file, uint64_t budget) {
    const uint64_t piece = PIECE_ROWS * file->longest, pieces = budget / piece + 1;
    if (file->size / pieces < piece + 2 * file->longest)
        return 1;
    file->stride = file->size / pieces;
    file->piece_end = piece;
    return (double)piece / (double)file->stride;
}

/* Goes to the first whole row of the next piece. */
static bool skip_ahead(struct rows *file) {
    const uint64_t piece = PIECE_ROWS * file->longest;
    file->piece_end += file->stride;
    if (file->piece_end > file->size)
        file->piece_end = file->size;
    if (file->piece_end - piece <= file->offset)
        return true;
    file->offset = file->piece_end - piece;
    file->line = 0;
    if (fseeko(file->stream, (off_t)file->offset, SEEK_SET) != 0)
        return blame_row(file, "%s", strerror(errno));
    return read_line(file);
}

bool rows_next(struct rows *file) {
    if (file->failed || (file->stride && file->offset >= file->piece_end && !skip_ahead(file)))
        return false;
    if (!read_line(file))
        return false;
    const size_t count = split_line(file);
    return count == file->width ||
           blame_row(file, "the header has %zu fields, but this row has %zu", file->width, count);
}

const char *rows_text(const struct rows *file, size_t column) {
    return file->positions[column] < 0 ? "" : file->fields[file->positions[column]];
}

double rows_number(struct rows *file, size_t column) {
    const char *text = rows_text(file, column);
    if (!*text)
        return NAN;
    char *end = NULL;
    const double value = strtod(text, &end);
    if (!*end)
        return value;
    blame_row(file, "column `%s`: `%.40s` is not a number", file->names[column], text);
    return NAN;
}

bool rows_close(struct rows *file) {
    if (file->stream)
        fclose(file->stream);
    file->stream = NULL;
    arena_free(&file->arena);
    return !file->failed;
}
