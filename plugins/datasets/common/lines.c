/* Choosing a file's encoding, converting it, and cutting the text into lines. */
#include "plugins/datasets/common/lines.h"

#include <errno.h>
#include <string.h>
#include <utf8proc.h>

enum {
    BLOCK_BYTES = 64 << 10,
    MAX_UTF8_PER_BYTE = 4,
    DOS_END_OF_FILE = 0x1a
};

#define refuse_text(reader, line, ...)                                                                       \
    refuse_line((reader)->source.host, (reader)->source.path, line, __VA_ARGS__)

struct signature {
    const char *start;
    size_t length;
    const char *meaning;
};

static const struct signature other_formats[] = {
    {"PK\3\4", 4, "a zip archive or a workbook; unpack it, or save the sheet as CSV"},
    {"\xd0\xcf\x11\xe0", 4, "an Excel workbook; save the sheet as CSV"},
    {"PAR1\x15", 5, "a Parquet file; read it with the dataset `parquet`, or export it as CSV"},
    {"\x93NUMPY", 6, "a NumPy array; save it with numpy.savez for the dataset `npz`"},
    {0}};

static const struct signature byte_order_marks[] = {{"\xff\xfe\0\0", 4, "UTF-32LE"},
                                                    {"\0\0\xfe\xff", 4, "UTF-32BE"},
                                                    {"\xff\xfe", 2, "UTF-16LE"},
                                                    {"\xfe\xff", 2, "UTF-16BE"},
                                                    {0}};

static const char *recognize(const struct signature *signature, const struct buffer *text) {
    for (; signature->start; signature++)
        if (text->used >= signature->length && memcmp(text->start, signature->start, signature->length) == 0)
            return signature->meaning;
    return NULL;
}

/* This is all the detection there is. A byte order mark overrules `given`, and so does UTF-16 without a mark,
 * which shows by the zeros in every other byte of digits and delimiters. */
static struct encoding choose_encoding(const struct buffer *text, struct encoding given) {
    const char *bytes = text->start, *name = recognize(byte_order_marks, text);
    size_t zeros[2] = {0};
    for (size_t i = 0; i < text->used; i++)
        zeros[i % 2] += bytes[i] == '\0';
    for (int odd = 0; !name && odd < 2; odd++)
        if (zeros[odd] > text->used / 4 && zeros[!odd] <= zeros[odd] / 4)
            name = odd ? "UTF-16LE" : "UTF-16BE";
    given.whole_file &= strncmp(bytes, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) != 0;
    return name ? (struct encoding){name, true} : given;
}

bool utf8_valid(const char *text, size_t length) {
    uint8_t any_bits = 0;
    for (size_t i = 0; i < length; i++)
        any_bits |= (uint8_t)text[i];
    return any_bits < 0x80 || utf8proc_decompose((const uint8_t *)text, (ssize_t)length, NULL, 0, 0) >= 0;
}

/* Puts zeros after the text, to end it and to pad its last line. */
static bool terminate(const struct line_reader *reader, struct buffer *text) {
    if (!buffer_reserve(text, reader->source.host, LINE_PADDING + 1))
        return false;
    memset(buffer_end(text), 0, LINE_PADDING + 1);
    return true;
}

/* Appends the UTF-8 for the *left bytes at `bytes`. Unless they are the `last`, they may end within a
 * character, and *left is then the size of that part. */
static bool convert(struct line_reader *reader, char *bytes, size_t *left, bool last, struct buffer *into) {
    iconv_t converter = reader->converter ? reader->converter : iconv_open("UTF-8", reader->encoding.name);
    if ((intptr_t)converter == -1)
        return refuse(reader->source.host,
                      "%s: this system cannot read the encoding `%s`; `iconv -l` lists those it can",
                      reader->source.path, excerpt_of(reader->encoding.name).text);
    reader->converter = converter;
    size_t room = (*left + 1) * MAX_UTF8_PER_BYTE;
    if (!buffer_reserve(into, reader->source.host, room))
        return false;
    char *end = buffer_end(into);
    const bool valid =
        iconv(converter, &bytes, left, &end, &room) != (size_t)-1 || (errno == EINVAL && !last);
    if (last)
        iconv(converter, NULL, NULL, &end, &room); /* Some encodings hold back the last letter. */
    into->used = (size_t)(end - (char *)into->start);
    if (valid)
        return terminate(reader, into);
    uint64_t line = reader->number + reader->encoding.whole_file;
    for (size_t i = reader->next; reader->encoding.whole_file && i < into->used; i++)
        line += ((char *)into->start)[i] == '\n';
    return refuse_text(
        reader, line, "this line is %s %s; save the file as UTF-8, or set the right `encoding`",
        reader->encoding.whole_file ? "cut short or is not" : "neither UTF-8 nor", reader->encoding.name);
}

/* Appends the next bytes of the file to `staging`. */
static bool read_block(struct line_reader *reader) {
    size_t got = 0;
    if (!buffer_reserve(&reader->staging, reader->source.host, BLOCK_BYTES) ||
        !source_read_some(&reader->source, buffer_end(&reader->staging), BLOCK_BYTES, &got))
        return false;
    reader->staging.used += got;
    reader->ended = reader->source.ended;
    return terminate(reader, &reader->staging);
}

/* Moves the bytes in `staging` to `text`, converting them if the whole file is to be converted. */
static bool decode_block(struct line_reader *reader) {
    struct buffer *raw = &reader->staging, *text = &reader->text;
    size_t left = reader->encoding.whole_file ? raw->used : 0;
    if (!(reader->encoding.whole_file
              ? convert(reader, raw->start, &left, reader->ended, text)
              : buffer_append(text, reader->source.host, raw->start, raw->used) && terminate(reader, text)))
        return false;
    memmove(raw->start, buffer_end(raw) - left, left);
    raw->used = left;
    return true;
}

bool lines_open(struct line_reader *reader, const sspfw_host *host, const char *path,
                struct encoding encoding) {
    *reader = (struct line_reader){.timeout_ms = NO_TIMEOUT};
    if (!source_open(&reader->source, host, path) || !read_block(reader))
        return false;
    const char *format = recognize(other_formats, &reader->staging);
    reader->encoding = choose_encoding(&reader->staging, encoding);
    return format ? refuse(host, "%s: this is not text but %s", path, format) : decode_block(reader);
}

/* Whether the bytes from a line's end on show how long that ending is. */
static bool ending_is_whole(const char *end, size_t available) {
    return available >= strlen("\r\r\n") || (available > 0 && end[available - 1] != '\r');
}

static void discard_read_text(struct line_reader *reader) {
    reader->text.used -= reader->next;
    memmove(reader->text.start, (char *)reader->text.start + reader->next,
            reader->next ? reader->text.used : 0);
    reader->discarded += reader->next;
    reader->next = 0;
}

/* Appends bytes that need no converting straight to `text`. */
static bool read_unconverted(struct line_reader *reader, size_t wanted) {
    size_t got = 0;
    if (!buffer_reserve(&reader->text, reader->source.host, wanted + LINE_PADDING + 1) ||
        !source_read(&reader->source, buffer_end(&reader->text), wanted, &got))
        return false;
    reader->text.used += got;
    reader->ended = reader->source.ended;
    return terminate(reader, &reader->text);
}

const char *lines_read_ahead(struct line_reader *reader, size_t wanted, size_t *size) {
    discard_read_text(reader);
    while (!reader->ended && reader->text.used < wanted)
        if (!(reader->encoding.whole_file ? read_block(reader) && decode_block(reader)
                                          : read_unconverted(reader, wanted - reader->text.used)))
            return NULL;
    *size = reader->text.used;
    return terminate(reader, &reader->text) ? reader->text.start : NULL;
}

bool lines_use_text(struct line_reader *reader, const char *text, size_t size) {
    reader->number = reader->next = reader->text.used = reader->staging.used = 0;
    reader->ended = true;
    reader->is_utf8 = reader->encoding.whole_file || utf8_valid(text, size);
    return buffer_append(&reader->text, reader->source.host, text, size) && terminate(reader, &reader->text);
}

/* Reads on until the next line and its ending are both in `text`. */
static bool measure_line(struct line_reader *reader, size_t *length) {
    for (*length = 0;;) {
        const char *start = (char *)reader->text.start + reader->next;
        const size_t available = reader->text.used - reader->next;
        *length += strcspn(start + *length, "\r\n");
        if (*length < available && start[*length] == '\0')
            return refuse_text(reader, reader->number + 1,
                               "there is a zero byte here, so the file is damaged or is not text");
        if (*length > MAX_LINE_BYTES)
            return refuse_text(reader, reader->number + 1, "this line is longer than the limit of %d MiB",
                               MAX_LINE_BYTES >> 20);
        if (ending_is_whole(start + *length, available - *length) || reader->ended)
            return true;
        reader->timed_out =
            reader->timeout_ms != NO_TIMEOUT && source_is_idle(&reader->source, reader->timeout_ms);
        if (reader->timed_out)
            return true;
        discard_read_text(reader);
        if (!read_block(reader) || !decode_block(reader))
            return false;
    }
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
    reader->timed_out = false;
    if (!measure_line(reader, &length))
        return false;
    if (reader->timed_out || reader->next == reader->text.used)
        return true;
    char *line = (char *)reader->text.start + reader->next;
    reader->next += length + ending_length(line + length);
    reader->number++;
    length -= length > 0 && line[length - 1] == DOS_END_OF_FILE;
    line[length] = '\0';
    /* Files that were joined end to end have byte order marks on later lines too. */
    while (memcmp(line, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0) {
        line += strlen(BYTE_ORDER_MARK);
        length -= strlen(BYTE_ORDER_MARK);
    }
    reader->line = line;
    reader->length = length;
    if (reader->is_utf8 || reader->encoding.whole_file || !reader->encoding.name || utf8_valid(line, length))
        return true;
    const bool converted = convert(reader, line, &length, true, &reader->staging);
    reader->line = reader->staging.start;
    reader->length = reader->staging.used;
    reader->staging.used = 0;
    return converted;
}

void lines_close(struct line_reader *reader) {
    if (reader->converter)
        iconv_close(reader->converter);
    reader->converter = NULL;
    source_close(&reader->source);
    buffer_free(&reader->text);
    buffer_free(&reader->staging);
}
