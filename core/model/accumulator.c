/* Dense and sparse running sums. */
#include "core/model/accumulator.h"

#include <string.h>

#include "core/model/vector.h"

struct accumulator {
    sspfw_vector abi; /* first, so that it can be cast to the accumulator. An empty sum has a count of 0 */
    struct storage storage;
    uint64_t size; /* the number of weights */
    float *values;
    uint64_t *indices;
    uint64_t *positions; /* if sparse: for each weight, 1 + its position in `values`, or 0 if it has none */
};

sspfw_vector *accumulator_create(struct arena *arena, uint64_t count, bool sparse) {
    struct accumulator *accumulator = arena_alloc(arena, 1, sizeof *accumulator);
    accumulator->size = count;
    accumulator->abi.values = accumulator->values = arena_try_alloc(arena, count, sizeof(float));
    if (sparse) {
        accumulator->abi.indices = accumulator->indices = arena_try_alloc(arena, count, sizeof(uint64_t));
        accumulator->positions = arena_try_alloc(arena, count, sizeof(uint64_t));
    }
    const bool ok = accumulator->values && (!sparse || (accumulator->indices && accumulator->positions));
    return ok ? &accumulator->abi : NULL;
}

static void add_to_sparse(struct accumulator *accumulator, const sspfw_vector *vector, float factor) {
    for (uint64_t i = 0; i < vector->count; i++) {
        const uint64_t index = vector->indices ? vector->indices[i] : i;
        if (accumulator->positions[index] == 0) {
            accumulator->indices[accumulator->abi.count] = index;
            accumulator->values[accumulator->abi.count] = 0;
            accumulator->positions[index] = ++accumulator->abi.count;
        }
        accumulator->values[accumulator->positions[index] - 1] += factor * vector->values[i];
    }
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
    for (uint64_t i = 0; total->indices && i < total->count; i++)
        ((struct accumulator *)total)->positions[total->indices[i]] = 0;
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
        const uint64_t within = (offset + done) % sizeof(float),
                       position = accumulator->abi.count
                                      ? accumulator->positions[(offset + done) / sizeof(float)]
                                      : 0;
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
        accumulator->values[accumulator->abi.count++] = row[i];
        if (accumulator->indices) {
            accumulator->indices[accumulator->abi.count - 1] = index;
            accumulator->positions[index] = accumulator->abi.count;
        }
    }
    return true;
}

struct storage *accumulator_storage(sspfw_vector *total) {
    struct accumulator *accumulator = (struct accumulator *)total;
    accumulator->storage = (struct storage){.read = read_floats, .write = write_floats};
    return &accumulator->storage;
}
