/* Scoring weights on rows of a dataset, on all cores. The result does not depend on how many there are. */
#ifndef CORE_ENGINE_EVALUATOR_H
#define CORE_ENGINE_EVALUATOR_H

#include "core/engine/partition.h"
#include "core/engine/scores.h"

enum {
    EVALUATION_ROWS = 64
};

/* Start it as {0}. */
typedef struct {
    const dataset *data;
    const environment *shared;
    arena memory;
    model *nets; /* one for each thread */
    failure *errors;
    uint32_t threads;
    tally *parts; /* one for each batch */
    ranking *rankings;
} evaluator;

/* For up to `rows` rows at a time, on up to `threads` threads. */
bool evaluator_create(evaluator *made, const dataset *data, const model_recipe *recipe, const layout *plan,
                      uint64_t rows, uint32_t threads, failure *error);

typedef struct {
    uint32_t split;
    share rows;
    const parameters *values;
    bool with_auc;
    bool (*cancelled)(const void *context); /* may be NULL; asked from any thread, between batches */
    const void *context;
} evaluation;

/* If it was cancelled, the result is scores_none(). */
bool evaluate(evaluator *judge, const evaluation *wanted, scores *result, failure *error);

void evaluator_destroy(evaluator *judge);

#endif
