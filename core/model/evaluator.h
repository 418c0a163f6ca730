/* Scoring weights on rows of a dataset, on all cores. The result does not depend on how many there are. */
#pragma once

#include "core/data/dataset.h"
#include "core/data/row_set.h"
#include "core/model/elements.h"
#include "core/model/scores.h"

enum {
    EVALUATION_ROWS = 64 /* the most in a batch */
};

/* The rows in a batch of evaluation or prediction: fewer if they are long sequences, to bound the memory. */
uint64_t evaluation_rows(const sspfw_data *row_format);

/* Zero-initialize it, and set the first two members before evaluator_create. */
struct evaluator {
    bool beside_training; /* this process has training threads too */
    bool pulls_rows;      /* the model is sparse, and each batch's weights are fetched */
    const struct dataset *dataset;
    struct arena arena;
    uint64_t batch_rows;
    uint32_t threads;
    struct model *models;              /* one for each thread */
    struct row_puller *pullers;        /* with `pulls_rows`, one for each thread */
    struct error *errors;              /* one for each thread */
    struct score_totals *batch_totals; /* one for each batch */
    struct scored_row *scored_rows;    /* NULL unless the model has an AUC */
};

/* For up to `rows` rows at a time, on up to `threads` threads. */
bool evaluator_create(struct evaluator *evaluator, const struct dataset *dataset,
                      const struct model_spec *model_spec, const struct layout *layout, uint64_t rows,
                      uint32_t threads, struct error *error);

struct evaluation_request {
    uint32_t split;
    struct row_set rows;
    const struct values_reader *reader;
    bool with_auc;
    bool (*cancelled)(const void *context); /* may be NULL; called from any thread, between batches */
    const void *context;
};

/* The result is scores_none() if the evaluation is cancelled or the reader fails. */
bool evaluate(struct evaluator *evaluator, const struct evaluation_request *request, struct scores *result,
              struct error *error);

void evaluator_destroy(struct evaluator *evaluator);
