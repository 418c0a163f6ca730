/* How well a model does on some rows: totals that add up batch by batch, and the figures made from them. */
#pragma once

#include <jansson.h>

#include "core/model/auc.h"
#include "core/model/model.h"

/* Zero-initialize it. */
struct score_totals {
    uint64_t rows;
    uint64_t positions;     /* those not ignored; a plain row has one */
    double weight, correct; /* summed row weights: of all counted positions, and of those predicted right */
    double loss, squared_error, target_sum, target_squares;
    double metrics[MAX_MODEL_METRICS];
};

/* NaN where one does not apply. */
struct scores {
    uint64_t rows;
    double loss, accuracy, auc, rmse, r2, perplexity;
    double metrics[MAX_MODEL_METRICS]; /* the model's own, in the order of its layout */
};

struct scores scores_none(void);

/* Floats of output for one position, or for one row if it has no positions. */
uint64_t model_position_outputs(const struct model *model);

/* Whether the outputs stand for classes. */
bool model_classifies(const struct model *model);

/* Whether the outputs stand for the targets of a regression. */
bool model_regresses(const struct model *model);

/* Whether there are two classes and no positions, so that the AUC applies. */
bool model_has_auc(const struct model *model);

/* Whether the loss is the cross-entropy over positions, so that the perplexity applies. */
bool model_has_perplexity(const struct model *model);

/* Adds the model's present batch and output. Also writes each row's score, unless `scored_rows` is NULL. */
void score_totals_add_batch(struct score_totals *totals, const struct model *model, double loss,
                            struct scored_row *scored_rows);

void score_totals_merge(struct score_totals *totals, const struct score_totals *batch_totals);

/* `scored_rows` has totals->rows entries or is NULL. */
struct scores scores_from_totals(const struct score_totals *totals, const struct model *model,
                                 struct scored_row *scored_rows);

/* The figures that apply, as an object; null if there were no rows. */
json_t *scores_json(const struct scores *scores, const struct model *model);
