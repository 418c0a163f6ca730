/* `train.class_weights`: a factor for each class, which multiplies the weights of its training rows. */
#pragma once

#include "core/data/dataset.h"

/* Returns the factors that the key's value asks for. NULL with an error. */
const float *class_weights_read(const sspfw_value *value, const struct dataset *dataset, struct arena *arena,
                                struct error *error);

/* Writes batch->weights, or multiplies them if the dataset has written them. */
void class_weights_apply(const float *factors, const sspfw_data *row_format, sspfw_batch *batch);
