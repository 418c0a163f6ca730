/* Opening a table, and telling its rows of data from other lines. */
#include "plugins/datasets/csv/table.h"

#include "plugins/datasets/common/number.h"

#include <string.h>
#include <strings.h>

/* If the preview is empty, reading on shows whether the cause is an open quote or an empty file. */
static bool refuse_empty(struct table *table) {
    table->reader.sampling = false;
    const enum record_status status = records_next(&table->reader, &table->row);
    return status != RECORD_FAILED &&
           refuse(table->host, "%s: %s", table->path,
                  status == RECORD_END ? "the file is empty" : "no table starts in its first lines");
}

static bool find_table(struct table *table, const struct dialect_hints *hints, struct preview *preview) {
    uint32_t first = 0;
    if (!delimiter_detect(&table->reader, hints, preview))
        return false;
    if (preview->count == 0)
        return refuse_empty(table);
    if (!header_detect(&table->reader.lines.source, hints, preview, &first, &table->has_header))
        return false;
    table->titles = first;
    table->reader.position = preview->starts[first];
    if (table->has_header) {
        /* Sampling is off here, so that a malformed header is an error. */
        table->reader.sampling = false;
        if (records_next(&table->reader, &table->header) != RECORD_READ)
            return false;
        table->reader.sampling = true;
        table->width = table->header.width;
        table->extent = table->header.extent;
        return true;
    }
    table->width = preview->width;
    for (uint32_t row = first; row < preview->count; row++)
        if (preview->rows[row].width == preview->width && preview->rows[row].extent > table->extent)
            table->extent = preview->rows[row].extent;
    return record_pad(&table->header, table->host, table->width);
}

bool table_open(struct table *table, const sspfw_host *host, const char *path, struct encoding encoding,
                const struct dialect_hints *hints) {
    *table = (struct table){.host = host, .path = path};
    struct preview preview = {0};
    const bool found = records_open(&table->reader, host, path, encoding, hints->streaming) &&
                       find_table(table, hints, &preview);
    preview_free(&preview);
    return found;
}

static bool repeats_header(const struct table *table) {
    const struct buffer *row = &table->row.text, *header = &table->header.text;
    return table->has_header && row->used == header->used &&
           memcmp(row->start, header->start, row->used) == 0;
}

static bool refuse_width(const struct table *table, uint64_t line, uint32_t width) {
    const bool first = !table->has_header && table->rows == 0;
    return refuse_line(
        table->host, table->path, line, "this row has %s, but %s %u; %s%s", counted(width, "cell").text,
        table->has_header ? "the header has" : "the others have", table->width,
        table->row.escaped     ? BACKSLASH_ADVICE
        : width > table->width ? "put a cell in quotes if it holds the delimiter"
                               : "complete it, or set `ragged: true` if its last cells are just empty",
        first ? "; if it is a title, set `skip`" : "");
}

/* A line of prose is harmless below the table, but is a malformed row within it. */
static bool is_footnote(const struct table *table) {
    const struct missing_words defaults = {0};
    return table->row.width == 1 && table->extent > 1 && !table->ragged &&
           cell_read(table->row.cells[0], &defaults).kind == CELL_WORD;
}

/* A row of units comes right below the header, and has cells such as `[kg]`, `(m)` or a dash. */
static bool is_units_row(const struct table *table) {
    const struct record *row = &table->row;
    if (!table->has_header || row->line != table->header.line + 1 || row->width < 2)
        return false;
    const struct missing_words defaults = {0};
    for (uint32_t index = 0; index < row->extent; index++) {
        const char *text = row->cells[index];
        const bool bracketed = (*text == '[' || *text == '(') && strchr("])", text[strlen(text) - 1]) &&
                               !strchr(text, ',') && cell_read(text, &defaults).kind == CELL_WORD;
        if (*text && !bracketed && strcmp(text, "-") != 0)
            return false;
    }
    return true;
}

static bool accept_row(struct table *table) {
    static const char *const words[] = {"total", "total:", "totals", "grand total", "sum", "summe", "gesamt"};
    table->rows++;
    for (size_t index = 0; !is_digit(*table->row.cells[0]) && index < sizeof words / sizeof *words; index++)
        if (strcasecmp(table->row.cells[0], words[index]) == 0) {
            table->total_rows++;
            table->last_total = table->rows;
        }
    return table->row.width >= table->width || record_pad(&table->row, table->host, table->width);
}

bool table_next(struct table *table, bool *found) {
    const struct record *row = &table->row;
    for (;;) {
        const enum record_status status = records_next(&table->reader, &table->row);
        *found = status == RECORD_READ;
        if (!*found)
            return status != RECORD_FAILED;
        const bool fits = row->extent <= table->width && row->width >= table->extent;
        if (repeats_header(table)) {
            table->repeated_headers++;
        } else if (is_units_row(table)) {
            table->units++;
        } else if (!fits && row->cells[0][0] == '#' && (row->width == 1 || row->cells[0][1] == ' ')) {
            table->comments++;
        } else if (is_footnote(table)) {
            table->first_footnote = table->footnotes++ ? table->first_footnote : row->line;
        } else if (table->footnotes) {
            return refuse_width(table, table->first_footnote, 1);
        } else if (fits || (table->ragged && row->extent <= table->width)) {
            return accept_row(table);
        } else {
            return refuse_width(table, row->line, row->width);
        }
    }
}

static void report_skipped(const struct table *table, uint32_t level, uint64_t count, const char *noun,
                           const char *where) {
    if (count)
        table->host->log(table->host, level, "%s: skipped %s%s", table->path, counted(count, noun).text,
                         where);
}

void table_report(const struct table *table) {
    const sspfw_host *host = table->host;
    const struct line_reader *text = &table->reader.lines;
    const char delimiter = table->reader.delimiter, quoted[] = {'`', delimiter, '`', '\0'};
    if (text->converter)
        log_note(host, "%s: read as %s%s", table->path, text->encoding.name,
                 text->encoding.whole_file ? "" : ", since it is not UTF-8 (`encoding` settles it)");
    if (delimiter != ',' && delimiter != NO_DELIMITER)
        log_note(host, "%s: cells are separated by %s", table->path,
                 delimiter == '\t'  ? "tabs"
                 : delimiter == ' ' ? "spaces"
                                    : quoted);
    if (!table->has_header)
        log_note(host, "%s: there is no header, so columns go by their position", table->path);
    report_skipped(table, SSPFW_NOTE, table->titles, "line", " above the table");
    report_skipped(table, SSPFW_NOTE, table->reader.empty_rows, "row", " of empty cells");
    report_skipped(table, SSPFW_WARNING, table->units, "row", " of units below the header");
    report_skipped(table, SSPFW_NOTE, table->comments, "comment", "");
    report_skipped(table, SSPFW_NOTE, table->repeated_headers, "repeat", " of the header");
    report_skipped(table, SSPFW_WARNING, table->footnotes, "line", " of text below the table");
}

void table_close(struct table *table) {
    records_close(&table->reader);
    record_free(&table->header);
    record_free(&table->row);
}
