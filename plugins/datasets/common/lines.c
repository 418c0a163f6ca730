/* Recognizing encodings, and cutting text into lines. */
#include "plugins/datasets/common/lines.h"

#include "plugins/datasets/common/utf8.h"

#include <string.h>

enum {
    BLOCK = 64 << 10,
    MOST_UTF8_PER_BYTE = 4,
    DOS_END_OF_FILE = 0x1a
};

struct signature {
    const char *start;
    size_t length;
    const char *meaning;
};

static const struct signature other_formats[] = {
    {"PK\3\4", 4, "a zip archive or a workbook; unpack it, or save the sheet as CSV"},
    {"\xd0\xcf\x11\xe0", 4, "an Excel workbook; save the sheet as CSV"},
    {"BZh91AY", 7, "packed with bzip2; unpack it with bunzip2"},
    {"\xfd"
     "7zXZ",
     5, "packed with xz; unpack it with unxz"},
    {"\x28\xb5\x2f\xfd", 4, "packed with zstd; unpack it with unzstd"},
    {"PAR1\x15", 5, "a Parquet file; export it as CSV"},
    {"\x93NUMPY", 6, "a NumPy array; save it with numpy.savez for the dataset `npz`"},
    {0}};

static const struct signature byte_order_marks[] = {{"\xff\xfe\0\0", 4, "UTF-32LE"},
                                                    {"\0\0\xfe\xff", 4, "UTF-32BE"},
                                                    {"\xff\xfe", 2, "UTF-16LE"},
                                                    {"\xfe\xff", 2, "UTF-16BE"},
                                                    {0}};

static const char *recognize(const struct signature *known, const struct buffer *text) {
    for (; known->start; known++)
        if (text->used >= known->length && memcmp(text->start, known->start, known->length) == 0)
            return known->meaning;
    return NULL;
}

/* Without a mark, UTF-16 shows by the zeros in every other byte of digits and delimiters. */
static const char *unmarked_utf16(const struct buffer *text) {
    const char *bytes = text->start;
    size_t zeros[2] = {0};
    for (size_t i = 0; i < text->used; i++)
        zeros[i % 2] += bytes[i] == '\0';
    if (zeros[1] > text->used / 4 && zeros[0] <= zeros[1] / 4)
        return "UTF-16LE";
    return zeros[0] > text->used / 4 && zeros[1] <= zeros[0] / 4 ? "UTF-16BE" : NULL;
}

static bool start_converter(struct line_reader *reader, const char *encoding) {
    reader->encoding = encoding;
    reader->converter = iconv_open("UTF-8", encoding);
    reader->has_converter = (intptr_t)reader->converter != -1;
    return reader->has_converter ||
           refuse(reader->source.host,
                  "%s: this system cannot read the encoding `%s`; `iconv -l` lists those it can",
                  reader->source.path, excerpt_of(encoding).text);
}

/* Puts zeros after the text, to end it and to pad its last line. */
static bool seal(const struct line_reader *reader, struct buffer *text) {
    if (!buffer_reserve(text, reader->source.host, LINE_PADDING + 1))
        return false;
    memset(buffer_end(text), 0, LINE_PADDING + 1);
    return true;
}

/* Appends the UTF-8 for as many as it can of the *left bytes at `bytes`. */
static bool convert(struct line_reader *reader, char *bytes, size_t *left, struct buffer *into) {
    size_t room = *left * MOST_UTF8_PER_BYTE;
    if (!buffer_reserve(into, reader->source.host, room))
        return false;
    char *end = buffer_end(into);
    iconv(reader->converter, &bytes, left, &end, &room);
    if (!reader->wide)
        iconv(reader->converter, NULL, NULL, &end, &room); /* some encodings hold back the last letter */
    into->used = (size_t)(end - (char *)into->start);
    return seal(reader, into);
}

static bool convert_wide(struct line_reader *reader) {
    struct buffer *raw = &reader->staging;
    size_t left = raw->used;
    if (!convert(reader, raw->start, &left, &reader->text))
        return false;
    if (left >= sizeof(uint32_t) || (left && reader->ended))
        return refuse(reader->source.host,
                      "%s: the file starts as %s, but is cut short or corrupt after line %" PRIu64,
                      reader->source.path, reader->encoding, reader->number);
    memmove(raw->start, buffer_end(raw) - left, left);
    raw->used = left;
    return true;
}

static bool read_block(struct line_reader *reader) {
    struct buffer *into = reader->wide ? &reader->staging : &reader->text;
    size_t got = 0;
    if (!buffer_reserve(into, reader->source.host, BLOCK) ||
        !source_read(&reader->source, buffer_end(into), BLOCK, &got))
        return false;
    into->used += got;
    reader->ended = got < BLOCK;
    return reader->wide ? convert_wide(reader) : seal(reader, into);
}

bool lines_open(struct line_reader *reader, const sspfw_host *host, const char *path, const char *legacy) {
    *reader = (struct line_reader){.legacy = legacy};
    if (!source_open(&reader->source, host, path) || !read_block(reader))
        return false;
    const char *format = recognize(other_formats, &reader->text);
    if (format)
        return refuse(host, "%s: this is not text but %s", path, format);
    const char *marked = recognize(byte_order_marks, &reader->text);
    const char *wide = marked ? marked : unmarked_utf16(&reader->text);
    if (!wide)
        return true;
    reader->wide = true;
    reader->staging = reader->text;
    reader->text = (struct buffer){0};
    return start_converter(reader, wide) && convert_wide(reader);
}

/* Reads on until the next line and what ends it are both in the buffer. */
static bool measure_line(struct line_reader *reader, size_t *length) {
    for (*length = 0;;) {
        const char *start = (char *)reader->text.start + reader->next;
        const size_t held = reader->text.used - reader->next;
        *length += strcspn(start + *length, "\r\n");
        if (*length < held && start[*length] == '\0')
            return refuse(reader->source.host,
                          "%s:%" PRIu64 ": there is a zero byte here, so the file is damaged or is not text",
                          reader->source.path, reader->number + 1);
        if (*length > MAX_LINE_BYTES)
            return refuse(reader->source.host, "%s:%" PRIu64 ": this line is longer than the limit of %d MiB",
                          reader->source.path, reader->number + 1, MAX_LINE_BYTES >> 20);
        if (*length + strlen("\r\r\n") <= held || reader->ended)
            return true;
        memmove(reader->text.start, start, reader->next ? held : 0);
        reader->text.used = held;
        reader->next = 0;
        if (!read_block(reader))
            return false;
    }
}

static bool convert_legacy(struct line_reader *reader, char *line) {
    size_t left = reader->length;
    reader->staging.used = 0;
    if ((!reader->has_converter && !start_converter(reader, reader->legacy)) ||
        !convert(reader, line, &left, &reader->staging))
        return false;
    reader->line = reader->staging.start;
    reader->length = reader->staging.used;
    return left == 0 ||
           refuse(reader->source.host,
                  "%s:%" PRIu64
                  ": this line is neither UTF-8 nor %s; save the file as UTF-8, or set `encoding`",
                  reader->source.path, reader->number, reader->legacy);
}

/* CR CR LF is what a program on Windows makes of a CR LF that it writes in text mode. */
static size_t ending_length(const char *end) {
    if (end[0] == '\r' && end[1] == '\r' && end[2] == '\n')
        return 3;
    return end[0] == '\r' && end[1] == '\n' ? 2 : end[0] != '\0';
}

bool lines_next(struct line_reader *reader) {
    size_t length = 0;
    reader->line = NULL;
    if (!measure_line(reader, &length))
        return false;
    if (reader->next == reader->text.used)
        return true;
    char *line = (char *)reader->text.start + reader->next;
    reader->next += length + ending_length(line + length);
    reader->number++;
    length -= length > 0 && line[length - 1] == DOS_END_OF_FILE;
    line[length] = '\0';
    /* Files that were joined end to end have marks on later lines too. */
    while (strncmp(line, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0) {
        line += strlen(BYTE_ORDER_MARK);
        length -= strlen(BYTE_ORDER_MARK);
    }
    reader->line = line;
    reader->length = length;
    return reader->wide || !reader->legacy || utf8_valid(line, length) || convert_legacy(reader, line);
}

void lines_close(struct line_reader *reader) {
    if (reader->has_converter)
        iconv_close(reader->converter);
    reader->has_converter = false;
    source_close(&reader->source);
    buffer_free(&reader->text);
    buffer_free(&reader->staging);
}
