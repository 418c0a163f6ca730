/* A config's `sweep` section, checked and multiplied out into combinations. */
#ifndef CORE_SWEEP_PLAN_H
#define CORE_SWEEP_PLAN_H

#include "core/config/config.h"

enum {
    MAX_COMBINATIONS = 10000,
    MAX_SEEDS = 1000,
    MAX_RUNS = 100000
};

enum target_kind {
    TARGET_NONE,
    TARGET_ACCURACY,
    TARGET_LOSS,
    TARGET_METRIC
};

struct combination {
    const char *label;
    const char *case_label;    /* NULL if the sweep has no cases */
    const char **values;       /* one for each key of the grid */
    size_t group;              /* the same for combinations that differ only in `best_of` keys */
    const sspfw_value *config; /* unchecked */
    const char *folder;        /* under the sweep's runs/; whoever runs the plan chooses it */
};

struct sweep_plan {
    const sspfw_value *config; /* as the user wrote it */
    const char *name;          /* set by whoever runs the plan */
    const sspfw_value *grid;   /* a section of lists; NULL for none */
    size_t key_count;
    const char *best_of; /* those keys as a phrase; NULL for none */
    int64_t *seeds;
    size_t seed_count;
    enum target_kind target_kind;
    double target;
    const char *metric; /* the workers' metric that is the target; NULL for none */
    bool rising;        /* values from `target` up meet it, and otherwise those from it down */
    struct combination *combinations;
    size_t count;
};

/* The options of the `sweep` section. */
extern const sspfw_option sweep_options[];

bool plan_read(struct arena *arena, const sspfw_value *config, struct sweep_plan *plan, struct error *error);

/* Runs are numbered by combination, then by seed. */
static inline size_t plan_runs(const struct sweep_plan *plan) {
    return plan->count * plan->seed_count;
}

/* A run's folder, from the sweep's. */
const char *plan_run_folder(struct arena *arena, const struct sweep_plan *plan, size_t run);

/* Puts the combination's label after an error that was found in it. Returns false. */
bool add_combination_label(struct error *error, const struct combination *combination);

#endif
