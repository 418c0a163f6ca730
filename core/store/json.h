/* How numbers and hashes are written in the JSON of stored files. */
#pragma once

#include <inttypes.h>
#include <jansson.h>
#include <math.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

/* A string for people to read. Each byte that is not UTF-8, as a path may have, becomes U+FFFD. */
static inline json_t *json_readable(const char *text) {
    char *repaired = malloc(3 * strlen(text) + 1), *end = repaired;
    if (!repaired)
        return NULL;
    while (*text) {
        int32_t code = 0;
        const utf8proc_ssize_t length = utf8proc_iterate((const uint8_t *)text, -1, &code);
        end += utf8proc_encode_char(length > 0 ? code : 0xfffd, (uint8_t *)end);
        text += length > 0 ? length : 1;
    }
    json_t *string = json_stringn(repaired, (size_t)(end - repaired));
    free(repaired);
    return string;
}

/* A number, or null if it is not finite. */
static inline json_t *json_figure(double number) {
    return isfinite(number) ? json_real(number) : json_null();
}

/* A hash is stored as sixteen hexadecimal digits. */
static inline json_t *json_hash(uint64_t hash) {
    return json_sprintf("%016" PRIx64, hash);
}

/* Returns 0 if `stored` is not a string. */
static inline uint64_t json_hash_value(const json_t *stored) {
    return json_is_string(stored) ? strtoull(json_string_value(stored), NULL, 16) : 0;
}

static inline bool json_hash_is(const json_t *stored, uint64_t hash) {
    return json_is_string(stored) && json_hash_value(stored) == hash;
}

static inline bool json_same_member(const json_t *a, const json_t *b, const char *key) {
    return json_equal(json_object_get(a, key), json_object_get(b, key));
}
