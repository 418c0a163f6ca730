/* Finding the columns of a known layout in a new file. */
#pragma once

#include "plugins/datasets/table/encoder.h"
#include "plugins/datasets/table/names.h"

bool add_column_names(struct name_set *names, const struct layout *layout);

/* Starts the encoder with each column at its position in the heading. The weight may be left out. */
bool bind_heading(struct encoder *encoder, struct layout *layout, const struct heading *heading,
                  bool wants_targets);

/* As bind_heading, and takes the decimal marks from the file's first rows. */
bool bind_file(struct encoder *encoder, struct layout *layout, struct table_file *file, bool wants_targets);
