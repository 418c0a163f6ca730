/* UTF-8, and pieces of the user's text that are safe to put in a message. */
#ifndef DATASETS_COMMON_UTF8_H
#define DATASETS_COMMON_UTF8_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum {
    EXCERPT_BYTES = 48
};

/* Decodes the first character of `length` > 0 bytes. Returns how many it takes, or 0 if it is not valid. */
size_t utf8_decode(const char *text, size_t length, uint32_t *character);

/* Writes up to four bytes, and returns how many: 0 if there is no such character. */
size_t utf8_encode(uint32_t character, char *text);

bool utf8_valid(const char *text, size_t length);

struct excerpt {
    char text[EXCERPT_BYTES + sizeof "..." + 4];
};

/* The start of some text, with `?` for what cannot be shown. Pass its `.text` straight to a `%s`. */
struct excerpt excerpt_of_bytes(const char *text, size_t length);
struct excerpt excerpt_of(const char *text);

#endif
