/* A sweep's combinations, aggregated over their seeds and ranked. */
#pragma once

#include "core/sweep/outcome.h"
#include "core/sweep/statistics.h"

/* One combination's results over all its seeds. */
struct aggregate {
    const struct combination *combination;
    const struct outcome *outcomes; /* one for each seed */
    size_t reached;                 /* how many seeds reached the target */
    size_t outcome_counts[OUTCOME_KINDS];
    struct interval stats[STAT_COUNT]; /* each is taken over the seeds that have it */
    const struct aggregate *baseline;  /* what it is compared with; NULL without `sweep.baseline` */
    double score;      /* the mean of `final_stat`, negated if need be so that lower is better */
    bool is_best;      /* no combination of its group ranks higher */
    bool has_median;   /* false if no seed finished */
    size_t median_run; /* the run of the median seed, whose timeline stands for the combination */
};

struct ranking {
    const struct sweep_plan *plan;
    const char *folder;
    const struct outcome *outcomes; /* one for each run */
    struct aggregate *aggregates;   /* best first; as many as the plan has combinations */
    enum statistic final_loss;      /* the test loss, or the training loss if no run has one */
    enum statistic final_stat;      /* the statistic that the target applies to, or else `final_loss` */
    struct figure *figures;         /* in the order of their columns */
    uint64_t figure_count, figure_capacity;
    bool target_is_score; /* the name of a TARGET_METRIC is a score, and not a workers' metric */
    const char *clock;    /* the runs' kind of time, from clock_name */
};

/* Whether the target is on a metric that workers report, and not on a loss or a score. */
static inline bool target_is_on_workers(const struct ranking *ranking) {
    return ranking->plan->target_kind == TARGET_METRIC && !ranking->target_is_score;
}

/* Ranks by the most seeds at the target, then by the most that neither diverged nor failed, then by the
 * shortest mean time to the target, and then by the best score. */
struct ranking ranking_make(struct arena *arena, const struct sweep_plan *plan, const char *folder,
                            const struct outcome *outcomes);

/* A figure over the seeds that have it. */
struct interval ranking_mean(const struct ranking *ranking, const struct aggregate *aggregate,
                             const struct figure *figure);

/* A figure less the baseline's for the same seed, over the seeds for which both have it. */
struct interval ranking_difference(const struct ranking *ranking, const struct aggregate *aggregate,
                                   const struct figure *figure);

/* The folder of a combination's median run. */
const char *ranking_median_folder(struct arena *arena, const struct ranking *ranking,
                                  const struct aggregate *aggregate);
