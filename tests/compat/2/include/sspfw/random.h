/* Random numbers that repeat. A stream is one uint64_t (SplitMix64). Start one from a key that the host
 * gives (host->seed, or a field named `random`), so that no result depends on which thread ran first:
 *
 *     uint64_t stream = sspfw_random_key(pass->random, layer_index);
 *     float u = sspfw_random_uniform(&stream);
 */
#ifndef SSPFW_RANDOM_H
#define SSPFW_RANDOM_H

#include <math.h>
#include <stdint.h>

/* 64 random bits. */
static inline uint64_t sspfw_random_bits(uint64_t *stream) {
    uint64_t z = *stream += UINT64_C(0x9e3779b97f4a7c15);
    z = (z ^ (z >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    z = (z ^ (z >> 27)) * UINT64_C(0x94d049bb133111eb);
    return z ^ (z >> 31);
}

/* A new key, unrelated to `key` and to the keys of other purposes. */
static inline uint64_t sspfw_random_key(uint64_t key, uint64_t purpose) {
    uint64_t mixed = sspfw_random_bits(&key) ^ purpose;
    return sspfw_random_bits(&mixed);
}

/* Uniform in [0, 1). */
static inline float sspfw_random_uniform(uint64_t *stream) {
    return (float)(uint32_t)(sspfw_random_bits(stream) >> 40) / 16777216.0F;
}

/* Uniform in (0, 1), with 52 bits: safe to take the logarithm of. */
static inline double sspfw_random_open(uint64_t *stream) {
    return ((double)(int64_t)(sspfw_random_bits(stream) >> 12) + 0.5) / 4503599627370496.0;
}

/* Uniform in 0 .. limit - 1. */
static inline uint64_t sspfw_random_below(uint64_t *stream, uint64_t limit) {
    __extension__ typedef unsigned __int128 wide;
    return (uint64_t)(((wide)sspfw_random_bits(stream) * limit) >> 64);
}

/* Normal, with mean 0 and variance 1. */
static inline double sspfw_random_normal(uint64_t *stream) {
    const double radius = sqrt(-2 * log(sspfw_random_open(stream)));
    return radius * cos(6.283185307179586 * sspfw_random_open(stream));
}

#endif
