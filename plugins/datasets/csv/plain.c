/* Cutting a line at its delimiters, sixteen bytes at a time. */
#include "plugins/datasets/csv/plain.h"

#include <string.h>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

enum {
    VECTOR_BYTES = LINE_PADDING,
    CHUNK_BYTES = 64 /* one for each bit of a mask */
};

typedef int8_t byte_vector __attribute__((vector_size(VECTOR_BYTES)));

/* What a line has in it. */
struct line_traits {
    bool special; /* a quote or a backslash */
    bool blank;   /* a byte that may be part of a blank: one up to a space, or above ASCII */
};

/* Gives a bit for each byte of a comparison's result. */
static inline uint32_t mask_of(byte_vector result) {
#ifdef __SSE2__
    return (uint32_t)_mm_movemask_epi8((__m128i)result);
#else
    uint32_t mask = 0;
    for (uint32_t index = 0; index < VECTOR_BYTES; index++)
        mask |= (uint32_t)(result[index] & 1) << index;
    return mask;
#endif
}

/* Copies up to CHUNK_BYTES, and up to a vector more, with zeros for the delimiters. Gives a bit for each. */
static inline uint64_t copy_chunk(char *into, const char *from, size_t size, char delimiter,
                                  struct line_traits *traits) {
    const uint64_t within = UINT64_MAX >> (CHUNK_BYTES - size);
    uint64_t delimiters = 0, special = 0, blank = 0;
    for (size_t offset = 0; offset < size; offset += VECTOR_BYTES) {
        byte_vector bytes;
        memcpy(&bytes, from + offset, VECTOR_BYTES);
        const byte_vector found = bytes == (int8_t)delimiter, copy = bytes & ~found;
        memcpy(into + offset, &copy, VECTOR_BYTES);
        delimiters |= (uint64_t)mask_of(found) << offset;
        special |= (uint64_t)mask_of((bytes == '"') | (bytes == '\\')) << offset;
        blank |= (uint64_t)mask_of(bytes <= ' ') << offset;
    }
    traits->special |= (special & within) != 0;
    traits->blank |= (blank & ~delimiters & within) != 0;
    return delimiters & within;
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
    if (!buffer_reserve(&row->text, lines->source.host, length + VECTOR_BYTES) ||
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
