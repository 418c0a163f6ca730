/* A running sum of dense or sparse vectors, which a policy gets from `new_sum`. */
#pragma once

#include <sspfw/policy.h>

#include "core/base/arena.h"

/* An empty sum of vectors over `count` weights, or NULL. A sparse one takes time only for its entries. */
sspfw_vector *accumulator_create(struct arena *arena, uint64_t count, bool sparse);
void accumulator_add(sspfw_vector *total, const sspfw_vector *vector, float factor);
void accumulator_scale(sspfw_vector *total, float factor);
void accumulator_clear(sspfw_vector *total);

/* To and from a float for every weight, in which one particular NaN marks those that the sum lacks. */
void accumulator_export(const sspfw_vector *total, float *row);
void accumulator_import(sspfw_vector *total, const float *row);
