/* What a scalar without quotes means: YAML 1.2's core schema, with `_` allowed between digits. */
#include "core/config/node.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum {
    MAX_NUMBER_LENGTH = 400
};

/* Copies `text` without its digit separators. False if it has a character that no number has. */
static bool strip_separators(const char *text, char digits[MAX_NUMBER_LENGTH]) {
    const size_t length = strspn(text, "0123456789abcdefABCDEFxo+-._");
    if (text[length] || length >= MAX_NUMBER_LENGTH)
        return false;
    for (size_t i = 0; i <= length; i++)
        if (text[i] != '_' || i == 0 || !isdigit((unsigned char)text[i - 1]) ||
            !isdigit((unsigned char)text[i + 1]))
            *digits++ = text[i];
    return true;
}

static bool parse_integer(const char *digits, int64_t *result) {
    const int base = strncmp(digits, "0x", 2) == 0 ? 16 : strncmp(digits, "0o", 2) == 0 ? 8 : 10;
    const char *start = base == 8 && isdigit((unsigned char)digits[2]) ? digits + 2 : digits;
    char *end = NULL;
    errno = 0;
    *result = strtoll(start, &end, base);
    return end != start && !*end && errno == 0;
}

static bool parse_number(const char *digits, double *result) {
    char *end = NULL;
    *result = strtod(digits, &end);
    return end != digits && !*end && !strchr(digits, 'x') && isfinite(*result);
}

sspfw_value scalar_resolve(const char *text) {
    if (!*text || strcmp(text, "~") == 0 || strcasecmp(text, "null") == 0)
        return (sspfw_value){.type = SSPFW_VALUE_NULL};
    if (strcasecmp(text, "true") == 0 || strcasecmp(text, "false") == 0)
        return (sspfw_value){.type = SSPFW_VALUE_BOOL, .integer = strcasecmp(text, "true") == 0};
    char digits[MAX_NUMBER_LENGTH] = "";
    int64_t integer = 0;
    double number = 0;
    if (!strip_separators(text, digits))
        return (sspfw_value){.type = SSPFW_VALUE_TEXT};
    if (parse_integer(digits, &integer))
        return (sspfw_value){.type = SSPFW_VALUE_INT, .integer = integer, .number = (double)integer};
    if (parse_number(digits, &number))
        return (sspfw_value){.type = SSPFW_VALUE_NUMBER, .number = number};
    return (sspfw_value){.type = SSPFW_VALUE_TEXT};
}

int scalar_yes_no(const char *text) {
    if (strcasecmp(text, "yes") == 0 || strcasecmp(text, "on") == 0)
        return 1;
    return strcasecmp(text, "no") == 0 || strcasecmp(text, "off") == 0 ? 0 : -1;
}
