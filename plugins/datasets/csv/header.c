/* Telling titles from the header, and the header from data, by comparing a row with those below it. */
#include "plugins/datasets/csv/dialect.h"

#include <string.h>

enum {
    EARLIEST_YEAR = 1800,
    LATEST_YEAR = 2200
};

/* How the cells of one row compare with their columns. */
struct comparison {
    uint32_t numbers;
    uint32_t words;             /* words in a column of numbers */
    uint32_t recurring, unique; /* words in a column of words, that do and do not occur again below */
    uint32_t counting;          /* numbers that go on from 0, or from a year, in steps of 1 */
    double last;                /* the latest number */
    bool years;                 /* the first number could be a year */
};

static void compare_cell(const struct preview *preview, const struct missing_words *missing, uint32_t row,
                         uint32_t column, struct comparison *comparison) {
    const char *text = preview->rows[row].cells[column];
    struct cell_counts below = {0};
    bool recurs = false;
    for (uint32_t other = row + 1; other < preview->count; other++)
        if (column < preview->rows[other].width) {
            below.by_kind[cell_read(preview->rows[other].cells[column], missing).kind]++;
            recurs = recurs || strcmp(preview->rows[other].cells[column], text) == 0;
        }
    const struct cell_reading cell = cell_read(text, missing);
    if (is_numeric(cell.kind)) {
        if (comparison->numbers++ == 0)
            comparison->years = cell.with_point >= EARLIEST_YEAR && cell.with_point <= LATEST_YEAR;
        comparison->counting +=
            cell.kind == CELL_NUMBER && (comparison->numbers > 1 ? cell.with_point == comparison->last + 1
                                                                 : comparison->years || cell.with_point == 0);
        comparison->last = cell.with_point;
    } else if (cell.kind == CELL_WORD && count_numeric(&below) > 0 &&
               count_numeric(&below) >= below.by_kind[CELL_WORD]) {
        comparison->words++;
    } else if (cell.kind == CELL_WORD) {
        comparison->recurring += recurs;
        comparison->unique += !recurs;
    }
}

static enum header_state classify_row(const struct preview *preview, const struct dialect_hints *hints,
                                      uint32_t row) {
    struct comparison comparison = {0};
    for (uint32_t column = 0; column < preview->rows[row].width; column++)
        compare_cell(preview, hints->missing, row, column, &comparison);
    /* pandas names columns 0, 1, 2 ..., and many tables have a column for each year. */
    const bool numbered =
        comparison.counting == comparison.numbers &&
        comparison.numbers >= (comparison.years || comparison.words || comparison.unique ? 2 : 3);
    if (comparison.words)
        return comparison.numbers == 0 || numbered ? HEADER_PRESENT : HEADER_UNKNOWN;
    if (comparison.numbers)
        return numbered ? HEADER_UNKNOWN : HEADER_ABSENT;
    /* Text above text says little, so a training file without a header is the better guide. */
    if (hints->header == HEADER_ABSENT)
        return HEADER_ABSENT;
    if (comparison.recurring == 0)
        return comparison.unique ? HEADER_PRESENT : HEADER_ABSENT;
    return comparison.recurring >= comparison.unique ? HEADER_ABSENT : HEADER_UNKNOWN;
}

/* Gives the extent of the rows that have the usual width. Some programs end every row with a delimiter. */
static uint32_t table_extent(const struct preview *preview) {
    uint32_t extent = 0;
    for (uint32_t row = 0; row < preview->count; row++)
        if (preview->rows[row].width == preview->width && preview->rows[row].extent > extent)
            extent = preview->rows[row].extent;
    return extent;
}

/* Spreadsheets pad a title with delimiters to the width of the table. */
static bool looks_like_title(const struct preview *preview, const struct record *row, uint32_t extent) {
    uint32_t as_wide = 0;
    for (uint32_t other = 0; other < preview->count; other++)
        as_wide += preview->rows[other].width == row->width;
    return row->width < extent || (row->extent > preview->width && as_wide == 1) ||
           (2 * row->filled <= extent && row->extent < extent);
}

static bool has_number(const struct record *row, const struct missing_words *missing) {
    for (uint32_t column = 0; column < row->extent; column++)
        if (is_numeric(cell_read(row->cells[column], missing).kind))
            return true;
    return false;
}

/* Without a header to mark the start, what looks like a title may be a row of data that has gaps. */
static bool find_first_data(const struct source *source, const struct dialect_hints *hints,
                            const struct preview *preview, uint32_t *first) {
    const uint32_t extent = table_extent(preview);
    for (uint32_t index = 0; index < *first; index++) {
        const struct record *row = &preview->rows[index];
        const bool is_text =
            row->cells[0][0] == '#' || (row->filled == 1 && row->extent == 1 &&
                                        cell_read(row->cells[0], hints->missing).kind == CELL_WORD);
        if (is_text)
            continue;
        if (row->width != preview->width && (row->escaped || preview->rows[*first].escaped))
            return refuse_line(source->host, source->path,
                               row->escaped ? row->line : preview->rows[*first].line,
                               "the rows differ in their number of cells; " BACKSLASH_ADVICE);
        if (row->width == preview->width || has_number(row, hints->missing)) {
            *first = index;
            return true;
        }
        return refuse_line(source->host, source->path, row->line,
                           "this row has %s, but those below have %u; if it is the header, "
                           "give each column a name, and if it is a title, %s",
                           counted(row->width, "cell").text, extent,
                           hints->from_user ? "set `skip`" : "remove it");
    }
    return true;
}

bool header_detect(const struct source *source, const struct dialect_hints *hints,
                   const struct preview *preview, uint32_t *first, bool *is_header) {
    enum header_state state = hints->from_user ? hints->header : HEADER_UNKNOWN;
    *first = 0;
    *is_header = true;
    /* The target's name may also be a value: `y` among `y` and `n`. */
    const bool coincidence = hints->from_user && preview->matching_rows > 1 &&
                             classify_row(preview, hints, preview->header_row) == HEADER_ABSENT;
    if (preview->name_matches && !coincidence && state != HEADER_ABSENT) {
        *first = hints->skip_given ? 0 : preview->header_row;
        return true;
    }
    const uint32_t extent = table_extent(preview);
    while (!hints->skip_given && *first < preview->count &&
           looks_like_title(preview, &preview->rows[*first], extent))
        ++*first;
    *first = *first == preview->count ? 0 : *first;
    if (state == HEADER_UNKNOWN)
        state = classify_row(preview, hints, *first);
    /* A header is wider than its rows if most of those stop short. */
    if (hints->header != HEADER_ABSENT && *first > 0 && preview->rows[*first - 1].extent > preview->width &&
        preview->rows[*first - 1].cells[0][0] != '#' &&
        classify_row(preview, hints, *first) == HEADER_ABSENT &&
        classify_row(preview, hints, *first - 1) == HEADER_PRESENT) {
        --*first;
        state = HEADER_PRESENT;
    }
    if (state == HEADER_UNKNOWN)
        state = hints->header;
    if (state == HEADER_UNKNOWN)
        return refuse_line(source->host, source->path, preview->rows[*first].line,
                           "cannot tell whether this row, which starts with `%s`, names the "
                           "columns or is data; set `header: true` or `header: false`",
                           excerpt_of(preview->rows[*first].cells[0]).text);
    *is_header = state == HEADER_PRESENT;
    return *is_header || find_first_data(source, hints, preview, first);
}
