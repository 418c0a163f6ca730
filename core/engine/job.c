/* From a config to a job: plugins opened, data loaded and dealt out, first weights made. */
#include "core/engine/job.h"

#include "core/engine/sampler.h"
#include "core/engine/weights.h"

static uint64_t smaller(uint64_t a, uint64_t b) {
    return a < b ? a : b;
}

uint64_t job_budget(const job *work, uint32_t worker) {
    const settings *set = &work->set;
    const uint64_t batches = batches_per_pass(set, &work->parts.shares[worker]);
    return smaller(set->steps_per_worker, set->epochs == NO_LIMIT ? NO_LIMIT : set->epochs * batches);
}

static bool open_plugins(job *work, failure *error) {
    const settings *set = &work->set;
    work->policy_section = setting(set, "policy");
    work->optimizer_section = setting(set, "optimizer");
    work->recipe =
        (model_recipe){.section = setting(set, "model"), .form = &work->data.form, .shared = &work->shared};
    work->recipe.source = loader_open(&work->plugins, SSPFW_KIND_MODEL, work->recipe.section->text, error);
    work->optimizer = loader_open(&work->plugins, SSPFW_KIND_OPTIMIZER, work->optimizer_section->text, error);
    work->policy = loader_open(&work->plugins, SSPFW_KIND_POLICY, work->policy_section->text, error);
    if (!work->recipe.source || !work->optimizer || !work->policy)
        return false;
    const sspfw_value *serialize = setting(set, "executor.serialize");
    work->worker_policy = serialize && serialize->integer
                              ? loader_open_copy(&work->plugins, work->policy, error)
                              : work->policy;
    return work->worker_policy != NULL;
}

static bool plan_steps(job *work, failure *error) {
    const settings *set = &work->set;
    uint64_t budgets = 0;
    for (uint32_t worker = 0; worker < set->workers; worker++) {
        work->epoch_steps += batches_per_pass(set, &work->parts.shares[worker]);
        if (__builtin_add_overflow(budgets, job_budget(work, worker), &budgets))
            budgets = NO_LIMIT;
    }
    work->planned_steps = smaller(budgets, set->steps);
    work->batch_rows = smaller(set->batch_size, work->parts.largest);
    work->added = delay_read(set);
    return schedule_read(&work->rates, set, work->planned_steps, error);
}

/* Memory is handed out before it is touched, so without this check the system would kill the run later. */
static bool check_memory(const job *work, failure *error) {
    const double copies = work->sparse ? 4 : 3 + 2.0 * work->set.workers;
    const double needed = copies * (double)work->plan->weights * sizeof(float);
    const double installed = (double)memory_installed();
    return needed <= installed ||
           refuse_at(
               error, work->recipe.section,
               "%u workers with %.3g weights need at least %.3g GB of memory, and this machine has %.3g GB",
               work->set.workers, (double)work->plan->weights, needed / 1e9, installed / 1e9);
}

static bool make_first_weights(job *work, failure *error) {
    if (!parameters_allocate(&work->first, &work->memory, work->plan, error))
        return false;
    const sspfw_value *init = setting(&work->set, "train.init");
    if (!init)
        return weights_draw(&work->probe, work->set.seed, &work->first, error);
    safetensors file;
    const bool loaded =
        safetensors_open(&file, init->text, error) && weights_load(work->plan, &file, &work->first, error);
    safetensors_close(&file);
    return loaded;
}

bool job_create(job *made, const sspfw_value *unchecked, const char *name, const environment *shared,
                failure *error) {
    if (!settings_read(&made->set, &made->memory, unchecked, &made->plugins, name, shared->cores, error))
        return false;
    made->shared = *shared;
    made->shared.seed = made->set.seed;
    made->plan = &made->probe.plan;
    if (!open_plugins(made, error) ||
        !dataset_create(&made->data, &made->plugins, setting(&made->set, "dataset"), &made->shared, error) ||
        !partition_make(&made->parts, &made->memory, &made->set, &made->data, error) ||
        !plan_steps(made, error) || !model_create(&made->probe, &made->recipe, 1, false, NULL, error))
        return false;
    const uint32_t flags = made->policy->as.policy.flags;
    made->overlap = flags & SSPFW_POLICY_OVERLAP;
    made->sparse = made->plan->has_sparse && flags & SSPFW_POLICY_SPARSE &&
                   !(flags & (SSPFW_POLICY_OVERLAP | SSPFW_POLICY_LOCAL_OPTIMIZER));
    return check_memory(made, error) && make_first_weights(made, error);
}

void job_destroy(job *work) {
    model_destroy(&work->probe);
    dataset_destroy(&work->data);
    loader_close(&work->plugins);
    arena_free(&work->memory);
}
