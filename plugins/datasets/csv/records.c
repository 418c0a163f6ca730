/* Delimiters and quotes, as in RFC 4180 but tolerant of blanks and of quotes within a cell. */
#include "plugins/datasets/csv/records.h"

#include "plugins/datasets/csv/cells.h"

#include <string.h>

enum {
    SAMPLE_LINES = 2000,
    SAMPLE_BYTES = 1 << 20,
    FEWEST_SAMPLE_LINES = 16
};

bool records_open(struct record_reader *reader, const sspfw_host *host, const char *path,
                  const char *legacy) {
    *reader = (struct record_reader){.sampling = true};
    struct lines *text = &reader->text;
    if (!lines_open(text, host, path, legacy))
        return false;
    while (text->number < SAMPLE_LINES &&
           (reader->sample.used < SAMPLE_BYTES || text->number < FEWEST_SAMPLE_LINES)) {
        if (!lines_next(text))
            return false;
        if (!text->line)
            break;
        if (!buffer_append(&reader->sample, host, text->line, text->length + 1))
            return false;
    }
    return true;
}

const char *records_skip_line(struct record_reader *reader) {
    if (reader->at.offset == reader->sample.used)
        return NULL;
    const char *line = (const char *)reader->sample.start + reader->at.offset;
    reader->at.offset += strlen(line) + 1;
    reader->at.line++;
    return line;
}

/* The record being cut. */
struct cutter {
    struct record_reader *reader;
    struct record *row;
    const char *at; /* in the current line */
    bool quoted;    /* whether any cell was */
};

/* Moves to the next line, and makes room for its cells, which take no more than the line itself. */
static enum record_status next_line(struct cutter *cut) {
    struct record_reader *reader = cut->reader;
    cut->at = records_skip_line(reader);
    if (!cut->at && !reader->sampling) {
        if (!lines_next(&reader->text))
            return RECORD_FAILED;
        cut->at = reader->text.line;
        reader->at.line = reader->text.number;
    }
    if (!cut->at)
        return RECORD_END;
    return buffer_reserve(&cut->row->text, reader->text.from.host, strlen(cut->at) + 2) ? RECORD_READ
                                                                                        : RECORD_FAILED;
}

static enum record_status broken(const struct cutter *cut, const char *why) {
    if (cut->reader->sampling)
        return RECORD_BROKEN;
    const struct source *from = &cut->reader->text.from;
    from->host->fail(from->host, "%s:%" PRIu64 ": %s", from->path, cut->row->line, why);
    return RECORD_FAILED;
}

static void skip_blanks(struct cutter *cut) {
    const char delimiter = cut->reader->delimiter;
    while ((*cut->at != delimiter || delimiter == ' ') && blank_length(cut->at))
        cut->at += blank_length(cut->at);
}

static bool ends_cell(const struct cutter *cut, char character) {
    const char delimiter = cut->reader->delimiter;
    return character == '\0' || character == delimiter || (delimiter == ' ' && character == '\t');
}

static void copy_plain(struct cutter *cut) {
    char *into = buffer_end(&cut->row->text);
    const char *at = cut->at;
    /* The `# ` before a header is no column, even where spaces separate them. */
    if (cut->row->width == 0 && at[0] == '#' && at[1] == ' ') {
        *into++ = *at++;
        *into++ = *at++;
    }
    while (!ends_cell(cut, *at))
        *into++ = *at++;
    cut->row->text.used += (size_t)(at - cut->at);
    cut->at = at;
}

/* Copies what is between the quotes, and stops after the closing one. */
static enum record_status copy_between_quotes(struct cutter *cut) {
    struct buffer *text = &cut->row->text;
    for (cut->at++;;) {
        const size_t length = (size_t)(strchrnul(cut->at, '"') - cut->at);
        memcpy(buffer_end(text), cut->at, length);
        text->used += length;
        cut->at += length;
        if (cut->at[0] == '"' && cut->at[1] != '"') {
            cut->at++;
            return RECORD_READ;
        }
        *buffer_end(text) = *cut->at ? '"' : '\n';
        text->used++;
        if (*cut->at) {
            cut->at += 2;
            continue;
        }
        const enum record_status status = text->used > LONGEST_LINE ? RECORD_END : next_line(cut);
        if (status != RECORD_READ)
            return status == RECORD_END ? broken(cut, "a quote opens in this row and is never closed")
                                        : status;
    }
}

static enum record_status copy_quoted(struct cutter *cut) {
    const char *opening = cut->at;
    const size_t used = cut->row->text.used;
    const uint64_t line = cut->reader->at.line;
    cut->quoted = true;
    cut->at += *cut->at == '=';
    const enum record_status status = copy_between_quotes(cut);
    if (status != RECORD_READ || ends_cell(cut, *cut->at))
        return status;
    skip_blanks(cut);
    if (ends_cell(cut, *cut->at))
        return RECORD_READ;
    if (cut->reader->at.line != line)
        return broken(cut, "a quote opens in this row and is not closed at the end of a cell; put the cell "
                           "in quotes and double the quotes within it");
    cut->row->misquoted = true;
    cut->row->text.used = used;
    cut->at = opening;
    copy_plain(cut);
    return RECORD_READ;
}

/* Trims the cell that starts at `offset`, and ends it. */
static void finish_cell(struct record *row, size_t offset) {
    char *cell = (char *)row->text.start + offset;
    *buffer_end(&row->text) = '\0';
    const char *first = cell, *end = buffer_end(&row->text);
    while (blank_length(first))
        first += blank_length(first);
    while (end > first) {
        const char *last = end - 1;
        while (last > first && (*last & 0xc0) == 0x80)
            last--;
        if (!blank_length(last))
            break;
        end = last;
    }
    const size_t length = (size_t)(end - first);
    if (first != cell)
        memmove(cell, first, length);
    cell[length] = '\0';
    row->text.used = offset + length + 1;
    row->width++;
    row->filled += length > 0;
    row->extent = length > 0 ? row->width : row->extent;
}

static enum record_status cut_record(struct cutter *cut) {
    struct record *row = cut->row;
    *row = (struct record){.text = row->text, .pointers = row->pointers, .line = cut->reader->at.line + 1};
    row->text.used = 0;
    enum record_status status = next_line(cut);
    while (status == RECORD_READ) {
        if (row->width == MOST_COLUMNS)
            return broken(cut, "this row has more cells than the limit of a million");
        const size_t offset = row->text.used;
        skip_blanks(cut);
        /* ="007" is how programs make Excel keep text as it is. */
        if (cut->at[0] == '"' || (cut->at[0] == '=' && cut->at[1] == '"'))
            status = copy_quoted(cut);
        else
            copy_plain(cut);
        if (status != RECORD_READ)
            break;
        finish_cell(row, offset);
        if (cut->reader->delimiter == ' ')
            skip_blanks(cut);
        if (*cut->at == '\0')
            break;
        cut->at += cut->reader->delimiter != ' ';
    }
    return status;
}

const char *cells_locate(const char *text, uint32_t width, const char **cells) {
    for (uint32_t index = 0; index < width; index++, text += strlen(text) + 1)
        cells[index] = text;
    return text;
}

bool record_pad(struct record *row, const sspfw_host *host, uint32_t width) {
    for (; row->width < width; row->width++)
        if (!buffer_append(&row->text, host, "", 1))
            return false;
    if (!buffer_reserve(&row->pointers, host, row->width * sizeof *row->cells))
        return false;
    row->cells = row->pointers.start;
    cells_locate(row->text.start, row->width, row->cells);
    return true;
}

enum record_status records_next(struct record_reader *reader, struct record *row) {
    for (;;) {
        struct cutter cut = {.reader = reader, .row = row};
        const enum record_status status = cut_record(&cut);
        if (status != RECORD_READ)
            return status;
        /* In a table of one column, "" is how a missing value differs from a blank line. */
        if (row->filled > 0 || (cut.quoted && reader->delimiter == NO_DELIMITER))
            return record_pad(row, reader->text.from.host, 0) ? RECORD_READ : RECORD_FAILED;
        reader->empty_rows += row->width > 1 && !reader->sampling;
    }
}

void record_free(struct record *row) {
    buffer_free(&row->text);
    buffer_free(&row->pointers);
}

void records_close(struct record_reader *reader) {
    lines_close(&reader->text);
    buffer_free(&reader->sample);
}
