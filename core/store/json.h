/* How numbers and hashes are written in the JSON of stored files. */
#pragma once

#include <inttypes.h>
#include <jansson.h>
#include <math.h>
#include <stdbool.h>
#include <stdlib.h>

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
