/* Decoding and encoding single characters. */
#include "plugins/datasets/common/utf8.h"

#include <string.h>

static size_t encoded_length(uint32_t character) {
    if (character > 0x10ffff || (character >= 0xd800 && character <= 0xdfff))
        return 0;
    return character < 0x80 ? 1 : character < 0x800 ? 2 : character < 0x10000 ? 3 : 4;
}

size_t utf8_decode(const char *text, size_t length, uint32_t *character) {
    const uint8_t *bytes = (const uint8_t *)text;
    *character = bytes[0];
    if (bytes[0] < 0x80)
        return 1;
    const size_t count = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8 || count > length)
        return 0;
    *character &= 0x7fU >> count;
    for (size_t i = 1; i < count; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        *character = *character << 6 | (bytes[i] & 0x3fU);
    }
    return encoded_length(*character) == count ? count : 0;
}

size_t utf8_encode(uint32_t character, char *text) {
    const size_t count = encoded_length(character);
    for (size_t i = count; i > 1; i--, character >>= 6)
        text[i - 1] = (char)(0x80 | (character & 0x3f));
    text[0] = (char)(count > 1 ? (0xff00U >> count | character) : character);
    return count;
}

bool utf8_valid(const char *text, size_t length) {
    uint8_t all_bits = 0;
    for (size_t i = 0; i < length; i++)
        all_bits |= (uint8_t)text[i];
    for (size_t cursor = 0; all_bits >= 0x80 && cursor < length;) {
        uint32_t character = 0;
        const size_t count = utf8_decode(text + cursor, length - cursor, &character);
        if (count == 0)
            return false;
        cursor += count;
    }
    return true;
}

struct excerpt excerpt_of_bytes(const char *text, size_t length) {
    struct excerpt excerpt = {{0}};
    size_t cursor = 0;
    while (cursor < length && cursor < EXCERPT_BYTES) {
        uint32_t character = 0;
        const size_t count = utf8_decode(text + cursor, length - cursor, &character);
        if (count == 0 || character < ' ') {
            excerpt.text[cursor++] = '?';
            continue;
        }
        memcpy(excerpt.text + cursor, text + cursor, count);
        cursor += count;
    }
    if (cursor < length)
        memcpy(excerpt.text + cursor, "...", sizeof "...");
    return excerpt;
}

struct excerpt excerpt_of(const char *text) {
    return excerpt_of_bytes(text, strnlen(text, 2 * (size_t)EXCERPT_BYTES));
}
