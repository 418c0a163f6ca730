/* Opening a table, and telling its rows of data from other lines. */
#include "plugins/datasets/csv/file.h"

#include "plugins/datasets/common/number.h"

#include <string.h>
#include <strings.h>

/* If the preview is empty, reading on shows whether the cause is an open quote or an empty file. */
static bool check_empty(struct csv_file *file, bool may_be_empty) {
    file->reader.sampling = false;
    const enum record_status status = records_next(&file->reader, &file->row);
    if (status == RECORD_END && may_be_empty)
        return true;
    return status != RECORD_FAILED &&
           refuse(file->host, "%s: %s", file->path,
                  status == RECORD_END ? "the file is empty" : "no table starts in its first lines");
}

static bool find_table(struct csv_file *file, const struct dialect_hints *hints, struct preview *preview) {
    uint32_t first = 0;
    if (!delimiter_detect(&file->reader, hints, preview))
        return false;
    if (preview->count == 0)
        return check_empty(file, hints->may_be_empty);
    if (!header_detect(&file->reader.lines.source, hints, preview, &first, &file->has_header))
        return false;
    file->counts.titles = first;
    file->reader.position = preview->starts[first];
    if (file->has_header) {
        /* Sampling is off here, so that a malformed header is an error. */
        file->reader.sampling = false;
        if (records_next(&file->reader, &file->header) != RECORD_READ)
            return false;
        file->reader.sampling = true;
        file->width = file->header.width;
        file->extent = file->header.extent;
        return true;
    }
    file->width = preview->width;
    for (uint32_t row = first; row < preview->count; row++)
        if (preview->rows[row].width == preview->width && preview->rows[row].extent > file->extent)
            file->extent = preview->rows[row].extent;
    return record_pad(&file->header, file->host, file->width);
}

bool csv_open(struct csv_file *file, const sspfw_host *host, const char *path, struct encoding encoding,
              const struct dialect_hints *hints) {
    *file = (struct csv_file){.host = host, .path = path};
    struct preview preview = {0};
    const bool found = records_open(&file->reader, host, path, encoding, hints->streaming) &&
                       find_table(file, hints, &preview);
    preview_free(&preview);
    return found;
}

static bool repeats_header(const struct csv_file *file) {
    const struct buffer *row = &file->row.text, *header = &file->header.text;
    return file->has_header && row->used == header->used && memcmp(row->start, header->start, row->used) == 0;
}

static bool refuse_width(const struct csv_file *file, uint64_t line, uint32_t width) {
    const bool first = !file->has_header && file->counts.rows == 0;
    return refuse_line(
        file->host, file->path, line, "this row has %s, but %s %u; %s%s", counted(width, "cell").text,
        file->has_header ? "the header has" : "the others have", file->width,
        file->row.escaped     ? BACKSLASH_ADVICE
        : width > file->width ? "put a cell in quotes if it holds the delimiter"
                              : "complete it, or set `ragged: true` if its last cells are just empty",
        first ? "; if it is a title, set `skip`" : "");
}

/* A line of prose is harmless below the table, but is a malformed row within it. */
static bool is_footnote(const struct csv_file *file) {
    const struct missing_words defaults = {0};
    return file->row.width == 1 && file->extent > 1 && !file->ragged &&
           cell_read(file->row.cells[0], &defaults).kind == CELL_WORD;
}

/* A row of units comes right below the header, and has cells such as `[kg]`, `(m)` or a dash. */
static bool is_units_row(const struct csv_file *file) {
    const struct record *row = &file->row;
    if (!file->has_header || row->line != file->header.line + 1 || row->width < 2)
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

static bool accept_row(struct csv_file *file) {
    static const char *const words[] = {"total", "total:", "totals", "grand total", "sum", "summe", "gesamt"};
    file->counts.rows++;
    const char *first = file->row.cells[0];
    for (size_t index = 0; !is_digit(*first) && index < sizeof words / sizeof *words; index++)
        if ((*first | ' ') == *words[index] && strcasecmp(first, words[index]) == 0) {
            file->counts.total_rows++;
            file->counts.last_total = file->counts.rows;
        }
    return file->row.width >= file->width || record_pad(&file->row, file->host, file->width);
}

bool csv_next(struct csv_file *file, bool *found) {
    const struct record *row = &file->row;
    file->reader.sampling = false;
    for (;;) {
        const enum record_status status = records_next(&file->reader, &file->row);
        *found = status == RECORD_READ;
        if (!*found)
            return status != RECORD_FAILED;
        const bool fits = row->extent <= file->width && row->width >= file->extent;
        if (repeats_header(file)) {
            file->counts.repeated_headers++;
        } else if (is_units_row(file)) {
            file->counts.units++;
        } else if (!fits && row->cells[0][0] == '#' && (row->width == 1 || row->cells[0][1] == ' ')) {
            file->counts.comments++;
        } else if (is_footnote(file)) {
            file->counts.first_footnote = file->counts.footnotes++ ? file->counts.first_footnote : row->line;
        } else if (file->counts.footnotes) {
            return refuse_width(file, file->counts.first_footnote, 1);
        } else if (fits || (file->ragged && row->extent <= file->width)) {
            return accept_row(file);
        } else {
            return refuse_width(file, row->line, row->width);
        }
    }
}

static void report_skipped(const struct csv_file *file, uint32_t level, uint64_t count, const char *noun,
                           const char *where) {
    if (count)
        file->host->log(file->host, level, "%s: skipped %s%s", file->path, counted(count, noun).text, where);
}

void csv_report_form(const struct csv_file *file) {
    const sspfw_host *host = file->host;
    const struct line_reader *text = &file->reader.lines;
    const char delimiter = file->reader.delimiter, quoted[] = {'`', delimiter, '`', '\0'};
    if (text->converter)
        log_note(host, "%s: read as %s%s", file->path, text->encoding.name,
                 text->encoding.whole_file ? "" : ", since it is not UTF-8 (`encoding` settles it)");
    if (delimiter != ',' && delimiter != NO_DELIMITER)
        log_note(host, "%s: cells are separated by %s", file->path,
                 delimiter == '\t'  ? "tabs"
                 : delimiter == ' ' ? "spaces"
                                    : quoted);
    if (!file->has_header)
        log_note(host, "%s: there is no header, so columns go by their position", file->path);
}

void csv_report_skipped(const struct csv_file *file) {
    report_skipped(file, SSPFW_NOTE, file->counts.titles, "line", " above the table");
    report_skipped(file, SSPFW_NOTE, file->reader.empty_rows, "row", " of empty cells");
    report_skipped(file, SSPFW_WARNING, file->counts.units, "row", " of units below the header");
    report_skipped(file, SSPFW_NOTE, file->counts.comments, "comment", "");
    report_skipped(file, SSPFW_NOTE, file->counts.repeated_headers, "repeat", " of the header");
    report_skipped(file, SSPFW_WARNING, file->counts.footnotes, "line", " of text below the table");
}

void csv_close(struct csv_file *file) {
    records_close(&file->reader);
    record_free(&file->header);
    record_free(&file->row);
}
