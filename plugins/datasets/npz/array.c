/* The .npy format: a header that is a Python dictionary, and then the items. */
#include "plugins/datasets/npz/array.h"

#include "plugins/datasets/common/lines.h"
#include "plugins/datasets/common/number.h"

#include <math.h>
#include <string.h>
#include <strings.h>
#include <utf8proc.h>

enum {
    MAX_HEADER_BYTES = 1 << 16,
    MAX_TEXT_LENGTH = 1 << 16,
    NAMES_SHOWN = 8
};

#define refuse_array(array, format, ...)                                                                     \
    refuse((array)->host, "%s: array `%s` " format, (array)->path, (array)->name, ##__VA_ARGS__)

static inline uint64_t little_endian(const uint8_t *bytes, size_t count) {
    uint64_t value = 0;
    while (count-- > 0)
        value = value << 8 | bytes[count];
    return value;
}

static bool bad_header(const struct array *array, const char *field) {
    return refuse_array(array, "is corrupt: its header has no valid %s", field);
}

/* Finds where the value of a quoted key starts. Gives "" if the key is not there. */
static const char *find_value(const char *header, const char *key) {
    const char *cursor = strstr(header, key);
    if (!cursor || !cursor[strlen(key)])
        return "";
    cursor += strlen(key) + 1;
    return cursor + strspn(cursor, ": ");
}

static bool parse_type(struct array *array, const char *type) {
    if (*type == '[')
        return refuse_array(array, "has named fields; save a plain array of numbers");
    if ((*type != '\'' && *type != '"') || !type[1] || !strchr("<>|=", type[1]) || !type[2])
        return bad_header(array, "type");
    array->big_endian = type[1] == '>';
    array->kind = type[2];
    uint64_t size = 0;
    const char *end = scan_digits(type + 3, &size);
    const bool power_of_two = size == 1 || size == 2 || size == 4 || size == 8;
    const bool is_number = strchr("iub", array->kind) || (array->kind == 'f' && size > 1);
    const bool supported =
        array_is_text(array) ? size > 0 && size <= MAX_TEXT_LENGTH : is_number && power_of_two;
    if (array->kind == 'O')
        return refuse_array(array, "holds Python objects; convert it with astype(float) or astype(str), or "
                                   "with toarray() if it is a sparse matrix");
    if (!supported || *end != *type)
        return refuse_array(array, "has the type %s, which is not supported; convert it with astype(float)",
                            excerpt_of_bytes(type, (size_t)(end - type) + (*end == *type)).text);
    array->item_size = array->kind == 'U' ? 4 * size : size;
    return true;
}

/* A shape is (3, 4), (3,) or, from Python 2, (3L, 4L). */
static bool parse_shape(struct array *array, const char *cursor) {
    if (*cursor++ != '(')
        return bad_header(array, "shape");
    while (is_digit(*cursor)) {
        if (array->rank == SSPFW_MAX_RANK + 1)
            return refuse_array(array, "has more than %d dimensions", SSPFW_MAX_RANK + 1);
        const char *end = scan_digits(cursor, &array->shape[array->rank++]);
        if (end - cursor > DIGITS_IN_64_BITS)
            return bad_header(array, "shape");
        cursor = end + strspn(end, "L, ");
    }
    if (*cursor != ')')
        return bad_header(array, "shape");
    return array->rank > 0 || refuse_array(array, "is a single value, and must have one for each row");
}

static bool check_size(struct array *array) {
    bool overflow = false;
    array->items = 1;
    for (uint32_t axis = 1; axis < array->rank; axis++)
        overflow |= __builtin_mul_overflow(array->items, array->shape[axis], &array->items);
    uint64_t bytes = 0;
    overflow |= __builtin_mul_overflow(array->items, array->item_size, &bytes);
    overflow |= __builtin_mul_overflow(bytes, array->shape[0], &bytes);
    if (overflow || bytes != array->member.left)
        return refuse_array(array, "is corrupt: its shape does not match its %" PRIu64 " bytes",
                            array->member.left);
    return array->items > 0 || refuse_array(array, "has no columns");
}

static bool read_header(struct array *array) {
    uint8_t start[12] = {0};
    if (!zip_read(&array->member, start, 10))
        return false;
    if (memcmp(start, "\x93NUMPY", 6) != 0 || start[6] < 1 || start[6] > 3)
        return bad_header(array, "signature");
    if (start[6] > 1 && !zip_read(&array->member, start + 10, 2))
        return false;
    const size_t length = little_endian(start + 8, 4);
    if (length > MAX_HEADER_BYTES)
        return bad_header(array, "length");
    if (!buffer_reserve(&array->text, array->host, length + 1) ||
        !zip_read(&array->member, array->text.start, length))
        return false;
    char *header = array->text.start;
    header[length] = '\0';
    const char *order = find_value(header, "fortran_order");
    array->fortran = strncmp(order, "True", 4) == 0;
    if (!array->fortran && strncmp(order, "False", 5) != 0)
        return bad_header(array, "order");
    return parse_type(array, find_value(header, "descr")) &&
           parse_shape(array, find_value(header, "shape")) && check_size(array);
}

uint32_t array_find(const struct zip_archive *archive, const char *name) {
    uint32_t found = NO_WORD;
    const size_t length = strlen(name);
    for (uint32_t number = 0; number < archive->names.size; number++) {
        const char *member = vocabulary_word(&archive->names, number);
        if ((found == NO_WORD ? strncasecmp : strncmp)(member, name, length) == 0 &&
            strcmp(member + length, ".npy") == 0)
            found = number;
    }
    return found;
}

bool array_open(struct array *array, const struct zip_archive *archive, const char *name) {
    *array = (struct array){.host = archive->source.host, .path = archive->source.path, .name = name};
    const uint32_t found = array_find(archive, name);
    if (found != NO_WORD)
        return zip_open_member(&array->member, archive, found) && read_header(array);
    if (array_find(archive, "format") != NO_WORD && array_find(archive, "data") != NO_WORD)
        return refuse(array->host,
                      "%s: this is a sparse matrix from scipy.sparse.save_npz, which has no targets; write "
                      "it with sklearn.datasets.dump_svmlight_file(x, y, path) for the dataset `libsvm`, or "
                      "with numpy.savez(path, x=x.toarray(), y=y)",
                      array->path);
    struct name_list members = {0};
    for (uint32_t number = 0; number < archive->names.size; number++)
        name_list_add(&members, vocabulary_word(&archive->names, number), NAMES_SHOWN);
    return refuse(array->host,
                  "%s: there is no array `%s` in it, but %s; write it with numpy.savez(path, x=x, y=y)",
                  array->path, name, members.count ? members.text : "nothing");
}

/* In Fortran's order the first axis changes fastest. */
static void gather_row(struct array *array) {
    const char *whole = array->whole.start;
    for (uint64_t item = 0; item < array->items; item++) {
        uint64_t index = 0, rest = item;
        for (uint32_t axis = array->rank - 1; axis > 0; rest /= array->shape[axis--])
            index = index * array->shape[axis] + rest % array->shape[axis];
        memcpy((char *)array->row.start + item * array->item_size,
               whole + (index * array->shape[0] + array->rows_read) * array->item_size, array->item_size);
    }
}

bool array_next_row(struct array *array) {
    const size_t bytes = array->items * array->item_size, left = array->member.left;
    if (!buffer_reserve(&array->row, array->host, bytes))
        return false;
    if (array->fortran) {
        if (left && !(buffer_reserve(&array->whole, array->host, left) &&
                      zip_read(&array->member, array->whole.start, left)))
            return false;
        gather_row(array);
    }
    array->rows_read++;
    return array->fortran || zip_read(&array->member, array->row.start, bytes);
}

static uint64_t bits_at(const struct array *array, size_t offset, size_t size) {
    const uint8_t *bytes = (const uint8_t *)array->row.start + offset;
    const uint64_t bits = size == 1   ? *bytes
                          : size == 4 ? little_endian(bytes, 4)
                                      : little_endian(bytes, size);
    return array->big_endian ? __builtin_bswap64(bits) >> (64 - 8 * size) : bits;
}

static double from_half(uint64_t bits) {
    const int exponent = (int)(bits >> 10 & 31), fraction = (int)(bits & 1023);
    const double size = exponent == 31 ? (fraction ? NAN : INFINITY)
                        : exponent     ? ldexp(1024 + fraction, exponent - 25)
                                       : ldexp(fraction, -24);
    return bits >> 15 ? -size : size;
}

double array_number(const struct array *array, uint64_t item) {
    const size_t size = array->item_size, unused = 64 - 8 * size;
    const uint64_t bits = bits_at(array, item * size, size);
    if (array->kind == 'i')
        return (double)((int64_t)(bits << unused) >> unused);
    if (array->kind != 'f')
        return array->kind == 'b' ? bits != 0 : (double)bits;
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

const char *array_text(struct array *array) {
    if (!buffer_reserve(&array->text, array->host, array->item_size + 1))
        return NULL;
    char *text = array->text.start;
    size_t length = 0;
    bool valid = true;
    if (array->kind == 'S') {
        length = strnlen(array->row.start, array->item_size);
        valid = utf8_valid(memcpy(text, array->row.start, length), length);
    }
    for (size_t offset = 0; array->kind == 'U' && valid && offset < array->item_size; offset += 4) {
        const int32_t character = (int32_t)bits_at(array, offset, 4);
        valid = utf8proc_codepoint_valid(character);
        length += valid ? (size_t)utf8proc_encode_char(character, (uint8_t *)text + length) : 0;
    }
    text[length] = '\0';
    if (!valid)
        (void)refuse_array(array, "has text that is not Unicode in row %" PRIu64, array->rows_read - 1);
    return valid ? text : NULL;
}

void array_close(struct array *array) {
    archive_read_free(array->member.reader);
    array->member.reader = NULL;
    buffer_free(&array->row);
    buffer_free(&array->whole);
    buffer_free(&array->text);
}
