/* How well a model does on some rows: totals that add up batch by batch, and the figures made from them. */
#pragma once

#include <jansson.h>

#include "core/model/model.h"

/* Zero-initialize it. */
struct score_totals {
    uint64_t rows, correct;
    double loss, squared_error, target_sum, target_squares;
};

/* One row of two-class data, for the AUC. */
struct scored_row {
    float score; /* higher for class 1 */
    float label;
};

/* NaN where one does not apply. */
struct scores {
    uint64_t rows;
    double loss, accuracy, auc, rmse, r2;
};

struct scores scores_none(void);

/* Whether the outputs stand for classes. */
bool model_classifies(const struct model *model);

/* Whether there are two classes, so that the AUC applies. */
bool model_has_auc(const struct model *model);

/* Adds the model's present batch and output. Also writes each row's score, unless `scored_rows` is NULL. */
void score_totals_add_batch(struct score_totals *totals, const struct model *model, double loss,
                            struct scored_row *scored_rows);

void score_totals_merge(struct score_totals *totals, const struct score_totals *batch_totals);

/* Sorts `scored_rows`, which has totals->rows entries or is NULL. */
struct scores scores_from_totals(const struct score_totals *totals, const struct model *model,
                                 struct scored_row *scored_rows);

/* The figures that apply, as an object; null if there were no rows. */
json_t *scores_json(const struct scores *scores, const sspfw_data *row_format);
