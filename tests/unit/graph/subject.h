/* A model under test, made as the program makes it, with its vectors and a batch. */
#pragma once

#include <jansson.h>

#include "core/model/elements.h"
#include "core/model/model.h"
#include "tests/unit/models/harness.h"
#include "tests/unit/unit.h"

/* The streams of `uniform_values`, as in tests/fixtures/graph/make.py. Tensor i has TENSORS + i. */
enum {
    INPUTS = 1,
    TARGETS,
    OUTPUT_GRADIENT,
    PROJECTIONS,
    TENSORS
};

struct subject_plan {
    const char *model;   /* the `model` section, as YAML */
    const char *kernels; /* NULL to leave the option alone */
    const char *freeze;  /* a list of patterns, as YAML; or NULL */
    sspfw_data data;
    uint64_t max_rows;
    bool evaluating; /* the instance is not for training */

    /* Optional, in place of the plugin's. It may cast g->setup to the subject. */
    sspfw_node *(*build)(const sspfw_host *host, sspfw_graph *g);
    const void *context; /* for `build` */
};

struct subject {
    struct model model; /* first, and its setup is first in it */
    struct subject_plan plan;
    struct plugin plugin;
    struct arena arena;
    struct error error;
    struct parameters values;
    float *gradient;
};

/* Only makes the model. See `error` for failure. */
struct subject *subject_try(struct subject_plan plan) __attribute__((returns_nonnull));

/* Also fills its batch and its output gradient, and allocates its vectors. It ends the test on failure. */
struct subject *subject_start(struct subject_plan plan) __attribute__((returns_nonnull));
void subject_stop(struct subject *subject);

/* From -1 to 1. */
float *uniform_values(struct subject *subject, uint64_t stream, uint64_t count);

/* Gives the tensor values from that stream, which are smaller the more there are in a line. */
void fill_tensor(struct subject *subject, const struct tensor *tensor, uint64_t stream);

/* The tensor's elements in a file's order: its gradient, or if it is a buffer, its values. */
float *tensor_result(struct subject *subject, const struct tensor *tensor);

/* A forward pass in training. Returns the graph's loss if it has one and `own_loss` is set, and otherwise the
 * dot product of the output with its gradient. */
double subject_forward(struct subject *subject, bool own_loss);

/* A backward pass, into a gradient that starts as NaN where the model must write it. */
void subject_backward(struct subject *subject);

#define EACH_TENSOR(tensor, subject)                                                                         \
    for (const struct tensor *(tensor) = (subject)->model.layout.tensors;                                    \
         (tensor) < (subject)->model.layout.tensors + (subject)->model.layout.tensor_count; (tensor)++)

/* The list in tests/fixtures/graph/cases.json, and the plan for one of its cases. */
json_t *load_cases(void);
struct subject_plan plan_for_case(struct arena *arena, const json_t *entry);

void test_graphs_match_pytorch(void);
void test_random_graphs(void);
void test_mistakes_are_explained(void);
void test_no_argument_crashes_a_call(void);
void test_the_multiplier_takes_any_steps(void);
