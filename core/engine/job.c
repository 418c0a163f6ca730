/* From a config to a job: plugins opened, data loaded and dealt out, first weights made. */
#include "core/engine/job.h"

#include "core/engine/sampler.h"
#include "core/engine/weights.h"

static uint64_t smaller(uint64_t a, uint64_t b) {
    return a < b ? a : b;
}

static uint64_t times(uint64_t limit, uint64_t factor) {
    uint64_t product = 0;
    return __builtin_mul_overflow(limit, factor, &product) ? NO_LIMIT : product;
}

uint64_t job_budget(const job *work, uint32_t worker) {
    const settings *set = &work->set;
    if (work->first_workers == 0)
        return smaller(set->steps_per_worker,
                       times(set->epochs, batches_per_pass(set, &work->parts.shares[worker])));
    const uint64_t total = smaller(times(set->steps_per_worker, work->first_workers),
                                   times(set->epochs, work->first_epoch_steps));
    const uint64_t left = total - smaller(total, work->steps_before);
    return total == NO_LIMIT ? NO_LIMIT : left / set->workers + (worker < left % set->workers);
}

slice job_slice(const job *work, uint32_t shard, uint32_t shards) {
    const uint64_t first = work->plan->weights * shard / shards;
    return (slice){first, work->plan->weights * (shard + 1) / shards - first,
                   shard == 0 ? work->plan->buffers : 0};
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

void job_count_steps(job *work) {
    uint64_t budgets = work->steps_before;
    for (uint32_t worker = 0; worker < work->set.workers; worker++)
        if (__builtin_add_overflow(budgets, job_budget(work, worker), &budgets))
            budgets = NO_LIMIT;
    work->planned_steps = smaller(budgets, work->set.steps);
}

static bool plan_steps(job *work, failure *error) {
    const settings *set = &work->set;
    for (uint32_t worker = 0; worker < set->workers; worker++)
        work->epoch_steps += batches_per_pass(set, &work->parts.shares[worker]);
    job_count_steps(work);
    work->batch_rows = smaller(set->batch_size, work->parts.largest);
    work->added = delay_read(set);
    return schedule_read(&work->rates, set, work->planned_steps, error);
}

/* Memory is handed out before it is touched, so without this check the system would kill the run later. */
static bool check_memory(const job *work, failure *error) {
    const bool spread = work->shared.ranks > 0 || setting(&work->set, "executor")->integer == EXECUTOR_MPI;
    const double copies = work->sparse || spread ? 4 : 3 + 2.0 * work->set.workers;
    const double needed = copies * (double)work->plan->weights * sizeof(float);
    const double installed = (double)memory_installed();
    return needed <= installed ||
           refuse_at(
               error, work->recipe.section,
               "%u workers with %.3g weights need at least %.3g GB of memory, and this machine has %.3g GB",
               work->set.workers, (double)work->plan->weights, needed / 1e9, installed / 1e9);
}

static bool check_transport(const job *work, failure *error) {
    const settings *set = &work->set;
    const uint32_t flags = work->policy->as.policy.flags;
    const sspfw_value *compression = setting(set, "compression"), *shards = setting(set, "executor.shards");
    if (set->compression != COMPRESSION_NONE && flags & SSPFW_POLICY_PUSHES_WEIGHTS)
        return refuse_at(error, compression, "policy `%s` pushes weights, which cannot be compressed",
                         work->policy->name);
    if (set->compression == COMPRESSION_TOPK && (work->sparse || work->plan->weights > UINT32_MAX))
        return refuse_at(error, compression,
                         "`topk` needs dense pushes of at most 4,294,967,295 weights; try `bf16`");
    if (set->shards > 1 && flags & SSPFW_POLICY_WHOLE_VECTORS)
        return refuse_at(error, shards, "policy `%s` needs whole vectors, so it runs on one shard only",
                         work->policy->name);
    return set->shards <= work->plan->weights ||
           refuse_at(error, shards, "there are more shards than weights");
}

static uint32_t default_workers(const sspfw_value *unchecked, const environment *shared) {
    const sspfw_value *given = config_find(unchecked, "executor.shards");
    const double shards = given && given->number >= 1 ? given->number : 1;
    return shared->ranks == 0 ? shared->cores : shared->ranks > shards ? shared->ranks - (uint32_t)shards : 1;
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
    if (!settings_read(&made->set, &made->memory, unchecked, &made->plugins, name,
                       default_workers(unchecked, shared), error))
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
    return check_transport(made, error) && check_memory(made, error) && make_first_weights(made, error);
}

void job_destroy(job *work) {
    model_destroy(&work->probe);
    dataset_destroy(&work->data);
    loader_close(&work->plugins);
    arena_free(&work->memory);
}
