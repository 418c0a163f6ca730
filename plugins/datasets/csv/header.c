/* Telling titles from the header, and the header from data, by comparing a row with those below it. */
#include "plugins/datasets/csv/dialect.h"

#include "plugins/datasets/common/utf8.h"

#include <string.h>

enum {
    EARLIEST_YEAR = 1800,
    LATEST_YEAR = 2200
};

/* How the cells of one row compare with their columns. */
struct comparison {
    uint32_t words, numbers;    /* above numbers */
    uint32_t recurring, unique; /* above words */
    uint32_t counting;          /* numbers that go on from 0, or from a year, in steps of 1 */
    double last;
    bool years;
};

static void compare_cell(const struct preview *seen, const struct missing_words *missing, uint32_t row,
                         uint32_t column, struct comparison *found) {
    const char *text = seen->rows[row].cells[column];
    struct cell_counts below = {0};
    bool recurs = false;
    for (uint32_t other = row + 1; other < seen->count; other++)
        if (column < seen->rows[other].width) {
            below.of[cell_read(seen->rows[other].cells[column], missing).kind]++;
            recurs = recurs || strcmp(seen->rows[other].cells[column], text) == 0;
        }
    const struct cell_reading cell = cell_read(text, missing);
    if (is_numeric(cell.kind)) {
        if (found->numbers++ == 0)
            found->years = cell.with_point >= EARLIEST_YEAR && cell.with_point <= LATEST_YEAR;
        found->counting +=
            cell.kind == CELL_NUMBER &&
            (found->numbers > 1 ? cell.with_point == found->last + 1 : found->years || cell.with_point == 0);
        found->last = cell.with_point;
    } else if (cell.kind == CELL_WORD && count_numeric(&below) > 0 &&
               count_numeric(&below) >= below.of[CELL_WORD]) {
        found->words++;
    } else if (cell.kind == CELL_WORD) {
        found->recurring += recurs;
        found->unique += !recurs;
    }
}

static enum header_state judge(const struct preview *seen, const struct dialect_hints *hints, uint32_t row) {
    struct comparison found = {0};
    for (uint32_t column = 0; column < seen->rows[row].width; column++)
        compare_cell(seen, hints->missing, row, column, &found);
    /* pandas names columns 0, 1, 2 ..., and many tables have a column for each year. */
    const bool numbered = found.counting == found.numbers &&
                          found.numbers >= (found.years || found.words || found.unique ? 2 : 3);
    if (found.words)
        return found.numbers == 0 || numbered ? HEADER_PRESENT : HEADER_UNKNOWN;
    if (found.numbers)
        return numbered ? HEADER_UNKNOWN : HEADER_ABSENT;
    /* Text above text says little, so a training file without a header is the better guide. */
    if (hints->header == HEADER_ABSENT)
        return HEADER_ABSENT;
    if (found.recurring == 0)
        return found.unique ? HEADER_PRESENT : HEADER_ABSENT;
    return found.recurring >= found.unique ? HEADER_ABSENT : HEADER_UNKNOWN;
}

/* How far the values of the usual rows reach: some programs end every row with a delimiter. */
static uint32_t table_extent(const struct preview *seen) {
    uint32_t extent = 0;
    for (uint32_t row = 0; row < seen->count; row++)
        if (seen->rows[row].width == seen->width && seen->rows[row].extent > extent)
            extent = seen->rows[row].extent;
    return extent;
}

/* Spreadsheets pad a title with delimiters to the width of the table. */
static bool looks_like_title(const struct preview *seen, const struct record *row, uint32_t extent) {
    uint32_t as_wide = 0;
    for (uint32_t other = 0; other < seen->count; other++)
        as_wide += seen->rows[other].width == row->width;
    return row->width < extent || (row->extent > seen->width && as_wide == 1) ||
           (2 * row->filled <= extent && row->extent < extent);
}

static bool has_number(const struct record *row, const struct missing_words *missing) {
    for (uint32_t column = 0; column < row->extent; column++)
        if (is_numeric(cell_read(row->cells[column], missing).kind))
            return true;
    return false;
}

/* Without a header to mark the start, what looks like a title may be a row of data that has gaps. */
static bool find_first_data(const struct source *from, const struct dialect_hints *hints,
                            const struct preview *seen, uint32_t *first) {
    const uint32_t extent = table_extent(seen);
    for (uint32_t index = 0; index < *first; index++) {
        const struct record *row = &seen->rows[index];
        const bool is_text =
            row->cells[0][0] == '#' || (row->filled == 1 && row->extent == 1 &&
                                        cell_read(row->cells[0], hints->missing).kind == CELL_WORD);
        if (is_text)
            continue;
        if (row->width == seen->width || has_number(row, hints->missing)) {
            *first = index;
            return true;
        }
        return refuse(from->host,
                      "%s:%" PRIu64 ": this row has %u cell%s, but those below have %u; if it is the header, "
                      "give each column a name, and if it is a title, %s",
                      from->path, row->line, row->width, plural(row->width), extent,
                      hints->binding ? "set `skip`" : "remove it");
    }
    return true;
}

bool header_detect(const struct source *from, const struct dialect_hints *hints, const struct preview *seen,
                   uint32_t *first, bool *is_header) {
    enum header_state state = hints->binding ? hints->header : HEADER_UNKNOWN;
    *first = 0;
    *is_header = true;
    /* The target's name may also be a value: `y` among `y` and `n`. */
    const bool coincidence =
        hints->binding && seen->matching_rows > 1 && judge(seen, hints, seen->named) == HEADER_ABSENT;
    if (seen->matches && !coincidence && state != HEADER_ABSENT) {
        *first = hints->skip_given ? 0 : seen->named;
        return true;
    }
    const uint32_t extent = table_extent(seen);
    while (!hints->skip_given && *first < seen->count && looks_like_title(seen, &seen->rows[*first], extent))
        ++*first;
    *first = *first == seen->count ? 0 : *first;
    if (state == HEADER_UNKNOWN)
        state = judge(seen, hints, *first);
    /* A header is wider than its rows if most of those stop short. */
    if (hints->header != HEADER_ABSENT && *first > 0 && seen->rows[*first - 1].extent > seen->width &&
        seen->rows[*first - 1].cells[0][0] != '#' && judge(seen, hints, *first) == HEADER_ABSENT &&
        judge(seen, hints, *first - 1) == HEADER_PRESENT) {
        --*first;
        state = HEADER_PRESENT;
    }
    if (state == HEADER_UNKNOWN)
        state = hints->header;
    if (state == HEADER_UNKNOWN)
        return refuse(from->host,
                      "%s:%" PRIu64 ": cannot tell whether this row, which starts with `%s`, names the "
                      "columns or is data; set `header: true` or `header: false`",
                      from->path, seen->rows[*first].line, excerpt_of(seen->rows[*first].cells[0]).text);
    *is_header = state == HEADER_PRESENT;
    return *is_header || find_first_data(from, hints, seen, first);
}
