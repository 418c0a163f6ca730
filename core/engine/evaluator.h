/* Scoring weights on rows of a dataset, on all cores. The result does not depend on how many there are. */
#ifndef CORE_ENGINE_EVALUATOR_H
#define CORE_ENGINE_EVALUATOR_H

#include "core/engine/partition.h"
#include "core/engine/scores.h"

enum {
    EVALUATION_ROWS = 64
};

/* Start it as {0}. */
struct evaluator {
    const struct dataset *data;
    const struct environment *shared;
    struct arena arena;
    struct model *nets; /* one for each thread */
    struct error *errors;
    uint32_t threads;
    struct tally *parts; /* one for each batch */
    struct ranking *rankings;
};

/* For up to `rows` rows at a time, on up to `threads` threads. */
bool evaluator_create(struct evaluator *made, const struct dataset *data, const struct model_recipe *recipe,
                      const struct layout *plan, uint64_t rows, uint32_t threads, struct error *error);

struct evaluation {
    uint32_t split;
    struct share rows;
    const struct parameters *values;
    bool with_auc;
    bool (*cancelled)(const void *context); /* may be NULL; asked from any thread, between batches */
    const void *context;
};

/* If it was cancelled, the result is scores_none(). */
bool evaluate(struct evaluator *judge, const struct evaluation *wanted, struct scores *result,
              struct error *error);

void evaluator_destroy(struct evaluator *judge);

#endif
