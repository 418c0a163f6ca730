/* A dataset plugin in use, and memory for its batches. */
#ifndef CORE_ENGINE_DATASET_H
#define CORE_ENGINE_DATASET_H

#include "core/loader/instance.h"

/* Start it as {0}. Must not move once started. */
struct dataset {
    struct instance plugin;
    sspfw_data form;
    sspfw_dataset_setup setup;
    sspfw_input input;
};

/* Loads the training and test rows. `section` is the config's checked `dataset`. */
bool dataset_create(struct dataset *data, struct loader *plugins, const sspfw_value *section,
                    const struct environment *shared, struct error *error);

/* Opens a file of new rows in place of that. What `input` points to must outlive the dataset. */
bool dataset_open(struct dataset *data, struct loader *plugins, const sspfw_value *section,
                  const sspfw_input *input, const struct environment *shared, struct error *error);

static inline bool dataset_read(const struct dataset *data, uint32_t split, const uint64_t *indices,
                                sspfw_batch *batch, struct error *error) {
    const int32_t result = data->plugin.source->as.dataset.read(data->plugin.self, split, indices, batch);
    return instance_succeeded(&data->plugin, result, error);
}

/* After dataset_open: up to batch->rows more rows, and 0 at the end. */
bool dataset_next(struct dataset *data, sspfw_batch *batch, struct error *error);

/* A hash of every row as a model would see it. */
bool dataset_fingerprint(const struct dataset *data, const struct environment *shared, uint64_t *hash,
                         struct error *error);

void dataset_destroy(struct dataset *data);

/* What is wrong with a description of rows, or NULL. */
const char *form_fault(const sspfw_data *form);

/* Floats of target in one row. */
static inline uint64_t target_width(const sspfw_data *form) {
    return form->task == SSPFW_CLASSIFICATION ? 1 : form->outputs;
}

static inline double target_scale(const sspfw_data *form) {
    return form->task == SSPFW_REGRESSION && form->target_scale != 0 ? form->target_scale : 1;
}

/* Room for `rows` rows. */
bool batch_allocate(sspfw_batch *batch, struct arena *arena, const sspfw_data *form, uint64_t rows,
                    struct error *error);

/* Whether a target is the number of a class. */
static inline bool is_class(const sspfw_data *form, float target) {
    return target >= 0 && target < (float)form->outputs;
}

#endif
