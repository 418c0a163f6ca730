/* A value that a score or a metric is to reach. `eval.target` and `sweep.target` are written alike. */
#pragma once

#include "core/config/config.h"

/* The rows of a target's option table that follow `accuracy` and `loss`. */
#define TARGET_OPTIONS                                                                                       \
    {"auc", SSPFW_NUMBER, .min = 0, .max = 1, .help = "this test AUC or more"},                              \
        {"rmse", SSPFW_NUMBER, .min = 0, .max = SSPFW_UNLIMITED, .help = "this test RMSE or less"},          \
        {"r2", SSPFW_NUMBER, .min = -SSPFW_UNLIMITED, .max = 1, .help = "this test R2 or more"},             \
        {"perplexity", SSPFW_NUMBER, .min = 1, .max = SSPFW_UNLIMITED,                                       \
         .help = "this test perplexity or less"},                                                            \
        {"metric", SSPFW_TEXT,                                                                               \
         .help = "a metric of the model or the workers, with `at_least` or `at_most`"},                      \
        {"at_least", SSPFW_NUMBER, .help = "the value that `metric` is to rise to"}, {                       \
        "at_most", SSPFW_NUMBER, .help = "the value that `metric` is to get down to"                         \
    }

/* For an error about a section that target_read does not accept. */
#define TARGET_FORMS                                                                                         \
    "`{SCORE: X}`, where SCORE is `accuracy`, `loss`, `auc`, `rmse`, `r2` or `perplexity`; "                 \
    "`{metric: NAME, at_least: X}`; or `{metric: NAME, at_most: X}`"

struct target {
    const char *name; /* NULL if there is no target */
    bool is_score;    /* it has its own key, so it cannot mean a workers' metric of the same name */
    bool rising;      /* `level` is a minimum to rise to, and not a maximum */
    double level;
};

/* Reads a checked section. False if it has none of TARGET_FORMS, or several. */
bool target_read(struct target *target, const sspfw_value *section);

static inline bool target_is_met(const struct target *target, double value) {
    return target->rising ? value >= target->level : value <= target->level;
}
