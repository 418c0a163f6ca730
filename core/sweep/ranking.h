/* A sweep's combinations, summed up over their seeds and put in order. */
#ifndef CORE_SWEEP_RANKING_H
#define CORE_SWEEP_RANKING_H

#include "core/sweep/interval.h"
#include "core/sweep/outcome.h"

typedef struct {
    const combination *of;
    const outcome *outcomes; /* one for each seed */
    size_t reached;
    size_t ended[FATE_KINDS];
    interval figures[FIGURE_KINDS]; /* each over the seeds that have it */
    double score;                   /* the final metric that breaks ties; lower is better */
    bool is_best;                   /* of its family */
    bool has_median;                /* false if no seed finished */
    size_t median_run;              /* the run of the middle seed, which stands for all in plots */
} standing;

typedef struct {
    const sweep_plan *plan;
    const char *folder;
    const outcome *outcomes; /* by run */
    standing *standings;     /* best first; as many as the plan has combinations */
    figure final_loss;       /* the test loss, or the training loss if no run has one */
    figure final;            /* what the target is a value of, or else `final_loss` */
    const char *clock;       /* "time", "virtual time" ... */
} ranking;

/* More seeds at the target come first, then more seeds that ended soundly, then the shorter mean time to the
 * target, then the better final metric. */
ranking ranking_make(arena *memory, const sweep_plan *plan, const char *folder, const outcome *outcomes);

/* The folder of the run that stands for a combination. */
const char *ranking_median_folder(arena *memory, const ranking *results, const standing *entry);

#endif
