/* What a target or early stopping goes by: one of the model's scores, or a metric that the workers report. */
#pragma once

#include "core/engine/job/job.h"
#include "core/model/score_list.h"
#include "core/settings/target.h"

struct criterion {
    const char *name;
    uint32_t score;  /* its index in the main model's score_list, or NONE */
    uint32_t metric; /* its index in job->metrics, or NONE */
    bool higher_is_better;
};

/* These check a name in the config against the job. Where a workers' metric has the name of a score, `metric`
 * means the workers'. `section` is the target's, for errors. */
bool criterion_of_target(struct criterion *criterion, const struct job *job, const struct target *target,
                         const sspfw_value *section, struct error *error);
bool criterion_of_early_stopping(struct criterion *criterion, const struct job *job, struct error *error);

static inline bool criterion_is_loss(const struct criterion *criterion) {
    return criterion->score == 0;
}
