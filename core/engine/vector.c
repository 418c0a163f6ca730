/* Vector loops, written so that the compiler vectorizes them with no change to their results. */
#include "core/engine/vector.h"

#include <math.h>
#include <string.h>

enum {
    LANES = 32
};

float *floats_allocate(struct arena *arena, uint64_t count, struct error *error) {
    float *values = arena_try_alloc_huge(arena, count, sizeof(float));
    if (!values)
        refuse(error, "out of memory for another copy of the weights, of %.3g GB", (double)count * 4e-9);
    return values;
}

SSPFW_VECTORIZED static uint32_t largest_magnitude(const float *values, uint64_t count) {
    uint32_t largest = 0;
    for (uint64_t i = 0; i < count; i++) {
        uint32_t bits = 0;
        memcpy(&bits, &values[i], sizeof bits);
        bits &= 0x7fffffff;
        largest = bits > largest ? bits : largest;
    }
    return largest;
}

bool floats_finite(const float *values, uint64_t count) {
    const uint32_t infinity = 0x7f800000; /* as integers, NaNs are above it */
    return largest_magnitude(values, count) < infinity;
}

SSPFW_VECTORIZED static double sum_of_squares(const float *values, uint64_t count) {
    double sums[LANES] = {0};
    uint64_t done = 0;
    for (; done + LANES <= count; done += LANES)
        for (uint64_t lane = 0; lane < LANES; lane++)
            sums[lane] += (double)values[done + lane] * (double)values[done + lane];
    double total = 0;
    for (; done < count; done++)
        total += (double)values[done] * (double)values[done];
    for (uint64_t lane = 0; lane < LANES; lane++)
        total += sums[lane];
    return total;
}

double floats_norm(const float *values, uint64_t count) {
    return sqrt(sum_of_squares(values, count));
}

SSPFW_VECTORIZED static void multiply(float *to, const float *from, uint64_t count, float factor) {
    for (uint64_t i = 0; i < count; i++)
        to[i] = factor * from[i];
}

void floats_scale(float *values, uint64_t count, float factor) {
    if (factor != 1)
        multiply(values, values, count, factor);
}

/* Asking for all first keeps more cache misses under way at once than the copy alone does. */
void floats_gather(float *restrict to, const float *restrict from, const uint64_t *indices, uint64_t count) {
    for (uint64_t i = 0; i < count; i++)
        __builtin_prefetch(&from[indices[i]]);
    for (uint64_t i = 0; i < count; i++)
        to[i] = from[indices[i]];
}

void floats_scatter(float *restrict to, const float *restrict from, const uint64_t *indices, uint64_t count) {
    for (uint64_t i = 0; i < count; i++)
        to[indices[i]] = from[i];
}

struct sum {
    sspfw_vector face; /* first, so that it stands for the whole; its count is 0 while it is empty */
    uint64_t size;
    float *values;
    uint64_t *indices;
    uint64_t *places; /* if sparse: for each weight, 1 + its place in `values`, or 0 */
};

sspfw_vector *sum_create(struct arena *arena, uint64_t count, bool sparse) {
    struct sum *made = arena_alloc(arena, 1, sizeof *made);
    made->size = count;
    made->face.values = made->values = arena_try_alloc(arena, count, sizeof(float));
    if (sparse) {
        made->face.indices = made->indices = arena_try_alloc(arena, count, sizeof(uint64_t));
        made->places = arena_try_alloc(arena, count, sizeof(uint64_t));
    }
    return made->values && (!sparse || (made->indices && made->places)) ? &made->face : NULL;
}

static void add_to_sparse(struct sum *total, const sspfw_vector *vector, float factor) {
    for (uint64_t i = 0; i < vector->count; i++) {
        const uint64_t index = vector->indices ? vector->indices[i] : i;
        if (total->places[index] == 0) {
            total->indices[total->face.count] = index;
            total->values[total->face.count] = 0;
            total->places[index] = ++total->face.count;
        }
        total->values[total->places[index] - 1] += factor * vector->values[i];
    }
}

static void add_to_dense(struct sum *total, const sspfw_vector *vector, float factor) {
    const bool empty = total->face.count == 0;
    total->face.count = total->size;
    if (empty && !vector->indices && vector->count == total->size) {
        multiply(total->values, vector->values, vector->count, factor);
        return;
    }
    if (empty)
        memset(total->values, 0, total->size * sizeof(float));
    if (!vector->indices)
        sspfw_add_scaled(total->values, vector->values, factor, vector->count);
    for (uint64_t i = 0; vector->indices && i < vector->count; i++)
        total->values[vector->indices[i]] += factor * vector->values[i];
}

void sum_add(sspfw_vector *total, const sspfw_vector *vector, float factor) {
    (total->indices ? add_to_sparse : add_to_dense)((struct sum *)total, vector, factor);
}

void sum_scale(sspfw_vector *total, float factor) {
    floats_scale(((struct sum *)total)->values, total->count, factor);
}

void sum_clear(sspfw_vector *total) {
    for (uint64_t i = 0; total->indices && i < total->count; i++)
        ((struct sum *)total)->places[total->indices[i]] = 0;
    total->count = 0;
}

static const uint32_t absent = 0x7fc0ab5e;

void sum_export(const sspfw_vector *total, float *row) {
    for (uint64_t i = 0; i < ((const struct sum *)total)->size; i++)
        memcpy(&row[i], &absent, sizeof absent);
    if (total->indices)
        floats_scatter(row, total->values, total->indices, total->count);
    else
        memcpy(row, total->values, total->count * sizeof(float));
}

void sum_import(sspfw_vector *total, const float *row) {
    struct sum *whole = (struct sum *)total;
    sum_clear(total);
    for (uint64_t i = 0; i < whole->size; i++) {
        uint32_t bits = 0;
        memcpy(&bits, &row[i], sizeof bits);
        if (bits == absent)
            continue;
        whole->values[total->count++] = row[i];
        if (whole->indices) {
            whole->indices[total->count - 1] = i;
            whole->places[i] = total->count;
        }
    }
}
