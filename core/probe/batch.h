/* Batches whose arrays are fenced, and hashes of their rows. */
#pragma once

#include "core/data/dataset.h"

/* As batch_allocate. */
bool batch_fence(sspfw_batch *batch, struct arena *arena, struct redzone **fences, const sspfw_data *form,
                 uint64_t rows, struct error *error);

uint64_t row_hash(const sspfw_batch *batch, const sspfw_data *form, uint64_t row);
uint64_t batch_hash(const sspfw_batch *batch, const sspfw_data *form);
