/* Fingerprints that notice accidental change. They are no defence against a forger. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <xxhash.h>

/* To hash several buffers, pass each one's result as the seed of the next. */
static inline uint64_t hash_bytes(const void *bytes, size_t size, uint64_t seed) {
    return XXH3_64bits_withSeed(bytes, size, seed);
}
