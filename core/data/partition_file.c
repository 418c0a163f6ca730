/* Reading a column of workers' numbers, as an editor, a spreadsheet or numpy.savetxt saves it. */
#include "core/data/partition_file.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "core/config/text.h"

/* What may surround the number: spaces, quotes, and the separators of empty cells. */
static const char padding[] = " \t\"',;";

struct column {
    const char *path;
    uint32_t workers;
    uint32_t *owners;
    uint64_t rows, count; /* the numbers wanted, and those found so far, which may be more */
    uint64_t line, first_extra_line;
    const char *skipped; /* a sentence on the last line that was taken for a heading, or "" */
};

/* Returns the line without its comment and padding. */
static char *cell_of(char *line) {
    line += strspn(line, padding);
    char *end = strchrnul(line, '#');
    while (end > line && strchr(padding, end[-1]))
        end--;
    *end = '\0';
    return line;
}

static bool read_cell(struct column *column, const char *cell, struct arena *arena, struct error *error) {
    if (!*cell)
        return true;
    if (column->count == 0 && !strchr("0123456789+-.", *cell)) {
        column->skipped = arena_printf(arena, ". Line %" PRIu64 ", `%s`, was taken for a heading",
                                       column->line, excerpt(arena, cell));
        return true;
    }
    char *end = NULL;
    const double number = strtod(cell, &end);
    if (*end || cell[strspn(cell, "0123456789+-.eE")] || number != floor(number))
        return refuse(error, "%s:%" PRIu64 ": `%s` is not a worker's number; give one whole number a line",
                      column->path, column->line, excerpt(arena, cell));
    if (number < 0 || number >= column->workers)
        return refuse(error,
                      "%s:%" PRIu64
                      ": there is no worker %s: `workers` is %u, so they are numbered from 0 to %u",
                      column->path, column->line, excerpt(arena, cell), column->workers, column->workers - 1);
    if (column->count < column->rows)
        column->owners[column->count] = (uint32_t)number;
    if (column->count++ == column->rows)
        column->first_extra_line = column->line;
    return true;
}

static bool read_column(struct column *column, const sspfw_value *path, struct arena *scratch,
                        struct error *error) {
    /* Three quarters of the memory are left for decoding it. */
    char *rest = text_read(scratch, column->path, memory_installed() / 4, path, error);
    if (!rest)
        return false;
    for (char *text = text_next_line(&rest); text; text = text_next_line(&rest)) {
        column->line++;
        if (!read_cell(column, cell_of(text), scratch, error))
            return false;
    }
    const uint64_t line = column->first_extra_line ? column->first_extra_line : column->line + 1;
    return column->count == column->rows ||
           refuse(error,
                  "%s:%" PRIu64 ": the file has %" PRIu64 " numbers, and there are %" PRIu64
                  " training rows; give one for each, and none for %s%s",
                  column->path, line, column->count, column->rows,
                  column->count == column->rows + 1 ? "a heading" : "the test rows", column->skipped);
}

const uint32_t *partition_file_read(const sspfw_value *path, uint64_t rows, uint32_t workers,
                                    struct arena *arena, struct error *error) {
    struct column column = {.path = path->text,
                            .workers = workers,
                            .owners = arena_alloc(arena, rows, sizeof *column.owners),
                            .rows = rows,
                            .skipped = ""};
    struct arena scratch = {0};
    const bool ok = read_column(&column, path, &scratch, error);
    arena_free(&scratch);
    return ok ? column.owners : NULL;
}
