/* From a config to a job, and the workers' budgets. */
#include "core/engine/sampler.h"
#include "core/engine/specs.h"

static uint64_t smaller(uint64_t a, uint64_t b) {
    return a < b ? a : b;
}

static uint64_t times(uint64_t limit, uint64_t factor) {
    uint64_t product = 0;
    return __builtin_mul_overflow(limit, factor, &product) ? NO_LIMIT : product;
}

const struct role_spec *job_role(const struct job *work, uint32_t worker) {
    const struct role_spec *role = work->roles;
    while (worker >= role->first + role->count)
        role++;
    return role;
}

uint64_t job_budget(const struct job *work, uint32_t worker) {
    const struct settings *set = &work->set;
    const struct role_spec *role = job_role(work, worker);
    if (work->first_workers == 0)
        return role->source
                   ? set->steps_per_worker
                   : smaller(set->steps_per_worker,
                             times(set->epochs,
                                   batches_per_pass(set, &work->parts.shares[worker - role->first])));
    const uint64_t total = smaller(times(set->steps_per_worker, work->first_workers),
                                   role->source ? NO_LIMIT : times(set->epochs, work->first_epoch_steps));
    const uint64_t left = total - smaller(total, work->steps_before);
    return total == NO_LIMIT ? NO_LIMIT : left / set->workers + (worker < left % set->workers);
}

void job_count_steps(struct job *work) {
    uint64_t budgets = work->steps_before;
    for (uint32_t worker = 0; worker < work->set.workers; worker++)
        if (__builtin_add_overflow(budgets, job_budget(work, worker), &budgets))
            budgets = NO_LIMIT;
    work->planned_steps = smaller(budgets, work->set.steps);
}

static bool load_data(struct job *work, struct error *error) {
    const struct settings *set = &work->set;
    const sspfw_value *section = setting(set, "dataset");
    work->has_data = section != NULL;
    work->batch_rows = set->batch_size;
    if (section && !dataset_create(&work->data, &work->plugins, section, &work->shared, error))
        return false;
    if (!work->built_in)
        return true;
    if (!partition_make(&work->parts, &work->arena, set, &work->data, error))
        return false;
    for (uint32_t worker = 0; worker < set->trainers; worker++)
        work->epoch_steps += batches_per_pass(set, &work->parts.shares[worker]);
    work->batch_rows = smaller(set->batch_size, work->parts.largest);
    return true;
}

static uint32_t default_workers(const sspfw_value *unchecked, const struct environment *shared) {
    const sspfw_value *shards = config_find(unchecked, "executor.shards");
    const sspfw_value *servers = config_find(unchecked, "servers");
    double serving = shards && shards->number >= 1 ? shards->number : 1;
    for (uint64_t i = 0; servers && i < servers->count; i++) {
        const double after = section_number(servers->items[i], "rank", 0) + 1;
        serving = after > serving ? after : serving;
    }
    return shared->ranks == 0        ? shared->cores
           : shared->ranks > serving ? shared->ranks - (uint32_t)serving
                                     : 1;
}

bool job_create(struct job *made, const sspfw_value *unchecked, const char *name,
                const struct environment *shared, struct error *error) {
    if (!settings_read(&made->set, &made->arena, unchecked, &made->plugins, name,
                       default_workers(unchecked, shared), error))
        return false;
    made->shared = *shared;
    made->shared.seed = made->set.seed;
    made->added = delay_read(&made->set);
    if (!servers_read(made, error) || !roles_read(made, error) || !load_data(made, error))
        return false;
    job_count_steps(made);
    return servers_shape(made, error) && roles_survey(made, error) && servers_settle(made, error);
}

void job_destroy(struct job *work) {
    for (uint32_t i = 0; i < work->server_count; i++)
        model_destroy(&work->servers[i].probe);
    dataset_destroy(&work->data);
    loader_close(&work->plugins);
    arena_free(&work->arena);
}
