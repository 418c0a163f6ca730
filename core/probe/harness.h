/* A harness: one instance of a model, with weights of its own and with redzones around all its arrays. */
#pragma once

#include "core/engine/job/job.h"
#include "core/model/elements.h"
#include "core/model/working_set.h"
#include "core/probe/checks.h"

/* Start it as {0}, and do not move it once created. Harnesses of one server start with the same weights. */
struct harness {
    const struct server_spec *spec;
    struct error *fault; /* where the functions below record what goes wrong */
    struct arena arena;
    struct redzone *redzones;
    struct model model;
    struct parameters values;
    float *gradient;
    float *elements; /* scratch space for the elements of any one tensor */
    uint64_t random; /* the value of pass->random */
    double loss;     /* the loss of the latest forward pass */
    struct index_collector collector;
    struct working_set working_set;
};

bool harness_create(struct harness *harness, const struct server_spec *spec, bool training,
                    struct error *fault);

/* Sets the weights to random values near the initial ones. None is zero, which would hide terms of the
 * gradient. With `enlarge`, a tensor of small values grows to a variance of 1 / fan-in, so that even the
 * gradient of a product of several tensors, as in attention, stands above rounding. */
void harness_perturb_weights(struct harness *harness, uint64_t key, bool enlarge);

/* Fills the batch with the dataset's rows or, if the model does not use the dataset, with random ones. */
bool harness_load_batch(struct harness *harness, uint64_t key, uint64_t rows);

/* These first put `filler` in all that the model has to write. The forward pass starts from the initial
 * buffers, and ends by computing the loss. The gradient of frozen tensors ends as zeros. */
bool harness_forward(struct harness *harness, bool training, float filler);
bool harness_backward(struct harness *harness, float filler);

/* For a sparse model, sets `working_set` to the weights that a push of this batch would cover. */
bool harness_find_working_set(struct harness *harness);

static inline uint64_t harness_output_count(const struct harness *harness) {
    return harness->model.batch.rows * harness->model.setup.outputs;
}

void harness_destroy(struct harness *harness);

/* Whether the float at `offset` in its vector is one of the tensor's elements, and not in a gap. */
bool tensor_contains(const struct tensor *tensor, uint64_t offset, uint64_t *index_in_file);

/* Names a float as weight files have it, such as `conv.weight[3, 0, 1, 2]`, or returns NULL if it is in a
 * gap. `vector` is SSPFW_TENSOR_BUFFER or 0. */
const char *element_name(struct arena *arena, const struct layout *layout, uint32_t vector, uint64_t offset);

/* Prints the line on gradients. It changes the weights and the batch. */
void probe_gradients(struct findings *findings, struct harness *harness);
