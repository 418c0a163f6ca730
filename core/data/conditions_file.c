/* Reading the rows of `executor.conditions`, as an editor, a spreadsheet, pandas, NumPy or R saves them. */
#include "core/data/conditions_file.h"

#include <math.h>
#include <stdlib.h>
#include <strings.h>

#include "core/base/log.h"
#include "core/base/minmax.h"
#include "core/base/spelling.h"
#include "core/config/text.h"

enum {
    COLUMN_TIME = CONDITION_COUNT,
    COLUMN_WORKER,
    COLUMN_COUNT,
    MAX_CELLS = 64
};

static const struct column {
    const char *name;
    double min, max;
    const char *wanted;
} columns[COLUMN_COUNT] = {
    [CONDITION_SLOWDOWN] = {"slowdown", 0, 1e9, "a factor from 0 to 1e9"},
    [CONDITION_UP] = {"up", 1, INFINITY, "at least 1 byte a second; for no link, set `online` to 0"},
    [CONDITION_DOWN] = {"down", 1, INFINITY, "at least 1 byte a second; for no link, set `online` to 0"},
    [CONDITION_LATENCY] = {"latency", 0, 1e9, "seconds, from 0 to 1e9"},
    [CONDITION_ONLINE] = {"online", 0, 1, "0 or 1"},
    [COLUMN_TIME] = {"time", 0, 1e9, "seconds since the start of the run, from 0 to 1e9"},
    [COLUMN_WORKER] = {"worker", 0, INFINITY, "a whole number from 0"},
};

static const char separators[] = ",;\t|";

struct reader {
    const char *path;
    uint32_t workers, line;
    char *rest;     /* the text after the current line */
    char separator; /* NUL until the header is found */
    char *cells[MAX_CELLS];
    size_t cell_count, header_count;
    int column_of[MAX_CELLS];        /* by cell; -1 for one that is not read, such as a table's index */
    uint32_t comma_line, point_line; /* the last lines with a decimal comma and with a decimal point, or 0 */
    struct arena *scratch;
    struct error *error;
};

#define refuse_line(reader, format, ...)                                                                     \
    refuse((reader)->error, "%s:%u: " format, (reader)->path, (reader)->line, __VA_ARGS__)

static char *next_line(struct reader *reader) {
    char *line = text_next_line(&reader->rest);
    if (!line)
        return NULL;
    reader->line++;
    for (char *space = strstr(line, NO_BREAK_SPACE); space; space = strstr(space, NO_BREAK_SPACE))
        memset(space, ' ', strlen(NO_BREAK_SPACE));
    return line;
}

static char *trim(char *start, char *end) {
    static const char padding[] = " \t\"'";
    while (end > start && strchr(padding, end[-1]))
        end--;
    *end = '\0';
    return start + strspn(start, padding);
}

/* Cuts a line into cells, of which it keeps the first MAX_CELLS. False if all are empty. */
static bool split(struct reader *reader, char *line, char separator) {
    bool filled = false;
    reader->cell_count = 0;
    for (bool more = true; more && reader->cell_count < MAX_CELLS;) {
        char *end = line;
        for (bool quoted = false; *end && (quoted || *end != separator); end++)
            quoted ^= *end == '"';
        more = *end;
        reader->cells[reader->cell_count] = trim(line, end);
        filled |= *reader->cells[reader->cell_count++] != '\0';
        line = end + 1;
    }
    return filled;
}

static int column_named(const char *name) {
    for (int column = 0; column < COLUMN_COUNT; column++)
        if (strcasecmp(name, columns[column].name) == 0)
            return column;
    return -1;
}

/* A line is the header if one of the separators cuts it into cells of which two name columns. */
static bool split_header(struct reader *reader, const char *line) {
    for (const char *separator = separators; *separator; separator++) {
        split(reader, arena_strdup(reader->scratch, line), *separator);
        size_t named = 0;
        for (size_t i = 0; i < reader->cell_count; i++) {
            reader->column_of[i] = column_named(reader->cells[i]);
            named += reader->column_of[i] >= 0;
        }
        if (named >= 2) {
            reader->separator = *separator;
            reader->header_count = reader->cell_count;
            while (!*reader->cells[reader->header_count - 1])
                reader->header_count--;
            return true;
        }
    }
    return false;
}

#define HEADER_FORM "`time`, `worker`, and any of `slowdown`, `up`, `down`, `latency` and `online`"

/* A name that is close to that of a missing column is taken for a mistake, and any other for remarks. */
static bool skip_column(struct reader *reader, const char *name, const bool present[COLUMN_COUNT]) {
    struct spelling search = {.word = name};
    for (int column = 0; column < COLUMN_COUNT; column++)
        if (!present[column])
            spelling_offer(&search, columns[column].name);
    if (spelling_is_close(&search))
        return refuse_line(reader, "there is no column `%s`; did you mean `%s`?",
                           excerpt(reader->scratch, name), search.nearest);
    log_warning("%s:%u: the column `%s` is not read; the columns are " HEADER_FORM, reader->path,
                reader->line, excerpt(reader->scratch, name));
    return true;
}

/* Skips titles and comments above the header, but no line that starts with a digit, which could be a row. */
static bool read_header(struct reader *reader) {
    for (;;) {
        const char *line = next_line(reader);
        if (line && split_header(reader, line + strspn(line, "# ")))
            break;
        if (!line || strspn(line + strspn(line, " \t\","), "0123456789") > 0)
            return refuse(reader->error, "%s:%u: the rows need a header above them, with %s", reader->path,
                          line ? reader->line : 1, HEADER_FORM ", and commas between the names");
    }
    if (reader->cell_count == MAX_CELLS && *reader->cells[MAX_CELLS - 1])
        return refuse_line(reader, "the header has over %d columns; keep " HEADER_FORM, MAX_CELLS - 1);
    bool present[COLUMN_COUNT] = {0};
    for (size_t i = 0; i < reader->header_count; i++) {
        const int column = reader->column_of[i];
        if (column >= 0 && present[column])
            return refuse_line(reader, "the header has `%s` twice", columns[column].name);
        if (column >= 0)
            present[column] = true;
    }
    for (size_t i = 0; i < reader->header_count; i++)
        if (reader->column_of[i] < 0 && *reader->cells[i] && !skip_column(reader, reader->cells[i], present))
            return false;
    return (present[COLUMN_TIME] && present[COLUMN_WORKER]) ||
           refuse_line(reader, "the header lacks `%s`; it needs " HEADER_FORM,
                       present[COLUMN_TIME] ? "worker" : "time");
}

/* Turns a decimal comma into a point, unless it or a point elsewhere could group thousands. */
static bool read_decimal_mark(struct reader *reader, char *cell, const struct column *column) {
    char *comma = strchr(cell, ',');
    const size_t whole_digits = strspn(cell, "0123456789");
    if (comma && (strchr(cell, '.') || strchr(comma + 1, ',') ||
                  (*cell != '0' && whole_digits <= 3 && strspn(comma + 1, "0123456789") == 3 && !comma[4])))
        return refuse_line(reader,
                           "`%s` is `%s`, where a comma could group thousands; write numbers without "
                           "groups, and with a decimal point",
                           column->name, excerpt(reader->scratch, cell));
    if (comma)
        reader->comma_line = reader->line;
    else if (strchr(cell, '.'))
        reader->point_line = reader->line;
    if (comma)
        *comma = '.';
    return !reader->comma_line || !reader->point_line ||
           refuse_line(reader,
                       "line %u has a number with a comma and line %u one with a point, so one could group "
                       "thousands; write numbers without groups, and with a decimal point",
                       reader->comma_line, reader->point_line);
}

static bool read_value(struct reader *reader, char *cell, int index, double *value) {
    const struct column *column = &columns[index];
    const bool is_key = index >= CONDITION_COUNT;
    if (!*cell || strcasecmp(cell, "NA") == 0 || strcasecmp(cell, "nan") == 0)
        return !is_key || refuse_line(reader, "`%s` is missing; every row needs one", column->name);
    if (index == CONDITION_ONLINE && (strcasecmp(cell, "true") == 0 || strcasecmp(cell, "false") == 0)) {
        *value = strcasecmp(cell, "true") == 0;
        return true;
    }
    if (!cell[strspn(cell, "0123456789+-.,eE")] && !read_decimal_mark(reader, cell, column))
        return false;
    char *end = NULL;
    *value = strtod(cell, &end);
    const bool whole = index == CONDITION_ONLINE || index == COLUMN_WORKER;
    if (*end || !(*value >= column->min && *value <= column->max) || (whole && *value != floor(*value)))
        return refuse_line(reader, "`%s` is `%s`, and must be %s%s", column->name,
                           excerpt(reader->scratch, cell), *end ? "a plain number: " : "", column->wanted);
    return index != COLUMN_WORKER || *value < reader->workers ||
           refuse_line(reader, "there is no worker %s: there are %u, numbered from 0 to %u",
                       excerpt(reader->scratch, cell), reader->workers, reader->workers - 1);
}

static bool read_row(struct reader *reader, struct conditions_row *row) {
    const size_t needed = reader->header_count;
    while (reader->cell_count > needed && !*reader->cells[reader->cell_count - 1])
        reader->cell_count--;
    if (reader->cell_count != needed)
        return refuse_line(
            reader, "the header has %zu cells, and this row has %zu; %s", needed, reader->cell_count,
            reader->cell_count < needed ? "keep the separator of an empty cell"
                                        : "write numbers without groups, and with a decimal point");
    double values[COLUMN_COUNT];
    for (int column = 0; column < COLUMN_COUNT; column++)
        values[column] = NAN;
    for (size_t i = 0; i < needed; i++) {
        const int column = reader->column_of[i];
        if (column >= 0 && !read_value(reader, reader->cells[i], column, &values[column]))
            return false;
    }
    *row = (struct conditions_row){
        .time = values[COLUMN_TIME], .worker = (uint32_t)values[COLUMN_WORKER], .line = reader->line};
    memcpy(row->values, values, sizeof row->values);
    return true;
}

static int compare_rows(const void *first, const void *second) {
    const struct conditions_row *a = first, *b = second;
    if (a->worker != b->worker)
        return a->worker < b->worker ? -1 : 1;
    if (a->time != b->time)
        return a->time < b->time ? -1 : 1;
    return (a->line > b->line) - (a->line < b->line);
}

/* Sorts the rows, and joins those of one worker and time. Their order must not matter, so they must agree. */
static bool sort_and_merge(struct conditions_rows *table, const char *path, struct error *error) {
    qsort(table->rows, table->count, sizeof *table->rows, compare_rows);
    uint64_t merged = 0;
    uint32_t set_on_line[CONDITION_COUNT] = {0};
    for (uint64_t i = 0; i < table->count; i++) {
        const struct conditions_row row = table->rows[i];
        if (merged == 0 || table->rows[merged - 1].worker != row.worker ||
            table->rows[merged - 1].time != row.time)
            table->rows[merged++] = row;
        double *values = table->rows[merged - 1].values;
        for (int column = 0; column < CONDITION_COUNT; column++) {
            if (isnan(row.values[column]))
                continue;
            if (!isnan(values[column]) && values[column] != row.values[column])
                return refuse(error, "%s:%u: line %u gives worker %u another `%s` at the same time; keep one",
                              path, row.line, set_on_line[column], row.worker, columns[column].name);
            values[column] = row.values[column];
            set_on_line[column] = row.line;
        }
    }
    table->count = merged;
    return true;
}

static bool read_rows(struct reader *reader, struct conditions_rows *table, const sspfw_value *path,
                      struct arena *arena) {
    /* The limit leaves memory for decoding the text and for its rows, and lets 32 bits count the lines. */
    reader->rest = text_read(reader->scratch, reader->path, min_u64(memory_installed() / 16, UINT32_MAX),
                             path, reader->error);
    if (!reader->rest || !read_header(reader))
        return false;
    uint64_t capacity = 0;
    table->rows = arena_grow(arena, NULL, &capacity, 1, sizeof *table->rows);
    for (char *line = next_line(reader); line; line = next_line(reader)) {
        if (line[strspn(line, " \t")] == '#' || !split(reader, line, reader->separator))
            continue;
        table->rows = arena_grow(arena, table->rows, &capacity, table->count + 1, sizeof *table->rows);
        if (!read_row(reader, &table->rows[table->count++]))
            return false;
    }
    return true;
}

bool conditions_file_read(struct conditions_rows *table, const sspfw_value *path, uint32_t workers,
                          struct arena *arena, struct error *error) {
    struct arena scratch = {0};
    struct reader reader = {.path = path->text, .workers = workers, .scratch = &scratch, .error = error};
    *table = (struct conditions_rows){0};
    const bool ok = read_rows(&reader, table, path, arena);
    arena_free(&scratch);
    return ok && sort_and_merge(table, path->text, error);
}
