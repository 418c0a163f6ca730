/* The outcome of one run of a sweep, read from its folder. */
#pragma once

#include "core/report/summary.h"
#include "core/sweep/plan.h"

enum statistic {
    STAT_TIME_TO_TARGET,
    STAT_STEPS_TO_TARGET,
    STAT_METRIC, /* the final value of the score or metric of a TARGET_METRIC */
    STAT_TRAIN_LOSS,
    STAT_TEST_LOSS,
    STAT_ACCURACY,
    STAT_NORM,
    STAT_SECONDS,
    STAT_STALENESS,
    STAT_WAITING,
    STAT_REJECTED,
    STAT_ROUNDS_TO_TARGET, /* from here on, the columns follow those of the scores */
    STAT_BYTES_TO_TARGET,
    STAT_ROUNDS,
    STAT_BYTES_SENT,
    STAT_BYTES_PUSHED,
    STAT_SPARSITY,
    STAT_KURTOSIS,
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

enum figure_kind {
    FIGURE_STATISTIC,
    FIGURE_SCORE, /* on the test rows, other than the loss and the accuracy */
    FIGURE_MEAN,  /* these two are of a metric of the workers or of a policy */
    FIGURE_LAST
};

/* A figure that only some runs have. */
struct named_figure {
    enum figure_kind kind;
    const char *name;
    double value;
};

struct outcome {
    enum outcome_kind kind;
    const char *status;
    const char *message; /* NULL if there is none */
    bool virtual_time;
    bool has_test_loss; /* the run had test rows, even if it diverged */
    bool has_value;     /* some evaluation had a value to compare with the target */
    bool reached;
    bool needs_check;     /* the run's files do not show that the target applies to it */
    bool target_is_score; /* the name of a TARGET_METRIC is not one of the workers' metrics */
    struct named_figure *named;
    size_t named_count;
    double stats[STAT_COUNT]; /* NaN where one does not apply, such as a final loss after diverging */
};

static inline bool outcome_is_finished(const struct outcome *outcome) {
    return outcome->kind <= OUTCOME_DIVERGED;
}

/* One column of a sweep's results. */
struct figure {
    enum figure_kind kind;
    enum statistic stat; /* STAT_METRIC unless it is a FIGURE_STATISTIC */
    const char *name;    /* NULL if it is one */
};

/* NaN if the run lacks it. */
double outcome_figure(const struct outcome *outcome, const struct figure *figure);

/* An outcome with no statistics. */
struct outcome outcome_without_files(enum outcome_kind kind, const char *message);

/* A run whose files are damaged counts as failed. */
struct outcome outcome_read(struct arena *arena, const struct sweep_plan *plan, const char *sweep_folder,
                            size_t run);
