/* A small host for one model plugin, loaded as the program loads it. */
#ifndef TESTS_UNIT_MODELS_TRIAL_H
#define TESTS_UNIT_MODELS_TRIAL_H

#include "core/loader/instance.h"

struct trial_tensor {
    sspfw_tensor declared;
    uint64_t offset, count;
};

struct trial {
    sspfw_model_setup setup; /* first, so that its callbacks find the trial */
    sspfw_data data;
    struct arena arena;
    struct loader plugins;
    struct instance model;
    struct error error;
    struct trial_tensor tensors[64];
    uint64_t tensor_count, weight_count, buffer_count;
    float *weights;
    sspfw_batch batch;
    sspfw_pass pass;
};

struct trial_plan {
    const char *model; /* the `model` section, as YAML */
    uint64_t shape[3]; /* of a row: one size or three */
    uint64_t outputs, rows;
    const char *kernels; /* NULL to leave the option alone */
    bool sparse;         /* the test then fills in the batch's entries */
    bool evaluating;     /* the instance is not for training */
};

/* The values of `kernels` that this processor can run, and then NULL. */
const char *const *kernel_paths(void);

/* Makes the model, and the same random tensors, batch and output gradient each time. See `error` for failure.
 */
struct trial *trial_try(struct trial_plan plan);

/* The same, but it ends the test on failure. */
struct trial *trial_start(struct trial_plan plan) __attribute__((returns_nonnull));
void trial_stop(struct trial *running);

void trial_forward(struct trial *running);

/* Forward and backward, into a gradient that starts as NaN where the model must write it. */
void trial_train(struct trial *running);

const struct trial_tensor *trial_find(const struct trial *running, const char *name)
    __attribute__((returns_nonnull));

/* The place in its vector of a tensor's element, counted as in files. */
uint64_t trial_place(const struct trial_tensor *tensor, uint64_t element);

/* The vector that holds the tensor. */
float *trial_vector(const struct trial *running, const struct trial_tensor *tensor);

/* True if no difference is above `tolerance` times the largest wanted value. Says so otherwise. */
bool all_close(const char *what, const float *found, const float *wanted, uint64_t count, double tolerance);

void test_models_match_pytorch(void);

#endif
