/* Numbers as spreadsheets write them, and the words for a missing value. */
#include "plugins/datasets/table/cells.h"

#include <math.h>
#include <string.h>
#include <strings.h>

enum {
    MAX_NUMBER_BYTES = 96
};

static const char *const default_missing[] = {"NA",   "N/A",  "n/a",  "NaN", "nan", "NULL",
                                              "null", "#N/A", "<NA>", "\\N", "?",   NULL};
static const char *const placeholders[] = {"None", "nil", "n.a.",   "-nan",   "-",
                                           "--",   ".",   "\u2013", "\u2014", NULL};
static const char *const infinities[] = {"inf", "-inf", "+inf", "infinity", "-infinity", "+infinity", NULL};
static const char *const minus_signs[] = {"-", "\u2212", "\u2013", NULL};
static const char *const currencies[] = {"$", "\u20ac", "\u00a3", "\u00a5", "\u20b9", NULL};
static const char *const wide_blanks[] = {"\u00a0", "\u202f", "\u2009", "\u200b", "\u3000", "\ufeff", NULL};
static const char *const apostrophes[] = {"'", "\u2019", NULL};

static bool in_list(const char *text, const char *const *list, int (*compare)(const char *, const char *)) {
    for (; *list; list++)
        if ((text[0] | ' ') == (**list | ' ') && compare(text, *list) == 0)
            return true;
    return false;
}

/* Gives the length of the string in `list` that `text` starts with, or 0. */
static size_t prefix_length(const char *text, const char *const *list) {
    for (; *list; list++)
        if (text[0] == **list && strncmp(text, *list, strlen(*list)) == 0)
            return strlen(*list);
    return 0;
}

size_t blank_length(const char *text) {
    if ((unsigned char)*text < 0x80)
        return *text == ' ' || *text == '\t' || *text == '\n';
    return prefix_length(text, wide_blanks);
}

/* Moves past `length` bytes and the blanks after them. Gives false if the length is 0. */
static bool consume(const char **cursor, size_t length) {
    const bool taken = length > 0;
    for (; length > 0; length = blank_length(*cursor))
        *cursor += length;
    return taken;
}

static size_t count_digits(const char *text) {
    size_t count = 0;
    while (is_digit(text[count]))
        count++;
    return count;
}

/* Copies the digits before the decimal mark to *plain, without their separators: 1,234,567 or 12,34,567. */
static const char *copy_whole_part(const char *cursor, char mark, char **plain) {
    size_t group = count_digits(cursor);
    const bool may_group = group >= 1 && group <= 3 && *cursor != '0';
    for (bool first = true;; first = false) {
        *plain = mempcpy(*plain, cursor, group);
        cursor += group;
        const size_t separator = *cursor == (mark == '.' ? ',' : '.')
                                     ? 1
                                     : blank_length(cursor) + prefix_length(cursor, apostrophes);
        if (!may_group || separator == 0 || !is_digit(cursor[separator]))
            return first || group == 3 ? cursor : NULL;
        if (!first && group != 3 && !(group == 2 && *cursor == ','))
            return NULL;
        cursor += separator;
        group = count_digits(cursor);
    }
}

/* Reads digits with separators, a decimal mark and an exponent. Returns their end, or NULL. */
static const char *scan_magnitude(const char *cursor, char mark, double *value) {
    char plain[MAX_NUMBER_BYTES + 1], *end = plain;
    cursor = copy_whole_part(cursor, mark, &end);
    if (!cursor || (end == plain && *cursor != mark))
        return NULL;
    const size_t copied = (size_t)(end - plain);
    memcpy(end, cursor, strlen(cursor) + 1);
    if (*cursor == '.' || *cursor == ',')
        *end = *cursor == mark ? '.' : '\0';
    const char *after = number_scan(plain, value);
    return after ? cursor + (after - plain) - copied : NULL;
}

/* Reads forms such as -$1,234.50, (12), 7,5 % and '007 (in a spreadsheet, the apostrophe marks text). */
static bool read_formatted(const char *cursor, char mark, double *value) {
    consume(&cursor, *cursor == '\'');
    const bool bracketed = consume(&cursor, *cursor == '(');
    bool has_currency = consume(&cursor, prefix_length(cursor, currencies));
    bool negative = consume(&cursor, prefix_length(cursor, minus_signs));
    const bool has_sign = negative || consume(&cursor, *cursor == '+');
    has_currency = has_currency || consume(&cursor, prefix_length(cursor, currencies));
    cursor = scan_magnitude(cursor, mark, value);
    if (!cursor)
        return false;
    consume(&cursor, blank_length(cursor));
    if (!has_currency && !consume(&cursor, prefix_length(cursor, currencies)) &&
        consume(&cursor, *cursor == '%'))
        *value /= 100;
    if (bracketed && (has_sign || !consume(&cursor, *cursor == ')')))
        return false;
    if (!bracketed && !has_sign)
        negative = consume(&cursor, *cursor == '-');
    if (negative || bracketed)
        *value = -*value;
    return *cursor == '\0';
}

bool cell_is_missing_word(const char *text, const struct missing_words *missing) {
    if (*text == '\0')
        return true;
    return missing->custom ? vocabulary_find(&missing->words, text, strlen(text)) != NO_WORD
                           : in_list(text, default_missing, strcmp);
}

/* Whether it has an ASCII letter that no number has, as most hexadecimal IDs do. */
static bool has_letter(const char *text) {
    for (; *text; text++)
        if ((*text | ' ') >= 'a' && (*text | ' ') <= 'z' && (*text | ' ') != 'e')
            return true;
    return false;
}

static struct cell_reading read_other(const char *text, const struct missing_words *missing) {
    struct cell_reading cell = {.kind = CELL_WORD};
    if (strnlen(text, MAX_NUMBER_BYTES) < MAX_NUMBER_BYTES && strpbrk(text, "0123456789")) {
        if (has_letter(text))
            return cell;
        const bool point = read_formatted(text, '.', &cell.with_point),
                   comma = read_formatted(text, ',', &cell.with_comma);
        if (point && comma)
            cell.kind = cell.with_point == cell.with_comma ? CELL_NUMBER : CELL_AMBIGUOUS;
        else if (point || comma)
            cell.kind = point ? CELL_POINT : CELL_COMMA;
    } else if (in_list(text, infinities, strcasecmp)) {
        cell = (struct cell_reading){CELL_NUMBER, INFINITY, INFINITY};
    } else if (!missing->custom &&
               (in_list(text, placeholders, strcasecmp) || in_list(text, default_missing, strcasecmp))) {
        cell.kind = CELL_PLACEHOLDER;
    }
    return cell;
}

struct cell_reading cell_read_any(const char *text, const struct missing_words *missing) {
    double value = 0;
    if (cell_is_missing(text, missing))
        return (struct cell_reading){.kind = CELL_MISSING};
    if (!number_parse(text, &value))
        return read_other(text, missing);
    const char *point = strchr(text, '.');
    if (point && count_digits(point + 1) == 3 && fabs(value) >= 1 && point - text <= 4)
        return read_other(text, missing);
    return (struct cell_reading){point ? CELL_POINT : CELL_NUMBER, value, value};
}

bool cell_has_spaced_numbers(const char *text, size_t blanks) {
    double value = 0;
    const char *end = number_scan(text, &value);
    if (!end || strspn(end, " ") < blanks)
        return false;
    end = number_scan(end + strspn(end, " "), &value);
    return end && (*end == ' ' || *end == '\0') &&
           cell_read(text, &(struct missing_words){0}).kind == CELL_WORD;
}

const char *category_key_of_any(const char *text, size_t *length) {
    static const char true_key[SHORT_WORD_BYTES] = "true", false_key[SHORT_WORD_BYTES] = "false";
    if (*length == strlen("true") && strcasecmp(text, "true") == 0)
        return true_key;
    if (*length == strlen("false") && strcasecmp(text, "false") == 0)
        return false_key;
    if (*length < strlen("0.0") || (text[*length - 2] != '.' && text[*length - 2] != ',') ||
        text[*length - 1] != '0')
        return text;
    const size_t sign = *text == '-', whole = sign + count_digits(text + sign);
    if (whole > sign && whole + strlen(".0") == *length)
        *length = whole;
    return text;
}
