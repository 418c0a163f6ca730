/* Delimiters and quotes, as in RFC 4180 but tolerant of blanks and of quotes within a cell. */
#include "plugins/datasets/csv/records.h"

#include "plugins/datasets/csv/plain.h"
#include "plugins/datasets/table/cells.h"

#include <poll.h>
#include <string.h>

enum {
    SAMPLE_LINES = 2000,
    SAMPLE_BYTES = 1 << 20,
    MIN_SAMPLE_LINES = 16,

    /* After its first line that is not empty, a stream is sampled until it has been idle for so many pauses.
     */
    SAMPLE_PAUSES = 10,
    PAUSE_MS = 10
};

bool records_open(struct record_reader *reader, const sspfw_host *host, const char *path,
                  struct encoding encoding, bool streaming) {
    *reader = (struct record_reader){.sampling = true};
    struct line_reader *text = &reader->lines;
    if (!lines_open(text, host, path, encoding))
        return false;
    uint32_t pauses = 0;
    while (text->number < SAMPLE_LINES &&
           (reader->sample.used < SAMPLE_BYTES || text->number < MIN_SAMPLE_LINES)) {
        if (!lines_next(text))
            return false;
        if (text->timed_out && pauses++ < SAMPLE_PAUSES) {
            poll(NULL, 0, PAUSE_MS);
            continue;
        }
        if (!text->line)
            break;
        if (!buffer_append(&reader->sample, host, text->line, text->length + 1))
            return false;
        if (streaming && text->length > 0)
            text->timeout_ms = 0;
    }
    text->timeout_ms = NO_TIMEOUT;
    text->timed_out = false;
    return true;
}

const char *records_skip_line(struct record_reader *reader) {
    if (!records_in_sample(reader))
        return NULL;
    const char *line = (const char *)reader->sample.start + reader->position.offset;
    reader->position.offset += strlen(line) + 1;
    reader->position.line++;
    return line;
}

/* The state of reading one record. */
struct tokenizer {
    struct record_reader *reader;
    struct record *row;
    const char *cursor; /* in the current line */
    bool plain;         /* the line was one that plain_split takes, and the row is complete */
    bool quoted;        /* whether any cell was in quotes */
};

/* Moves to the next line, and makes room for its cells, which take no more than the line itself. */
static enum record_status next_line(struct tokenizer *tokenizer, bool starts_row) {
    struct record_reader *reader = tokenizer->reader;
    tokenizer->cursor = records_skip_line(reader);
    if (!tokenizer->cursor && !reader->sampling) {
        if (!lines_next(&reader->lines))
            return RECORD_FAILED;
        tokenizer->cursor = reader->lines.line;
        reader->position.line = reader->lines.number;
        if (starts_row && tokenizer->cursor &&
            !plain_split(&reader->lines, reader->delimiter, tokenizer->row, &tokenizer->plain))
            return RECORD_FAILED;
        if (tokenizer->plain)
            return RECORD_READ;
    }
    if (!tokenizer->cursor)
        return RECORD_END;
    for (const char *backslash = tokenizer->cursor; (backslash = strchr(backslash, '\\')); backslash++)
        tokenizer->row->escaped |= backslash[1] == '"' || backslash[1] == reader->delimiter;
    return buffer_reserve(&tokenizer->row->text, reader->lines.source.host, strlen(tokenizer->cursor) + 2)
               ? RECORD_READ
               : RECORD_FAILED;
}

static enum record_status malformed(const struct tokenizer *tokenizer, const char *why) {
    if (tokenizer->reader->sampling)
        return RECORD_MALFORMED;
    const struct source *source = &tokenizer->reader->lines.source;
    (void)refuse_line(source->host, source->path, tokenizer->row->line, "%s%s", why,
                      tokenizer->row->escaped ? "; " BACKSLASH_ADVICE : "");
    return RECORD_FAILED;
}

static void skip_blanks(struct tokenizer *tokenizer) {
    const char delimiter = tokenizer->reader->delimiter;
    while ((*tokenizer->cursor != delimiter || delimiter == ' ') && blank_length(tokenizer->cursor))
        tokenizer->cursor += blank_length(tokenizer->cursor);
}

static bool ends_cell(const struct tokenizer *tokenizer, char character) {
    const char delimiter = tokenizer->reader->delimiter;
    return character == '\0' || character == delimiter || (delimiter == ' ' && character == '\t');
}

static void copy_plain(struct tokenizer *tokenizer) {
    char *into = buffer_end(&tokenizer->row->text);
    const char *cursor = tokenizer->cursor;
    /* The `# ` before a header is no column, even where spaces separate them. */
    if (tokenizer->row->width == 0 && cursor[0] == '#' && cursor[1] == ' ') {
        *into++ = *cursor++;
        *into++ = *cursor++;
    }
    while (!ends_cell(tokenizer, *cursor))
        *into++ = *cursor++;
    tokenizer->row->text.used += (size_t)(cursor - tokenizer->cursor);
    tokenizer->cursor = cursor;
}

/* Copies what is between the quotes, and stops after the closing one. */
static enum record_status copy_between_quotes(struct tokenizer *tokenizer) {
    struct buffer *text = &tokenizer->row->text;
    for (tokenizer->cursor++;;) {
        const size_t length = (size_t)(strchrnul(tokenizer->cursor, '"') - tokenizer->cursor);
        memcpy(buffer_end(text), tokenizer->cursor, length);
        text->used += length;
        tokenizer->cursor += length;
        if (tokenizer->cursor[0] == '"' && tokenizer->cursor[1] != '"') {
            tokenizer->cursor++;
            return RECORD_READ;
        }
        *buffer_end(text) = *tokenizer->cursor ? '"' : '\n';
        text->used++;
        if (*tokenizer->cursor) {
            tokenizer->cursor += 2;
            continue;
        }
        tokenizer->reader->lines.timeout_ms = NO_TIMEOUT; /* A row cannot be left half read. */
        const enum record_status status =
            text->used > MAX_LINE_BYTES ? RECORD_END : next_line(tokenizer, false);
        if (status != RECORD_READ)
            return status == RECORD_END
                       ? malformed(tokenizer, "a quote opens in this row and is never closed")
                       : status;
    }
}

static enum record_status copy_quoted(struct tokenizer *tokenizer) {
    const char *opening = tokenizer->cursor;
    const size_t used = tokenizer->row->text.used;
    const uint64_t line = tokenizer->reader->position.line;
    tokenizer->quoted = true;
    tokenizer->cursor += *tokenizer->cursor == '=';
    const enum record_status status = copy_between_quotes(tokenizer);
    if (status != RECORD_READ || ends_cell(tokenizer, *tokenizer->cursor))
        return status;
    skip_blanks(tokenizer);
    if (ends_cell(tokenizer, *tokenizer->cursor))
        return RECORD_READ;
    if (tokenizer->reader->position.line != line)
        return malformed(tokenizer,
                         "a quote opens in this row and is not closed at the end of a cell; put the cell "
                         "in quotes and double the quotes within it");
    tokenizer->row->misquoted = true;
    tokenizer->row->text.used = used;
    tokenizer->cursor = opening;
    copy_plain(tokenizer);
    return RECORD_READ;
}

/* Trims the cell that starts at `offset`, and ends it. */
static void finish_cell(struct record *row, size_t offset) {
    char *cell = (char *)row->text.start + offset;
    *buffer_end(&row->text) = '\0';
    const size_t length = cell_trim(cell, row->text.used - offset);
    row->text.used = offset + length + 1;
    row->width++;
    row->filled += length > 0;
    row->extent = length > 0 ? row->width : row->extent;
}

static enum record_status read_record(struct tokenizer *tokenizer) {
    struct record *row = tokenizer->row;
    *row = (struct record){
        .text = row->text, .pointers = row->pointers, .line = tokenizer->reader->position.line + 1};
    row->text.used = 0;
    enum record_status status = next_line(tokenizer, true);
    while (status == RECORD_READ && !tokenizer->plain) {
        if (row->width == MAX_COLUMNS) {
            tokenizer->reader->too_wide = true;
            return malformed(tokenizer, "this row has more than 1,000,000 columns, which is the limit; use "
                                        "the dataset `libsvm` or `npz`");
        }
        const size_t offset = row->text.used;
        skip_blanks(tokenizer);
        /* ="007" is how programs make Excel keep text as it is. */
        if (tokenizer->cursor[0] == '"' || (tokenizer->cursor[0] == '=' && tokenizer->cursor[1] == '"'))
            status = copy_quoted(tokenizer);
        else
            copy_plain(tokenizer);
        if (status != RECORD_READ)
            break;
        finish_cell(row, offset);
        if (tokenizer->reader->delimiter == ' ')
            skip_blanks(tokenizer);
        if (*tokenizer->cursor == '\0')
            break;
        tokenizer->cursor += tokenizer->reader->delimiter != ' ';
    }
    return status;
}

bool record_pad(struct record *row, const sspfw_host *host, uint32_t width) {
    for (; row->width < width; row->width++)
        if (!buffer_append(&row->text, host, "", 1))
            return false;
    if (!buffer_reserve(&row->pointers, host, row->width * sizeof *row->cells))
        return false;
    row->cells = row->pointers.start;
    const char *text = row->text.start;
    for (uint32_t index = 0; index < row->width; index++, text += strlen(text) + 1)
        row->cells[index] = text;
    return true;
}

enum record_status records_next(struct record_reader *reader, struct record *row) {
    for (;;) {
        struct tokenizer tokenizer = {.reader = reader, .row = row};
        const enum record_status status = read_record(&tokenizer);
        if (status != RECORD_READ)
            return status;
        /* In a table of one column, "" is how a missing value differs from a blank line. */
        if (row->filled > 0 || (tokenizer.quoted && reader->delimiter == NO_DELIMITER))
            return tokenizer.plain || record_pad(row, reader->lines.source.host, 0) ? RECORD_READ
                                                                                    : RECORD_FAILED;
        reader->empty_rows += row->width > 1 && !reader->sampling;
    }
}

void record_free(struct record *row) {
    buffer_free(&row->text);
    buffer_free(&row->pointers);
}

void records_close(struct record_reader *reader) {
    lines_close(&reader->lines);
    buffer_free(&reader->sample);
}
