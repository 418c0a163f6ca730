/* Parsing a line. This loop sets the speed of a whole run on sparse data. */
#include "plugins/datasets/libsvm/line.h"

#include "plugins/datasets/common/number.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
               "digits are read eight at a time, lowest byte first");

#define EVERY_BYTE(value) (UINT64_C(0x0101010101010101) * (value))
#define LIKELY(condition) __builtin_expect(condition, 1)
#define INDEX_OVERFLOWS "has an index that does not fit in 64 bits"

enum {
    MIN_ENTRY_BYTES = sizeof "1:1",
    SLOTS_PER_ENTRY = 4, /* at most, in `index_table` */
    BLOCK_ENTRIES = 4    /* in one vector of convert_ones */
};

bool line_reserve(struct parsed_line *line, const sspfw_host *host, size_t length) {
    const size_t most = length / MIN_ENTRY_BYTES + 1 + BLOCK_ENTRIES;
    if (!buffer_reserve(&line->index_memory, host, most * sizeof *line->indices) ||
        !buffer_reserve(&line->value_memory, host, most * sizeof *line->values) ||
        !buffer_reserve(&line->index_table, host, most * SLOTS_PER_ENTRY * sizeof(uint32_t)))
        return false;
    line->indices = line->index_memory.start;
    line->values = line->value_memory.start;
    return true;
}

static inline bool is_blank(char character) {
    return character == ' ' || character == '\t';
}

static inline bool ends_entries(char character) {
    return character == '\n' || character == '\r' || character == '\0' || character == '#';
}

static inline const char *skip_blanks(const char *cursor) {
    while (is_blank(*cursor))
        cursor++;
    return cursor;
}

static inline const char *end_of_word(const char *cursor) {
    while (!is_blank(*cursor) && !ends_entries(*cursor))
        cursor++;
    return cursor;
}

static const char *set_error(struct parsed_line *line, const char *word, const char *problem) {
    line->bad_word = word;
    line->problem = problem;
    return NULL;
}

/* Loads eight bytes, in which each digit becomes its value. */
static inline uint64_t load_digits(const char *cursor) {
    uint64_t word;
    memcpy(&word, cursor, sizeof word);
    return word ^ EVERY_BYTE('0');
}

/* Sets the top bit of each byte that is no digit. Only bytes after such a one can be spoilt by a carry. */
static inline uint64_t non_digits(uint64_t word) {
    return ((word + EVERY_BYTE(0x76)) | word) & EVERY_BYTE(0x80);
}

/* Counts up to eight. */
static inline uint32_t count_digits(const char *cursor) {
    const uint64_t others = non_digits(load_digits(cursor));
    return others ? (uint32_t)__builtin_ctzll(others) / 8 : 8;
}

static inline uint64_t value_of_digits(uint64_t word, uint32_t digits) {
    word <<= (64 - 8 * digits) % 64;
    word = (word * (10 << 8 | 1) >> 8) & UINT64_C(0x00ff00ff00ff00ff);
    word = (word * (100 << 16 | 1) >> 16) & UINT64_C(0x0000ffff0000ffff);
    return word * (UINT64_C(10000) << 32 | 1) >> 32;
}

/* Whether `:1 ` comes next, which in files of categories or words it nearly always does. */
static inline bool one_follows(const char *cursor) {
    uint32_t word;
    memcpy(&word, cursor, sizeof word);
    return (word & 0xffffff) == (':' | '1' << 8 | ' ' << 16);
}

/* Whether `text` starts with `index:`, and the index needs more than 64 bits. */
__attribute__((cold)) static bool index_overflows(const char *text) {
    char *end = NULL;
    errno = 0;
    return is_digit(*text) && strtoull(text, &end, 10) == UINT64_MAX && errno == ERANGE && *end == ':';
}

/* Parses the `index:value` after libffm's field. */
static const char *scan_after_field(struct parsed_line *line, const char *start, uint64_t *index,
                                    double *value) {
    *index = 0;
    const char *end = scan_digits(start, index);
    line->with_field++;
    const bool fits = end - start <= DIGITS_IN_64_BITS || !index_overflows(start);
    return *end == ':' && fits ? number_scan(end + 1, value) : NULL;
}

/* Parses an entry whose value is not `1`, or whose index is long, after the first `digits` of its index. */
__attribute__((always_inline)) static inline const char *
scan_rest(struct parsed_line *line, const char *entry, uint32_t digits, uint64_t *index, float *value) {
    const char *cursor = entry + digits;
    for (; is_digit(*cursor); cursor++)
        if (__builtin_mul_overflow(*index, 10, index) || __builtin_add_overflow(*index, *cursor - '0', index))
            return set_error(line, entry, INDEX_OVERFLOWS);
    cursor = skip_blanks(cursor);
    if (*cursor != ':')
        return set_error(line, entry, "is not `index:value`");
    double number = 0;
    const char *second = cursor + 1;
    cursor = number_scan(skip_blanks(second), &number);
    if (cursor && *cursor == ':')
        cursor = scan_after_field(line, second, index, &number);
    if (!cursor || !(is_blank(*cursor) || ends_entries(*cursor)))
        return set_error(line, entry,
                         index_overflows(second) ? INDEX_OVERFLOWS
                                                 : "has a value that is not a number such as 0.5 or 1e-3");
    if (fabs(number) > MAX_VALUE)
        return set_error(line, entry, "has a value beyond the limit of 1e30");
    *value = (float)number;
    line->all_ones &= *value == 1;
    return cursor + (*cursor == ' ');
}

/* Takes the entries with a value of 1 and an index of so many `digits`, which come in runs where the indices
 * rise. Stepping by their length, the processor need not wait for one entry to find the next. It stores each
 * index as its digits, for convert_ones. */
static inline const char *scan_ones(const char *cursor, uint32_t digits, uint64_t *restrict indices,
                                    size_t *count) {
    const uint32_t shift = 64 - 8 * digits;
    for (uint64_t word;
         LIKELY(!non_digits(word = load_digits(cursor) << shift) && one_follows(cursor + digits));
         cursor += digits + strlen(":1 "))
        indices[(*count)++] = word;
    return cursor;
}

/* As value_of_digits, for the entries that scan_ones stored. It also writes to the few after them. */
SSPFW_VECTORIZED static void convert_ones(uint64_t *restrict indices, float *restrict values, size_t count) {
    typedef uint64_t words __attribute__((vector_size(BLOCK_ENTRIES * sizeof(uint64_t))));
    typedef uint32_t halves __attribute__((vector_size(sizeof(words))));
    for (size_t first = 0; first < count; first += BLOCK_ENTRIES) {
        halves digits;
        memcpy(&digits, indices + first, sizeof digits);
        const halves pairs = (digits * 10 + (digits >> 8)) & 0x00ff00ff;
        const halves fours = (pairs * (100 << 16 | 1)) >> 16;
        const words eights = ((words)(fours * 10000) & UINT32_MAX) + ((words)fours >> 32);
        memcpy(indices + first, &eights, sizeof eights);
        for (size_t entry = 0; entry < BLOCK_ENTRIES; entry++)
            values[first + entry] = 1;
    }
}

/* Stops at the end of the line or at a comment. */
static const char *scan_entries(struct parsed_line *line, const char *cursor) {
    uint64_t *indices = line->indices;
    float *values = line->values;
    size_t count = 0;
    for (size_t converted = 0;; converted = count) {
        uint32_t digits = 0;
        while ((digits = count_digits(cursor)) > 0 && one_follows(cursor + digits))
            cursor = scan_ones(cursor, digits, indices, &count);
        if (converted < count)
            convert_ones(indices + converted, values + converted, count - converted);
        if (digits > 0) {
            uint64_t index = value_of_digits(load_digits(cursor), digits);
            cursor = scan_rest(line, cursor, digits, &index, &values[count]);
            if (!cursor)
                return NULL;
            indices[count++] = index;
        } else if (ends_entries(*cursor)) {
            line->count = (uint32_t)count;
            return cursor;
        } else if (is_blank(*cursor) || strncmp(cursor, "qid:", strlen("qid:")) == 0) {
            cursor = skip_blanks(end_of_word(cursor));
        } else {
            return set_error(line, cursor, "is not `index:value` with a whole index from 0 up");
        }
    }
}

SSPFW_VECTORIZED static bool rise_throughout(const uint64_t *indices, size_t count) {
    uint64_t falls = 0;
    for (size_t entry = 1; entry < count; entry++)
        falls += indices[entry] <= indices[entry - 1];
    return falls == 0;
}

/* For a line that is not sorted, sets the highest index. Gives the first entry that repeats an index, or
 * `count` if none does. */
static uint32_t find_repeat(struct parsed_line *line) {
    const uint32_t bits = 33 - (uint32_t)__builtin_clz(line->count), mask = (1U << bits) - 1;
    uint32_t *slots = memset(line->index_table.start, 0xff, sizeof *slots << bits);
    for (uint32_t entry = 0; entry < line->count; entry++) {
        const uint64_t index = line->indices[entry];
        uint32_t slot = (uint32_t)(index * UINT64_C(0x9e3779b97f4a7c15) >> (64 - bits));
        for (; slots[slot] != UINT32_MAX; slot = (slot + 1) & mask)
            if (line->indices[slots[slot]] == index)
                return entry;
        slots[slot] = entry;
        line->highest = MAX(line->highest, index);
    }
    return line->count;
}

/* Finds the text of an entry that has been parsed already. */
static const char *find_entry(const char *cursor, uint32_t entry) {
    for (;; entry--) {
        while (*(cursor = skip_blanks(cursor)) == 'q')
            cursor = end_of_word(cursor);
        if (entry == 0)
            return cursor;
        cursor = end_of_word(skip_blanks(strchr(cursor, ':') + 1));
    }
}

static bool is_number(const char *word, const char *end, double *value) {
    const char *number_end = number_scan(word, value);
    return number_end && number_end == end;
}

static const char *scan_label(struct parsed_line *line, const char *cursor) {
    const char *end = end_of_word(cursor);
    const char *number_end = number_scan(cursor, &line->target);
    line->has_weight = line->starts_with_label && number_end && *number_end == ':' &&
                       !memchr(number_end + 1, ':', (size_t)(end - number_end - 1));
    line->label_is_number =
        number_end && (number_end == end || line->has_weight) && fabs(line->target) <= MAX_VALUE;
    double weight = 1;
    if (line->has_weight && !(is_number(number_end + 1, end, &weight) && weight >= 0 && weight <= MAX_VALUE))
        weight = NAN;
    line->weight = (float)weight;
    if (!line->label_is_number && !line->has_weight && memchr(cursor, ':', (size_t)(end - cursor)))
        end = cursor;
    line->label = cursor;
    line->label_length = (size_t)((line->has_weight ? number_end : end) - cursor);
    return end + (*end == ' ');
}

const char *line_parse(struct parsed_line *line, const char *text) {
    const char *cursor = skip_blanks(text);
    line->is_row = !ends_entries(*cursor);
    if (line->is_row) {
        const char *entries = scan_label(line, cursor);
        line->all_ones = true;
        line->with_field = 0;
        cursor = scan_entries(line, entries);
        if (!cursor)
            return NULL;
        const bool sorted = rise_throughout(line->indices, line->count);
        line->highest = line->count > 0 ? line->indices[line->count - 1] : 0;
        if (line->with_field && line->with_field != line->count)
            return set_error(
                line, skip_blanks(entries),
                "starts a mix of `index:value` and libffm's `field:index:value`; use one form in a line");
        /* libffm's indices are usually hashes, which may collide within a line. Their values then add up. */
        for (uint32_t entry = 0; entry < line->with_field; entry++)
            line->highest = MAX(line->highest, line->indices[entry]);
        const uint32_t repeat = sorted || line->with_field ? line->count : find_repeat(line);
        if (repeat < line->count)
            return set_error(line, find_entry(entries, repeat),
                             "has a duplicate index; give each once in a line");
    }
    while (*cursor != '\n' && *cursor != '\r' && *cursor != '\0')
        cursor++;
    return cursor;
}

static bool refuse_word(const struct line_reader *reader, const char *word, const char *problem) {
    return refuse_line(reader->source.host, reader->source.path, reader->number, "`%s` %s",
                       excerpt_of_bytes(word, (size_t)(end_of_word(word) - word)).text, problem);
}

bool line_read_row(struct parsed_line *line, struct line_reader *reader, bool needs_label) {
    for (line->is_row = false; !line->is_row;) {
        if (!lines_next(reader))
            return false;
        if (!reader->line)
            break;
        if (!line_reserve(line, reader->source.host, reader->length))
            return false;
        const bool parsed = line_parse(line, reader->line);
        /* A bad label comes first, since it makes the rest of the line look wrong too. */
        if (line->is_row && needs_label && !line_check_label(line, reader))
            return false;
        if (!parsed)
            return refuse_word(reader, line->bad_word, line->problem);
    }
    return true;
}

bool line_check_label(const struct parsed_line *line, const struct line_reader *reader) {
    if (line->label_is_number)
        return true;
    if (line->label_length == 0)
        return refuse_word(reader, line->label,
                           "starts the line, where a number or `label:weight` is needed; add the label");
    double label = 0;
    if (is_number(line->label, line->label + line->label_length, &label))
        return refuse_word(reader, line->label, "is a label beyond the limit of 1e30");
    if (strspn(line->label, "0123456789,+-") == line->label_length &&
        memchr(line->label, ',', line->label_length) && strchr(reader->line, ':'))
        return refuse_word(reader, line->label,
                           "is a list of labels, and multi-label data is not supported; keep one label in "
                           "each row, or write a point if the comma is a decimal mark");
    return refuse_word(reader, line->label,
                       "is not a label, which is one finite number; for a table, use the dataset `csv`");
}

bool line_check_weight(const struct parsed_line *line, const struct line_reader *reader, uint32_t *kinds) {
    if (line_weight_fits(line, kinds))
        return true;
    if (isnan(line->weight))
        return refuse_word(reader, line->label, "is not `label:weight` with a weight from 0 to 1e30");
    return refuse_word(
        reader, line->label,
        line->has_weight ? "starts the line, and the rows above have a label with no weight; add this row's "
                           "label if it is missing, or give all rows a weight"
                         : "has no weight, and the rows above start with `label:weight`; give all rows one");
}

void line_free(struct parsed_line *line) {
    buffer_free(&line->index_memory);
    buffer_free(&line->value_memory);
    buffer_free(&line->index_table);
}
