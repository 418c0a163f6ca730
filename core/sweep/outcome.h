/* What came of one run of a sweep, read from its folder. */
#ifndef CORE_SWEEP_OUTCOME_H
#define CORE_SWEEP_OUTCOME_H

#include "core/sweep/plan.h"

enum figure {
    FIGURE_TIME_TO_TARGET,
    FIGURE_STEPS_TO_TARGET,
    FIGURE_METRIC, /* the last value of the one that is the target */
    FIGURE_TRAIN_LOSS,
    FIGURE_TEST_LOSS,
    FIGURE_ACCURACY,
    FIGURE_NORM,
    FIGURE_SECONDS,
    FIGURE_STALENESS,
    FIGURE_WAITING,
    FIGURE_REJECTED,
    FIGURE_KINDS
};

/* From best to worst. The first two are finished, and need not run again. */
enum fate {
    FATE_SOUND,
    FATE_DIVERGED,
    FATE_FAILED,
    FATE_UNFINISHED,
    FATE_KINDS
};

struct outcome {
    enum fate end;
    const char *status;
    const char *message; /* NULL if there is none */
    bool virtual_time;
    bool judged; /* some evaluation had a value to compare with the target */
    bool reached;
    bool lacks_metric;            /* its workers do not have the one that is the target */
    double figures[FIGURE_KINDS]; /* NaN where one does not apply, as final metrics after diverging */
};

static inline bool outcome_is_finished(const struct outcome *result) {
    return result->end <= FATE_DIVERGED;
}

/* A run with no figures. */
struct outcome outcome_without_files(enum fate end, const char *message);

/* Files that are damaged make it a failed run. */
struct outcome outcome_read(struct arena *arena, const struct sweep_plan *plan, const char *sweep_folder,
                            size_t run);

#endif
