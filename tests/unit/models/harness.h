/* A small host for one model plugin, loaded as the program loads it. */
#ifndef TESTS_UNIT_MODELS_HARNESS_H
#define TESTS_UNIT_MODELS_HARNESS_H

#include "core/loader/instance.h"

struct harness_tensor {
    sspfw_tensor declared;
    uint64_t offset, count;
};

struct model_harness {
    sspfw_model_setup setup; /* first, so that its callbacks can find the harness */
    sspfw_data data;
    struct arena arena;
    struct loader plugins;
    struct instance model;
    sspfw_model callbacks; /* the plugin's, or those that run its graph */
    void *self;
    const char *frozen;
    struct error error;
    struct harness_tensor tensors[64];
    uint64_t tensor_count, weight_count, buffer_count;
    float *weights;
    sspfw_batch batch;
    sspfw_pass pass;
};

struct harness_plan {
    const char *model; /* the `model` section, as YAML */
    uint64_t shape[3]; /* of a row: one size or three */
    uint64_t outputs, rows;
    const char *kernels; /* NULL to leave the option alone */
    bool sparse;         /* the test then fills in the batch's entries */
    bool evaluating;     /* the instance is not for training */
    const char *frozen;  /* a pattern of tensors, or NULL */
};

/* The values of `kernels` that this processor can run, and then NULL. */
const char *const *kernel_paths(void);

/* Makes the model, and the same random tensors, batch and output gradient each time. See `error` for failure.
 */
struct model_harness *harness_try(struct harness_plan plan);

/* The same, but it ends the test on failure. */
struct model_harness *harness_start(struct harness_plan plan) __attribute__((returns_nonnull));
void harness_stop(struct model_harness *harness);

void harness_forward(struct model_harness *harness);

/* Forward and backward, into a gradient that starts as NaN where the model must write it. */
void harness_train(struct model_harness *harness);

const struct harness_tensor *harness_find(const struct model_harness *harness, const char *name)
    __attribute__((returns_nonnull));

/* Returns the index in its vector of a tensor's element, which is numbered as in files. */
uint64_t harness_index(const struct harness_tensor *tensor, uint64_t element);

/* The vector that holds the tensor. */
float *harness_vector(const struct model_harness *harness, const struct harness_tensor *tensor);

/* True if no difference is above `tolerance` times the largest wanted value. Says so otherwise. */
bool all_close(const char *what, const float *found, const float *wanted, uint64_t count, double tolerance);

void test_models_match_pytorch(void);

#endif
