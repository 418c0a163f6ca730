/* Numbers as spreadsheets write them, and the words for a missing value. */
#include "plugins/datasets/csv/cells.h"

#include "plugins/datasets/common/number.h"

#include <math.h>
#include <string.h>
#include <strings.h>

enum {
    LONGEST_DRESSED_NUMBER = 96
};

static const char *const usual_missing[] = {"NA",   "N/A",  "n/a",  "NaN", "nan", "NULL",
                                            "null", "#N/A", "<NA>", "\\N", "?",   NULL};
static const char *const usual_gaps[] = {"None", "nil", "n.a.",   "-nan",   "-",
                                         "--",   ".",   "\u2013", "\u2014", NULL};
static const char *const infinities[] = {"inf", "-inf", "+inf", "infinity", "-infinity", "+infinity", NULL};
static const char *const minus_signs[] = {"-", "\u2212", "\u2013", NULL};
static const char *const currencies[] = {"$", "\u20ac", "\u00a3", "\u00a5", "\u20b9", NULL};
static const char *const wide_blanks[] = {"\u00a0", "\u202f", "\u2009", "\u200b", "\u3000", "\ufeff", NULL};
static const char *const apostrophes[] = {"'", "\u2019", NULL};

static bool is_among(const char *text, const char *const *list, int (*compare)(const char *, const char *)) {
    for (; *list; list++)
        if ((text[0] | ' ') == (**list | ' ') && compare(text, *list) == 0)
            return true;
    return false;
}

/* The length of the one of `list` that `text` starts with, or 0. */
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

/* Moves past `length` bytes and the blanks after them. False if the length is 0. */
static bool take(const char **at, size_t length) {
    const bool taken = length > 0;
    for (; length > 0; length = blank_length(*at))
        *at += length;
    return taken;
}

static size_t count_digits(const char *text) {
    size_t count = 0;
    while (is_digit(text[count]))
        count++;
    return count;
}

/* Copies the digits before the decimal mark to *plain, without their separators: 1,234,567 or 12,34,567. */
static const char *copy_whole_part(const char *at, char mark, char **plain) {
    size_t group = count_digits(at);
    const bool may_group = group >= 1 && group <= 3 && *at != '0';
    for (bool first = true;; first = false) {
        *plain = mempcpy(*plain, at, group);
        at += group;
        const size_t separator =
            *at == (mark == '.' ? ',' : '.') ? 1 : blank_length(at) + prefix_length(at, apostrophes);
        if (!may_group || separator == 0 || !is_digit(at[separator]))
            return first || group == 3 ? at : NULL;
        if (!first && group != 3 && !(group == 2 && *at == ','))
            return NULL;
        at += separator;
        group = count_digits(at);
    }
}

/* Reads digits with separators, a decimal mark and an exponent. Returns their end, or NULL. */
static const char *scan_magnitude(const char *at, char mark, double *value) {
    char plain[LONGEST_DRESSED_NUMBER + 1], *end = plain;
    at = copy_whole_part(at, mark, &end);
    if (!at || (end == plain && *at != mark))
        return NULL;
    const size_t copied = (size_t)(end - plain);
    memcpy(end, at, strlen(at) + 1);
    if (*at == '.' || *at == ',')
        *end = *at == mark ? '.' : '\0';
    const char *after = number_scan(plain, value);
    return after ? at + (after - plain) - copied : NULL;
}

/* Also -$1,234.50, (12), 7,5 % and '007, where the apostrophe is a spreadsheet's mark for text. */
static bool read_dressed(const char *at, char mark, double *value) {
    take(&at, *at == '\'');
    const bool bracketed = take(&at, *at == '(');
    bool priced = take(&at, prefix_length(at, currencies));
    bool negative = take(&at, prefix_length(at, minus_signs));
    const bool has_sign = negative || take(&at, *at == '+');
    priced = priced || take(&at, prefix_length(at, currencies));
    at = scan_magnitude(at, mark, value);
    if (!at)
        return false;
    take(&at, blank_length(at));
    if (!priced && !take(&at, prefix_length(at, currencies)) && take(&at, *at == '%'))
        *value /= 100;
    if (bracketed && (has_sign || !take(&at, *at == ')')))
        return false;
    if (!bracketed && !has_sign)
        negative = take(&at, *at == '-');
    if (negative || bracketed)
        *value = -*value;
    return *at == '\0';
}

bool cell_is_missing(const char *text, const struct missing_words *missing) {
    if (*text == '\0')
        return true;
    return missing->custom ? vocabulary_find(&missing->words, text, strlen(text)) != NO_WORD
                           : is_among(text, usual_missing, strcmp);
}

static struct cell_reading read_other(const char *text, const struct missing_words *missing) {
    struct cell_reading cell = {.kind = CELL_WORD};
    if (strnlen(text, LONGEST_DRESSED_NUMBER) < LONGEST_DRESSED_NUMBER && strpbrk(text, "0123456789")) {
        const bool point = read_dressed(text, '.', &cell.with_point),
                   comma = read_dressed(text, ',', &cell.with_comma);
        if (point && comma)
            cell.kind = cell.with_point == cell.with_comma ? CELL_NUMBER : CELL_AMBIGUOUS;
        else if (point || comma)
            cell.kind = point ? CELL_POINT : CELL_COMMA;
    } else if (is_among(text, infinities, strcasecmp)) {
        cell = (struct cell_reading){CELL_NUMBER, INFINITY, INFINITY};
    } else if (!missing->custom &&
               (is_among(text, usual_gaps, strcasecmp) || is_among(text, usual_missing, strcasecmp))) {
        cell.kind = CELL_GAP;
    }
    return cell;
}

struct cell_reading cell_read(const char *text, const struct missing_words *missing) {
    double value = 0;
    if ((missing->custom || !is_digit(*text)) && cell_is_missing(text, missing))
        return (struct cell_reading){.kind = CELL_MISSING};
    if (!number_parse(text, &value))
        return read_other(text, missing);
    const char *point = strchr(text, '.');
    if (point && count_digits(point + 1) == 3 && fabs(value) >= 1 && point - text <= 4)
        return read_other(text, missing);
    return (struct cell_reading){point ? CELL_POINT : CELL_NUMBER, value, value};
}

const char *category_key(const char *text, size_t *length) {
    *length = strlen(text);
    if (*length == strlen("true") && strcasecmp(text, "true") == 0)
        return "true";
    if (*length == strlen("false") && strcasecmp(text, "false") == 0)
        return "false";
    const size_t sign = *text == '-', whole = sign + count_digits(text + sign);
    if (whole > sign && (strcmp(text + whole, ".0") == 0 || strcmp(text + whole, ",0") == 0))
        *length = whole;
    return text;
}
