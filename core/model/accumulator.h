/* A running sum of dense or sparse vectors, which a policy gets from `new_sum`. */
#pragma once

#include <sspfw/policy.h>

#include "core/base/arena.h"
#include "core/base/storage.h"

/* An empty sum of vectors over `count` weights, or NULL. A sparse one takes time only for its entries. */
sspfw_vector *accumulator_create(struct arena *arena, uint64_t count, bool sparse);
void accumulator_add(sspfw_vector *total, const sspfw_vector *vector, float factor);
void accumulator_scale(sspfw_vector *total, float factor);
void accumulator_clear(sspfw_vector *total);

/* The memory of a sparse sum over that many weights, whose entries form that many runs of consecutive
 * indices. */
double accumulator_bytes(double weights, double entries, double runs);

/* The sum as a float for every weight, in which one particular NaN marks those that it lacks. It is written
 * only when empty, and in order. */
struct storage *accumulator_storage(sspfw_vector *total);
