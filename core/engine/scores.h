/* How well a model does on some rows: totals that add up batch by batch, and the figures made from them. */
#ifndef CORE_ENGINE_SCORES_H
#define CORE_ENGINE_SCORES_H

#include "core/engine/model.h"

#include <jansson.h>

/* Start it as {0}. */
struct tally {
    uint64_t rows, right;
    double loss, squared_error, target_sum, target_squares;
};

/* One row of two-class data. */
struct ranking {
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
bool model_classifies(const struct model *net);

/* Whether rankings, and so the AUC, apply. */
bool model_ranks(const struct model *net);

/* Adds the model's present batch and output. Writes a ranking for each row, unless `rankings` is NULL. */
void tally_batch(struct tally *total, const struct model *net, double loss, struct ranking *rankings);

void tally_add(struct tally *total, const struct tally *part);

/* Sorts `rankings`, which has total->rows entries or is NULL. */
struct scores tally_scores(const struct tally *total, const struct model *net, struct ranking *rankings);

/* The figures that apply, as an object; null if there were no rows. */
json_t *scores_json(const struct scores *figures, const sspfw_data *form);

/* A number, or null if it is not finite. */
json_t *json_figure(double number);

#endif
