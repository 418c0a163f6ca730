/* Looking at the training rows before or after a run, for partitions and for advice. */
#pragma once

#include "core/data/dataset.h"
#include "core/data/row_set.h"

enum {
    SAMPLED_WORKERS = 32,
    SURVEY_ROWS = 4096 /* in a sample that is quick to read */
};

/* The class of each of the training rows in `rows`. NULL with an error. */
uint32_t *survey_classes(const struct dataset *dataset, const struct row_set *rows, struct arena *arena,
                         struct error *error);

/* Whether the `shares` of the workers differ greatly in their classes, judged from a sample. It reads only
 * the first SAMPLED_WORKERS. */
bool survey_classes_differ(const struct dataset *dataset, const struct row_set *shares, uint32_t workers);

/* The mean square of a regression's targets, as the model sees them, in up to `max_rows` training rows. */
double survey_mean_square_target(const struct dataset *dataset, uint64_t max_rows, struct arena *arena);

/* A sentence that names the feature with the largest values in a sample of the rows, with a space after it;
 * or "" if none is large. */
const char *survey_scale_advice(const struct dataset *dataset, struct arena *arena);
