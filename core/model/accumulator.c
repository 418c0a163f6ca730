/* Dense and sparse running sums. */
#include "core/model/accumulator.h"

#include <math.h>
#include <string.h>

#include "core/model/vector.h"

enum {
    BLOCK_WEIGHTS = 16
};

/* For each of some consecutive weights: 1 + its position in a sparse sum's `values`, or 0 if it has none. */
struct position_block {
    uint64_t positions[BLOCK_WEIGHTS];
};

struct accumulator {
    sspfw_vector abi; /* first, so that it can be cast to the accumulator. An empty sum has a count of 0 */
    struct storage storage;
    uint64_t size; /* the number of weights */
    float *values;
    uint64_t *indices;

    /* A sparse sum has blocks only for the weights near its entries, so the rest take little memory. */
    struct position_block **block_of; /* by index / BLOCK_WEIGHTS: one of `blocks`, or NULL */
    struct position_block *blocks;
    uint64_t block_count;
};

double accumulator_bytes(double weights, double entries, double runs) {
    const double blocks = weights / BLOCK_WEIGHTS;
    return blocks * sizeof(struct position_block *) +
           fmin(blocks, runs + (entries - runs) / BLOCK_WEIGHTS) * sizeof(struct position_block) +
           fmin(weights, entries) * (sizeof(float) + sizeof(uint64_t));
}

sspfw_vector *accumulator_create(struct arena *arena, uint64_t count, bool sparse) {
    struct accumulator *accumulator = arena_alloc(arena, 1, sizeof *accumulator);
    accumulator->size = count;
    accumulator->abi.values = accumulator->values = arena_try_alloc(arena, count, sizeof(float));
    if (sparse) {
        const uint64_t blocks = count / BLOCK_WEIGHTS + 1;
        accumulator->abi.indices = accumulator->indices = arena_try_reserve(arena, count, sizeof(uint64_t));
        accumulator->block_of = arena_try_alloc(arena, blocks, sizeof(struct position_block *));
        accumulator->blocks = arena_try_reserve(arena, blocks, sizeof(struct position_block));
    }
    const bool ok = accumulator->values &&
                    (!sparse || (accumulator->indices && accumulator->block_of && accumulator->blocks));
    return ok ? &accumulator->abi : NULL;
}

/* A weight's value in a sparse sum. If it has none, it gets one of 0. */
static float *entry_of(struct accumulator *accumulator, uint64_t index) {
    struct position_block **block = &accumulator->block_of[index / BLOCK_WEIGHTS];
    if (!*block)
        *block = &accumulator->blocks[accumulator->block_count++];
    uint64_t *position = &(*block)->positions[index % BLOCK_WEIGHTS];
    if (*position == 0) {
        accumulator->indices[accumulator->abi.count] = index;
        accumulator->values[accumulator->abi.count] = 0;
        *position = ++accumulator->abi.count;
    }
    return &accumulator->values[*position - 1];
}

static void add_to_sparse(struct accumulator *accumulator, const sspfw_vector *vector, float factor) {
    for (uint64_t i = 0; i < vector->count; i++)
        *entry_of(accumulator, vector->indices ? vector->indices[i] : i) += factor * vector->values[i];
}

static void add_to_dense(struct accumulator *accumulator, const sspfw_vector *vector, float factor) {
    const bool empty = accumulator->abi.count == 0;
    accumulator->abi.count = accumulator->size;
    if (empty && !vector->indices && vector->count == accumulator->size) {
        floats_multiply(accumulator->values, vector->values, vector->count, factor);
        return;
    }
    if (empty)
        memset(accumulator->values, 0, accumulator->size * sizeof(float));
    if (!vector->indices)
        sspfw_add_scaled(accumulator->values, vector->values, factor, vector->count);
    for (uint64_t i = 0; vector->indices && i < vector->count; i++)
        accumulator->values[vector->indices[i]] += factor * vector->values[i];
}

void accumulator_add(sspfw_vector *total, const sspfw_vector *vector, float factor) {
    (total->indices ? add_to_sparse : add_to_dense)((struct accumulator *)total, vector, factor);
}

void accumulator_scale(sspfw_vector *total, float factor) {
    floats_scale(((struct accumulator *)total)->values, total->count, factor);
}

void accumulator_clear(sspfw_vector *total) {
    struct accumulator *accumulator = (struct accumulator *)total;
    if (total->indices) {
        for (uint64_t i = 0; i < total->count; i++)
            accumulator->block_of[total->indices[i] / BLOCK_WEIGHTS] = NULL;
        memset(accumulator->blocks, 0, accumulator->block_count * sizeof *accumulator->blocks);
        accumulator->block_count = 0;
    }
    total->count = 0;
}

static const uint32_t absent = 0x7fc0ab5e; /* a NaN that no computation gives */

static struct accumulator *owner_of(struct storage *storage) {
    return (struct accumulator *)(void *)((char *)storage - offsetof(struct accumulator, storage));
}

/* A read may start and end within a float. */
static bool read_floats(struct storage *storage, uint64_t offset, void *into, uint64_t size) {
    const struct accumulator *accumulator = owner_of(storage);
    if (!accumulator->indices && accumulator->abi.count > 0) {
        memcpy(into, (const char *)accumulator->values + offset, size);
        return true;
    }
    for (uint64_t done = 0, length = 0; done < size; done += length) {
        const uint64_t index = (offset + done) / sizeof(float), within = (offset + done) % sizeof(float);
        const struct position_block *block =
            accumulator->abi.count ? accumulator->block_of[index / BLOCK_WEIGHTS] : NULL;
        const uint64_t position = block ? block->positions[index % BLOCK_WEIGHTS] : 0;
        const uint32_t bits = position ? float_bits(accumulator->values[position - 1]) : absent;
        length = min_u64(size - done, sizeof(float) - within);
        if (length == sizeof bits)
            memcpy((char *)into + done, &bits, sizeof bits);
        else
            memcpy((char *)into + done, (const char *)&bits + within, length);
    }
    return true;
}

static bool write_floats(struct storage *storage, uint64_t offset, const void *from, uint64_t size) {
    struct accumulator *accumulator = owner_of(storage);
    const float *row = from;
    for (uint64_t i = 0, index = offset / sizeof(float); i < size / sizeof(float); i++, index++) {
        if (float_bits(row[i]) == absent)
            continue;
        if (accumulator->indices)
            *entry_of(accumulator, index) = row[i];
        else
            accumulator->values[accumulator->abi.count++] = row[i];
    }
    return true;
}

struct storage *accumulator_storage(sspfw_vector *total) {
    struct accumulator *accumulator = (struct accumulator *)total;
    accumulator->storage = (struct storage){.read = read_floats, .write = write_floats};
    return &accumulator->storage;
}
