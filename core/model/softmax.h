/* The softmax over many logits, vectorized. Its results are the same on every instruction set. */
#pragma once

#include <stdint.h>

/* The cross-entropy of `logits` for the class `label`. Writes its gradient times `share`, unless `gradient`
 * is NULL. */
double softmax_loss(const float *logits, uint64_t count, uint64_t label, float share, float *gradient);

/* The index of the first of the highest logits. */
uint64_t softmax_likeliest(const float *logits, uint64_t count);
