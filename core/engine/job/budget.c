/* Dividing the budget of steps among the workers. */
#include "core/engine/job/budget.h"

#include "core/base/minmax.h"
#include "core/data/sampler.h"

static uint64_t saturating_product(uint64_t limit, uint64_t factor) {
    uint64_t product = 0;
    return __builtin_mul_overflow(limit, factor, &product) ? NO_LIMIT : product;
}

uint64_t job_budget(const struct job *job, uint32_t worker) {
    const struct settings *settings = &job->settings;
    const struct role_spec *role = job_role(job, worker);
    if (job->budget.first_workers == 0)
        return role->plugin
                   ? settings->steps_per_worker
                   : min_u64(settings->steps_per_worker,
                             saturating_product(
                                 settings->epochs,
                                 batches_per_pass(settings, &job->partition.shares[worker - role->first])));
    const uint64_t total = min_u64(
        saturating_product(settings->steps_per_worker, job->budget.first_workers),
        role->plugin ? NO_LIMIT : saturating_product(settings->epochs, job->budget.first_epoch_steps));
    const uint64_t left = total - min_u64(total, job->budget.steps_before);
    return total == NO_LIMIT ? NO_LIMIT : left / settings->workers + (worker < left % settings->workers);
}

void job_count_steps(struct job *job) {
    uint64_t budgets = job->budget.steps_before;
    for (uint32_t worker = 0; worker < job->settings.workers; worker++)
        if (__builtin_add_overflow(budgets, job_budget(job, worker), &budgets))
            budgets = NO_LIMIT;
    job->budget.planned_steps = min_u64(budgets, job->settings.steps);
}
