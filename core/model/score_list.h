/* The scores that apply to a model, by name: sspfw's own, and then the model's metrics. */
#pragma once

#include "core/model/scores.h"

enum {
    MAX_SCORES = 3 + MAX_MODEL_METRICS /* no model has more than three of sspfw's own */
};

struct score {
    const char *name;
    bool higher_is_better;
    double value;
};

struct score_list {
    struct score items[MAX_SCORES]; /* the loss is first */
    uint32_t count;
};

/* The names and their order depend on the model alone. With NULL `scores`, the values are NaN. */
struct score_list score_list(const struct model *model, const struct scores *scores);

/* NULL if the list has no such score. */
const struct score *score_find(const struct score_list *list, const char *name);

/* How a score is written for people: "AUC" for `auc`. */
const char *score_title(const char *name);

/* False for the loss and the accuracy, which have their own places in tables and reports. */
bool score_is_extra(const char *name);
