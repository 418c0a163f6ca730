/* A sweep's combinations, summed up over their seeds and put in order. */
#ifndef CORE_SWEEP_RANKING_H
#define CORE_SWEEP_RANKING_H

#include "core/sweep/interval.h"
#include "core/sweep/outcome.h"

struct aggregate {
    const struct combination *combination;
    const struct outcome *outcomes; /* one for each seed */
    size_t reached;
    size_t outcome_counts[OUTCOME_KINDS];
    struct interval stats[STAT_COUNT]; /* each over the seeds that have it */
    double score;                      /* the final metric that breaks ties; lower is better */
    bool is_best;                      /* of its family */
    bool has_median;                   /* false if no seed finished */
    size_t median_run;                 /* the run of the middle seed, which stands for all in plots */
};

struct ranking {
    const struct sweep_plan *plan;
    const char *folder;
    const struct outcome *outcomes; /* by run */
    struct aggregate *aggregates;   /* best first; as many as the plan has combinations */
    enum statistic final_loss;      /* the test loss, or the training loss if no run has one */
    enum statistic final_stat;      /* what the target is a value of, or else `final_loss` */
    const char *clock;              /* "time", "virtual time" ... */
};

/* More seeds at the target come first, then more seeds that ended soundly, then the shorter mean time to the
 * target, then the better final metric. */
struct ranking ranking_make(struct arena *arena, const struct sweep_plan *plan, const char *folder,
                            const struct outcome *outcomes);

/* The folder of the run that stands for a combination. */
const char *ranking_median_folder(struct arena *arena, const struct ranking *ranking,
                                  const struct aggregate *aggregate);

#endif
