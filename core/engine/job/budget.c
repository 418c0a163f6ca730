/* Dividing the budget of steps among the workers. */
#include "core/engine/job/budget.h"

#include "core/base/minmax.h"
#include "core/data/sampler.h"

static uint64_t saturating_product(uint64_t limit, uint64_t factor) {
    uint64_t product = 0;
    return __builtin_mul_overflow(limit, factor, &product) ? NO_LIMIT : product;
}

/* After a resume with other workers: this worker's even share of what is left of a `total` of all workers. */
static uint64_t share_of_rest(const struct job *job, uint64_t total, uint32_t worker) {
    const uint64_t left = total - min_u64(total, job->budget.steps_before);
    return total == NO_LIMIT ? NO_LIMIT
                             : left / job->settings.workers + (worker < left % job->settings.workers);
}

static uint64_t steps_for_epochs(const struct job *job, uint32_t worker) {
    const struct settings *settings = &job->settings;
    const struct partition *partition = &job->partition;
    const uint32_t index = worker - job->built_in_role->first;
    if (job->budget.first_workers > 0 && !partition->unseen)
        return share_of_rest(job, saturating_product(settings->epochs, job->budget.first_epoch_steps),
                             worker);
    if (settings->epochs == NO_LIMIT || settings->epochs < partition->first_epoch)
        return settings->epochs == NO_LIMIT ? NO_LIMIT : 0;
    const struct row_set rows = partition_rows(partition, index);
    return leftover_batches(settings, partition, index) +
           (settings->epochs - partition->first_epoch) * batches_per_pass(settings, &rows);
}

uint64_t job_budget(const struct job *job, uint32_t worker) {
    const uint64_t steps = job->settings.steps_per_worker, first_workers = job->budget.first_workers;
    return min_u64(first_workers == 0 ? steps
                                      : share_of_rest(job, saturating_product(steps, first_workers), worker),
                   job_role(job, worker)->plugin ? NO_LIMIT : steps_for_epochs(job, worker));
}

void job_count_steps(struct job *job) {
    uint64_t budgets = job->budget.steps_before;
    for (uint32_t worker = 0; worker < job->settings.workers; worker++)
        if (__builtin_add_overflow(budgets, job_budget(job, worker), &budgets))
            budgets = NO_LIMIT;
    job->budget.planned_steps = min_u64(budgets, job->settings.steps);
}
