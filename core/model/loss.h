/* The losses that the host supplies, and what a model's outputs mean under each. */
#pragma once

#include <sspfw/model.h>

/* Why a loss does not fit this data and this many outputs, or NULL. */
const char *loss_problem(uint32_t loss, const sspfw_data *row_format, uint64_t outputs);

/* The positions of a batch that are not ignored; or its rows, if they have no positions. */
uint64_t counted_positions(const sspfw_data *row_format, const sspfw_batch *batch);

/* The mean over the batch of each loss times its row's weight, or 0 if every position is ignored. Writes
 * pass->output_gradient unless that is NULL. */
double loss_compute(uint32_t loss, const sspfw_data *row_format, const sspfw_pass *pass);

/* The class that the output for one row, or for one position, stands for. */
uint64_t predicted_class(const sspfw_data *row_format, const float *output, uint64_t outputs);

/* One probability for each class, from one row of logits. One logit stands for two classes. */
void class_probabilities(const sspfw_data *row_format, const float *output, uint64_t outputs,
                         double *probabilities);
