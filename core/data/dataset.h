/* A dataset plugin in use, and memory for its batches. */
#pragma once

#include "core/data/reading.h"
#include "core/loader/instance.h"

/* Zero-initialize it. Must not move once started. */
struct dataset {
    struct instance instance;
    sspfw_data row_format;
    sspfw_dataset_setup setup;
    sspfw_input input; /* the file to predict, or the schema of the first weights */
    sspfw_data initial_row_format;
};

/* Loads the training and test rows. `section` is the config's checked `dataset`. `reading` must
 * outlive the dataset. */
bool dataset_create(struct dataset *dataset, struct loader *loader, const sspfw_value *section,
                    const struct data_reading *reading, const struct environment *environment,
                    struct error *error);

/* Opens a file of new rows, for `predict` and `eval`. What `input` points to must outlive the dataset. */
bool dataset_open(struct dataset *dataset, struct loader *loader, const sspfw_value *section,
                  const sspfw_input *input, const struct environment *environment, struct error *error);

/* Fails if the batch breaks what its format promises of tokens, fields or weights. Models rely on that. */
bool dataset_check_batch(const struct dataset *dataset, const sspfw_batch *batch, struct error *error);

static inline bool dataset_read(const struct dataset *dataset, uint32_t split, const uint64_t *indices,
                                sspfw_batch *batch, struct error *error) {
    const sspfw_data *row_format = &dataset->row_format;
    const bool needs_check = row_format->vocabulary || row_format->weighted ||
                             row_format->categorical_fields || row_format->numeric_fields;
    const int32_t result =
        dataset->instance.plugin->as.dataset.read(dataset->instance.self, split, indices, batch);
    return instance_succeeded(&dataset->instance, result, error) &&
           (!needs_check || dataset_check_batch(dataset, batch, error));
}

/* After dataset_open: up to batch->rows more rows, and 0 at the end. */
bool dataset_next(struct dataset *dataset, sspfw_batch *batch, struct error *error);

/* The text of a row of the last batch from dataset_next, in the column input.keep[index]. */
static inline const char *dataset_kept_cell(const struct dataset *dataset, uint64_t row, uint32_t index) {
    const char *text = dataset->instance.plugin->as.dataset.kept_cell(dataset->instance.self, row, index);
    return text ? text : "";
}

/* Gives the schema if it is to be stored as SCHEMA_TENSOR and not in a header, and else NULL. */
const char *dataset_long_schema(const struct dataset *dataset);

/* A hash of every row as a model would see it; of evenly spaced rows, if they hold very many tokens. */
bool dataset_fingerprint(const struct dataset *dataset, const struct environment *environment, uint64_t *hash,
                         struct error *error);

void dataset_destroy(struct dataset *dataset);

/* Allocates a batch of `rows` rows. */
bool batch_allocate(sspfw_batch *batch, struct arena *arena, const sspfw_data *row_format, uint64_t rows,
                    struct error *error);

/* The inputs of one dense row: `features` floats, or as many tokens, which have the same size. */
static inline void *dense_row(const sspfw_batch *batch, const sspfw_data *row_format, uint64_t row) {
    const uint64_t first = row * row_format->features;
    return row_format->vocabulary ? (void *)(batch->tokens + first) : (void *)(batch->x + first);
}

static inline float row_weight(const sspfw_batch *batch, uint64_t row) {
    return batch->weights ? batch->weights[row] : 1;
}

/* Whether a target says that its position counts in no loss and no score. */
static inline bool is_ignored(const sspfw_data *row_format, float target) {
    return row_format->positions && target == SSPFW_IGNORE;
}

/* Whether a target is the number of a class. */
static inline bool is_class(const sspfw_data *row_format, float target) {
    return target >= 0 && target < (float)row_format->outputs;
}
