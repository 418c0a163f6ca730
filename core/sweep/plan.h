/* A config's `sweep` section, checked and expanded into combinations. */
#pragma once

#include "core/config/config.h"
#include "core/settings/target.h"

enum {
    MAX_COMBINATIONS = 10000,
    MAX_SEEDS = 1000,
    MAX_RUNS = 100000
};

enum target_kind {
    TARGET_NONE,
    TARGET_ACCURACY,
    TARGET_LOSS,
    TARGET_METRIC /* any other score, or a metric of the model or the workers */
};

struct combination {
    const char *label;
    const char *case_label;    /* NULL if the sweep has no cases */
    const char **values;       /* the combination's value of each key of the grid, as text */
    bool is_baseline;          /* `sweep.baseline` names it, or its case */
    size_t group;              /* combinations that differ only in `best_of` keys share a group */
    const sspfw_value *config; /* the whole config, not yet checked */
    const char *folder;        /* a name under the sweep's runs/; plan_read leaves it NULL */
};

struct sweep_plan {
    const sspfw_value *config; /* the whole config, as the user wrote it */
    const char *name;          /* plan_read leaves it NULL */
    const sspfw_value *grid;   /* a section of lists; NULL for none */
    size_t key_count;
    const char *best_of;  /* the `best_of` keys, joined by "and"; NULL for none */
    const bool *tuned;    /* by key of the grid: whether `best_of` has it */
    const char *baseline; /* NULL for none */
    int64_t *seeds;
    size_t seed_count;
    enum target_kind target_kind;
    struct target target;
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

/* A run's folder, relative to the sweep's. */
const char *plan_run_folder(struct arena *arena, const struct sweep_plan *plan, size_t run);

/* For plan_read: fills in the combinations. `cases` may be NULL. */
bool plan_expand(struct arena *arena, struct sweep_plan *plan, const sspfw_value *cases, struct error *error);

/* Whether a dotted key is inside a section, as `policy.staleness` is inside `policy`. */
bool key_is_under(const char *key, const char *section);

/* Appends the combination's label to an error that was found in it. Returns false. */
bool add_combination_label(struct error *error, const struct combination *combination);
