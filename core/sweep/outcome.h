/* The outcome of one run of a sweep, read from its folder. */
#pragma once

#include "core/sweep/plan.h"

enum statistic {
    STAT_TIME_TO_TARGET,
    STAT_STEPS_TO_TARGET,
    STAT_METRIC, /* the last value of the workers' metric that is the target */
    STAT_TRAIN_LOSS,
    STAT_TEST_LOSS,
    STAT_ACCURACY,
    STAT_NORM,
    STAT_SECONDS,
    STAT_STALENESS,
    STAT_WAITING,
    STAT_REJECTED,
    STAT_COUNT
};

/* Outcomes are ordered from best to worst. The first two count as finished, and need not run again. */
enum outcome_kind {
    OUTCOME_OK,
    OUTCOME_DIVERGED,
    OUTCOME_FAILED,
    OUTCOME_UNFINISHED,
    OUTCOME_KINDS
};

struct outcome {
    enum outcome_kind kind;
    const char *status;
    const char *message; /* NULL if there is none */
    bool virtual_time;
    bool has_value; /* some evaluation had a value to compare with the target */
    bool reached;
    bool lacks_metric;        /* the run's workers do not report the metric that is the target */
    double stats[STAT_COUNT]; /* NaN where one does not apply, such as a final loss after diverging */
};

static inline bool outcome_is_finished(const struct outcome *outcome) {
    return outcome->kind <= OUTCOME_DIVERGED;
}

/* An outcome with no statistics. */
struct outcome outcome_without_files(enum outcome_kind kind, const char *message);

/* A run whose files are damaged counts as failed. */
struct outcome outcome_read(struct arena *arena, const struct sweep_plan *plan, const char *sweep_folder,
                            size_t run);
