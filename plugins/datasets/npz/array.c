/* The .npy format: a header that is a Python dictionary, and then the items. */
#include "plugins/datasets/npz/array.h"

#include "plugins/datasets/common/number.h"
#include "plugins/datasets/common/utf8.h"

#include <math.h>
#include <string.h>
#include <strings.h>

enum {
    LONGEST_HEADER = 1 << 16,
    LONGEST_TEXT = 1 << 16,
    NAMES_SHOWN = 8
};

#define refuse_array(values, format, ...)                                                                    \
    refuse((values)->host, "%s: array `%s` " format, (values)->path, (values)->name, __VA_ARGS__)

static bool bad_header(const struct array *values, const char *field) {
    return refuse_array(values, "is corrupt: its header has no valid %s", field);
}

/* Where the value of a quoted key starts, or "" if the key is not there. */
static const char *find_value(const char *header, const char *key) {
    const char *at = strstr(header, key);
    if (!at || !at[strlen(key)])
        return "";
    at += strlen(key) + 1;
    return at + strspn(at, ": ");
}

static bool parse_type(struct array *values, const char *type) {
    if (*type == '[')
        return refuse_array(values, "has named fields; %s", "save a plain array of numbers");
    if ((*type != '\'' && *type != '"') || !type[1] || !strchr("<>|=", type[1]) || !type[2])
        return bad_header(values, "type");
    values->big_endian = type[1] == '>';
    values->kind = type[2];
    uint64_t size = 0;
    const char *end = scan_digits(type + 3, &size);
    const bool whole = size == 1 || size == 2 || size == 4 || size == 8;
    const bool known = values->kind == 'f' ? whole && size > 1
                       : strchr("iub", values->kind)
                           ? whole
                           : array_is_text(values) && size > 0 && size <= LONGEST_TEXT;
    if (values->kind == 'O')
        return refuse_array(values, "holds Python objects; convert it with %s",
                            "astype(float) or astype(str)");
    if (!known || *end != *type)
        return refuse_array(values, "has the type %s, which is not supported; convert it with astype(float)",
                            excerpt_of_bytes(type, (size_t)(end - type) + (*end == *type)).text);
    values->item_size = values->kind == 'U' ? 4 * size : size;
    return true;
}

/* (3, 4), (3,) or, from Python 2, (3L, 4L). */
static bool parse_shape(struct array *values, const char *at) {
    if (*at++ != '(')
        return bad_header(values, "shape");
    while (is_digit(*at)) {
        if (values->rank == SSPFW_MAX_RANK + 1)
            return refuse_array(values, "has more than %d dimensions", SSPFW_MAX_RANK + 1);
        const char *end = scan_digits(at, &values->shape[values->rank++]);
        if (end - at > DIGITS_IN_64_BITS)
            return bad_header(values, "shape");
        at = end + strspn(end, "L, ");
    }
    if (*at != ')')
        return bad_header(values, "shape");
    return values->rank > 0 ||
           refuse_array(values, "is a single value, %s", "and must have one for each row");
}

static bool check_size(struct array *values) {
    bool overflow = false;
    values->items = 1;
    for (uint32_t axis = 1; axis < values->rank; axis++)
        overflow |= __builtin_mul_overflow(values->items, values->shape[axis], &values->items);
    uint64_t bytes = 0;
    overflow |= __builtin_mul_overflow(values->items, values->item_size, &bytes);
    overflow |= __builtin_mul_overflow(bytes, values->shape[0], &bytes);
    if (overflow || bytes != values->member.left)
        return refuse_array(values, "is corrupt: its shape does not match its %" PRIu64 " bytes",
                            values->member.left);
    return values->items > 0 || refuse_array(values, "has %s", "no columns");
}

static bool read_header(struct array *values) {
    uint8_t start[12] = {0};
    if (!zip_read(&values->member, start, 10))
        return false;
    if (memcmp(start, "\x93NUMPY", 6) != 0 || start[6] < 1 || start[6] > 3)
        return bad_header(values, "signature");
    if (start[6] > 1 && !zip_read(&values->member, start + 10, 2))
        return false;
    const size_t length = little_endian(start + 8, 4);
    if (length > LONGEST_HEADER)
        return bad_header(values, "length");
    if (!buffer_reserve(&values->text, values->host, length + 1) ||
        !zip_read(&values->member, values->text.start, length))
        return false;
    char *header = values->text.start;
    header[length] = '\0';
    const char *order = find_value(header, "fortran_order");
    values->fortran = strncmp(order, "True", 4) == 0;
    if (!values->fortran && strncmp(order, "False", 5) != 0)
        return bad_header(values, "order");
    return parse_type(values, find_value(header, "descr")) &&
           parse_shape(values, find_value(header, "shape")) && check_size(values);
}

bool array_open(struct array *values, const struct zip_archive *archive, const char *name) {
    *values = (struct array){.host = archive->from.host, .path = archive->from.path, .name = name};
    char others[NAMES_SHOWN * (sizeof(struct excerpt) + 4)] = "nothing";
    struct zip_entry found = {0};
    const size_t length = strlen(name);
    for (size_t position = 0, listed = 0, used = 0; position < archive->directory.used;) {
        struct zip_entry entry;
        if (!zip_next_entry(archive, &position, &entry))
            return false;
        if (entry.name_length == length + 4 && memcmp(entry.name + length, ".npy", 4) == 0 &&
            (found.name ? strncmp : strncasecmp)(entry.name, name, length) == 0)
            found = entry;
        if (listed++ < NAMES_SHOWN)
            used += (size_t)snprintf(others + used, sizeof others - used, "%s%s", used ? ", " : "",
                                     excerpt_of_bytes(entry.name, entry.name_length).text);
    }
    if (!found.name)
        return refuse(values->host,
                      "%s: there is no array `%s` in it, but %s; write it with numpy.savez(path, x=x, y=y)",
                      values->path, name, others);
    return zip_open_member(&values->member, archive, &found) && read_header(values);
}

/* In Fortran's order the first axis changes fastest. */
static void gather_row(struct array *values) {
    const char *whole = values->whole.start;
    for (uint64_t item = 0; item < values->items; item++) {
        uint64_t place = 0, rest = item;
        for (uint32_t axis = values->rank - 1; axis > 0; rest /= values->shape[axis--])
            place = place * values->shape[axis] + rest % values->shape[axis];
        memcpy((char *)values->row.start + item * values->item_size,
               whole + (place * values->shape[0] + values->rows_read) * values->item_size, values->item_size);
    }
}

bool array_next_row(struct array *values) {
    const size_t bytes = values->items * values->item_size, left = values->member.left;
    if (!buffer_reserve(&values->row, values->host, bytes))
        return false;
    if (values->fortran) {
        if (left && !(buffer_reserve(&values->whole, values->host, left) &&
                      zip_read(&values->member, values->whole.start, left)))
            return false;
        gather_row(values);
    }
    values->rows_read++;
    return values->fortran || zip_read(&values->member, values->row.start, bytes);
}

static uint64_t bits_at(const struct array *values, size_t offset, size_t size) {
    const uint8_t *bytes = (const uint8_t *)values->row.start + offset;
    const uint64_t bits = size == 1   ? *bytes
                          : size == 4 ? little_endian(bytes, 4)
                                      : little_endian(bytes, size);
    return values->big_endian ? __builtin_bswap64(bits) >> (64 - 8 * size) : bits;
}

static double from_half(uint64_t bits) {
    const int exponent = (int)(bits >> 10 & 31), fraction = (int)(bits & 1023);
    const double size = exponent == 31 ? (fraction ? NAN : INFINITY)
                        : exponent     ? ldexp(1024 + fraction, exponent - 25)
                                       : ldexp(fraction, -24);
    return bits >> 15 ? -size : size;
}

double array_number(const struct array *values, uint64_t item) {
    const size_t size = values->item_size, unused = 64 - 8 * size;
    const uint64_t bits = bits_at(values, item * size, size);
    if (values->kind == 'i')
        return (double)((int64_t)(bits << unused) >> unused);
    if (values->kind != 'f')
        return values->kind == 'b' ? bits != 0 : (double)bits;
    const union {
        uint64_t bits;
        double value;
    } wide = {bits};
    const union {
        uint32_t bits;
        float value;
    } narrow = {(uint32_t)bits};
    return size == 8 ? wide.value : size == 4 ? narrow.value : from_half(bits);
}

const char *array_text(struct array *values) {
    if (!buffer_reserve(&values->text, values->host, values->item_size + 1))
        return NULL;
    char *text = values->text.start;
    size_t length = 0;
    bool valid = true;
    if (values->kind == 'S') {
        length = strnlen(values->row.start, values->item_size);
        valid = utf8_valid(memcpy(text, values->row.start, length), length);
    }
    for (size_t offset = 0; values->kind == 'U' && valid && offset < values->item_size; offset += 4) {
        const size_t count = utf8_encode((uint32_t)bits_at(values, offset, 4), text + length);
        valid = count > 0;
        length += count;
    }
    text[length] = '\0';
    return valid ||
                   refuse_array(values, "has text that is not Unicode in row %" PRIu64, values->rows_read - 1)
               ? text
               : NULL;
}

void array_close(struct array *values) {
    zip_close_member(&values->member);
    buffer_free(&values->row);
    buffer_free(&values->whole);
    buffer_free(&values->text);
}
