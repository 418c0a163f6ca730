/* Finding the columns of a known layout in a new file. */
#pragma once

#include "plugins/datasets/csv/encoder.h"
#include "plugins/datasets/csv/table.h"

bool add_column_names(struct name_set *names, const struct layout *layout);

/* Starts the encoder with each column at its position in the table. */
bool bind_table(struct encoder *encoder, struct layout *layout, const struct table *table,
                bool wants_targets);

/* Calls encoder_sample for the cells of a row that the model needs. */
void sample_row(struct encoder *encoder, const char *const *cells, uint32_t width, bool wants_targets);
