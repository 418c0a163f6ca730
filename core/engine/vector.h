/* Loops over flat vectors of floats, and sums of dense or sparse ones. */
#ifndef CORE_ENGINE_VECTOR_H
#define CORE_ENGINE_VECTOR_H

#include "core/base/arena.h"

#include <sspfw/policy.h>

/* Zeros, or NULL with an error. */
float *floats_allocate(struct arena *arena, uint64_t count, struct error *error);

bool floats_finite(const float *values, uint64_t count);

/* The Euclidean norm. It does not overflow. */
double floats_norm(const float *values, uint64_t count);

void floats_scale(float *values, uint64_t count, float factor);

/* to[i] = from[indices[i]], and the reverse. */
void floats_gather(float *restrict to, const float *restrict from, const uint64_t *indices, uint64_t count);
void floats_scatter(float *restrict to, const float *restrict from, const uint64_t *indices, uint64_t count);

/* An empty sum of vectors over `count` weights, or NULL. A sparse one costs only as much as is added to it.
 */
sspfw_vector *sum_create(struct arena *arena, uint64_t count, bool sparse);
void sum_add(sspfw_vector *total, const sspfw_vector *vector, float factor);
void sum_scale(sspfw_vector *total, float factor);
void sum_clear(sspfw_vector *total);

/* To and from a float for every weight, in which one particular NaN marks those that the sum lacks. */
void sum_export(const sspfw_vector *total, float *row);
void sum_import(sspfw_vector *total, const float *row);

#endif
