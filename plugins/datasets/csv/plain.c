/* Cutting a line at its delimiters, eight bytes at a time. */
#include "plugins/datasets/csv/plain.h"

#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "a word's first byte is its lowest");

enum {
    WORD_BYTES = 8,
    CHUNK_BYTES = 64 /* one for each bit of a mask */
};

#define EACH_BYTE(byte) (UINT64_C(0x0101010101010101) * (uint8_t)(byte))

/* What a line has in it. Each field is not zero if it does. */
struct line_traits {
    uint64_t special; /* a quote or a backslash */
    uint64_t blank;   /* a byte that may be part of a blank: one up to a space, or above ASCII */
};

/* Sets the highest bit of each byte that is below `limit`, which is at most 0x80. */
static inline uint64_t bytes_below(uint64_t word, uint8_t limit) {
    return ~(((word & EACH_BYTE(0x7f)) + EACH_BYTE(0x80 - limit)) | word) & EACH_BYTE(0x80);
}

static inline uint64_t bytes_equal(uint64_t word, char byte) {
    return bytes_below(word ^ EACH_BYTE(byte), 1);
}

/* Copies up to CHUNK_BYTES, and up to a word more, with zeros for the delimiters. Gives a bit for each. */
static inline uint64_t copy_chunk(char *into, const char *from, size_t size, char delimiter,
                                  struct line_traits *traits) {
    uint64_t delimiters = 0;
    for (size_t offset = 0; offset < size; offset += WORD_BYTES) {
        uint64_t word = 0;
        memcpy(&word, from + offset, WORD_BYTES);
        const uint64_t within =
            size - offset >= WORD_BYTES ? UINT64_MAX : (UINT64_C(1) << 8 * (size - offset)) - 1;
        const uint64_t found = bytes_equal(word, delimiter) & within;
        traits->special |= (bytes_equal(word, '"') | bytes_equal(word, '\\')) & within;
        traits->blank |= (bytes_below(word, ' ' + 1) | (word & EACH_BYTE(0x80))) & within & ~found;
        word &= ~((found >> 7) * 0xff);
        memcpy(into + offset, &word, WORD_BYTES);
        /* The product gathers the lowest bit of each byte in the highest byte. */
        delimiters |= ((found >> 7) * UINT64_C(0x0102040810204080) >> 56) << offset;
    }
    return delimiters;
}

static bool may_be_blank(char byte) {
    return (uint8_t)byte <= ' ' || (uint8_t)byte >= 0x80;
}

/* `cells` has one more pointer, to where a further cell would start. */
static bool needs_trimming(const char *const *cells, uint32_t width) {
    for (uint32_t index = 0; index < width; index++)
        if (*cells[index] && (may_be_blank(*cells[index]) || may_be_blank(cells[index + 1][-2])))
            return true;
    return false;
}

bool plain_split(const struct line_reader *lines, char delimiter, struct record *row, bool *split) {
    const char *line = lines->line;
    const size_t length = lines->length;
    if (delimiter == ' ' || *line == '#' || *line == '"' || length >= MAX_COLUMNS)
        return true;
    if (!buffer_reserve(&row->text, lines->source.host, length + WORD_BYTES) ||
        !buffer_reserve(&row->pointers, lines->source.host, (length + 2) * sizeof *row->cells))
        return false;
    char *text = row->text.start;
    const char **cells = row->pointers.start;
    struct line_traits traits = {0};
    uint32_t last = 0, filled = 0;
    cells[0] = text;
    for (size_t start = 0; start < length; start += CHUNK_BYTES) {
        const size_t size = length - start < CHUNK_BYTES ? length - start : CHUNK_BYTES;
        for (uint64_t found = copy_chunk(text + start, line + start, size, delimiter, &traits); found;
             found &= found - 1) {
            const char *end = text + start + __builtin_ctzll(found);
            filled += end != cells[last];
            cells[++last] = end + 1;
        }
    }
    text[length] = '\0';
    cells[last + 1] = text + length + 1;
    if (traits.special || (traits.blank && needs_trimming(cells, last + 1)))
        return true;
    row->cells = cells;
    row->text.used = length + 1;
    row->filled = filled + (text + length != cells[last]);
    for (row->extent = row->width = last + 1;
         row->extent > 0 && cells[row->extent] == cells[row->extent - 1] + 1;)
        row->extent--;
    *split = true;
    return true;
}
