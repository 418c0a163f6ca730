/* Fingerprints that notice accidental change. They are no defence against a forger. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <xxhash.h>

#include "core/base/arena.h"

/* To hash several buffers, pass each one's result as the seed of the next. */
static inline uint64_t hash_bytes(const void *bytes, size_t size, uint64_t seed) {
    return XXH3_64bits_withSeed(bytes, size, seed);
}

/* With XXH3_64bits_update between them, these give hash_bytes of all the pieces together, with a seed of 0.
 */
static inline XXH3_state_t *hash_start(void) {
    XXH3_state_t *state = XXH3_createState();
    if (!state)
        memory_exhausted();
    XXH3_64bits_reset(state);
    return state;
}

static inline uint64_t hash_finish(XXH3_state_t *state) {
    const uint64_t hash = XXH3_64bits_digest(state);
    XXH3_freeState(state);
    return hash;
}
