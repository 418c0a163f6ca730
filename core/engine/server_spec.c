/* A job's servers: their plugins, their models' shapes, their first weights and their schedules. */
#include "core/engine/specs.h"

#include "core/base/hash.h"
#include "core/engine/weights.h"

#include <inttypes.h>
#include <string.h>

static bool open_plugins(struct job *work, struct server_spec *spec, struct error *error) {
    spec->policy_section = section_value(spec->section, "policy");
    spec->optimizer_section = section_value(spec->section, "optimizer");
    spec->recipe =
        (struct model_recipe){.section = section_value(spec->section, "model"), .shared = &work->shared};
    spec->recipe.source = loader_open(&work->plugins, SSPFW_KIND_MODEL, spec->recipe.section->text, error);
    spec->optimizer = loader_open(&work->plugins, SSPFW_KIND_OPTIMIZER, spec->optimizer_section->text, error);
    spec->policy = loader_open(&work->plugins, SSPFW_KIND_POLICY, spec->policy_section->text, error);
    if (!spec->recipe.source || !spec->optimizer || !spec->policy)
        return false;
    spec->overlap = spec->policy->as.policy.flags & SSPFW_POLICY_OVERLAP;
    const sspfw_value *serialize = setting(&work->set, "executor.serialize");
    spec->worker_policy = serialize && serialize->integer
                              ? loader_open_copy(&work->plugins, spec->policy, error)
                              : spec->policy;
    return spec->worker_policy != NULL;
}

bool servers_read(struct job *work, struct error *error) {
    const sspfw_value *servers = setting(&work->set, "servers");
    work->named = servers != NULL;
    work->main = work->servers =
        arena_alloc(&work->arena, servers ? servers->count : 1, sizeof(struct server_spec));
    work->server_count = servers ? (uint32_t)servers->count : 1;
    work->serving_ranks = work->set.shards;
    for (uint32_t index = 0; index < work->server_count; index++) {
        struct server_spec *spec = &work->servers[index];
        const sspfw_value *section = servers ? servers->items[index] : work->set.config;
        *spec = (struct server_spec){
            .work = work,
            .plan = &spec->probe.plan,
            .index = index,
            .rank = (uint32_t)section_number(section, "rank", NONE),
            .name = servers ? section->name : "model",
            .prefix = servers ? arena_printf(&work->arena, "servers.%s.", section->name) : "",
            .section = section,
            .init = section_value(section, servers ? "init" : "train.init")};
        if (strcasecmp(spec->name, "checkpoint") == 0)
            return refuse_at(error, section, "a server cannot be named `%s`: that file is the checkpoint's",
                             spec->name);
        if (spec->rank != NONE && spec->rank >= work->serving_ranks)
            work->serving_ranks = spec->rank + 1;
        if (!open_plugins(work, spec, error))
            return false;
    }
    return true;
}

/* `inputs` is a number, or a list that gives the shape. */
static bool read_inputs(sspfw_data *form, const sspfw_value *inputs, struct error *error) {
    const bool is_list = inputs->type == SSPFW_VALUE_LIST;
    const uint64_t rank = is_list ? inputs->count : 1;
    bool sound = rank >= 1 && rank <= SSPFW_MAX_RANK;
    *form = (sspfw_data){.task = SSPFW_REGRESSION, .features = 1, .outputs = form->outputs};
    for (uint64_t i = 0; sound && i < rank; i++) {
        const int64_t size = (is_list ? inputs->items[i] : inputs)->integer;
        sound = size >= 1 && !__builtin_mul_overflow(form->features, (uint64_t)size, &form->features);
        form->shape[i] = rank > 1 ? (uint64_t)size : 0;
    }
    form->rank = rank > 1 ? (uint32_t)rank : 0;
    return sound ||
           refuse_at(error, inputs, "`inputs` must be a size, or a shape of 1 to %d sizes", SSPFW_MAX_RANK);
}

static bool choose_form(const struct job *work, struct server_spec *spec, struct error *error) {
    const sspfw_value *section = spec->recipe.section;
    const sspfw_value *inputs = section_value(section, "inputs"),
                      *outputs = section_value(section, "outputs");
    const sspfw_data *rows = &work->data.form;
    if (!work->has_data && !(inputs && outputs))
        return refuse_at(error, section,
                         "there is no `dataset`, so model `%s` needs `inputs` and `outputs`%s", section->text,
                         config_find(section, "inputs") && config_find(section, "outputs")
                             ? ""
                             : ", and its option table lacks them");
    sspfw_data *form = &spec->form;
    *form = (sspfw_data){.task = SSPFW_REGRESSION, .features = rows->features, .rank = rows->rank};
    memcpy(form->shape, rows->shape, sizeof form->shape);
    form->outputs = !outputs ? rows->outputs : outputs->integer > 0 ? (uint64_t)outputs->integer : 0;
    if (inputs && !read_inputs(form, inputs, error))
        return false;
    spec->on_data = work->has_data && form->features == rows->features && form->outputs == rows->outputs;
    spec->recipe.form = spec->on_data ? rows : form;
    if (work->built_in && spec == work->main && !spec->on_data)
        return refuse_at(error, inputs && form->features != rows->features ? inputs : outputs,
                         "the dataset has %" PRIu64 " inputs and %" PRIu64
                         " outputs; leave out the model's `inputs` and `outputs`",
                         rows->features, rows->outputs);
    const char *fault = spec->on_data ? NULL : form_fault(form);
    return !fault || refuse_at(error, section, "`inputs` and `outputs` cannot be used: %s", fault);
}

static bool pushes_sparsely(const struct server_spec *spec) {
    const uint32_t flags = spec->policy->as.policy.flags;
    return spec->plan->has_sparse && !spec->opened && flags & SSPFW_POLICY_SPARSE &&
           !(flags & (SSPFW_POLICY_OVERLAP | SSPFW_POLICY_LOCAL_OPTIMIZER));
}

/* Memory is handed out before it is touched, so without this check the system would kill the run later. */
static bool check_memory(const struct job *work, const struct server_spec *spec, struct error *error) {
    const bool spread = work->shared.ranks > 0 || setting(&work->set, "executor")->integer == EXECUTOR_MPI;
    const double copies = pushes_sparsely(spec) || spread ? 4 : 3 + 2.0 * spec->users;
    const double needed = copies * (double)spec->plan->weights * sizeof(float);
    const double installed = (double)memory_installed();
    return needed <= installed ||
           refuse_at(
               error, spec->recipe.section,
               "%u workers with %.3g weights need at least %.3g GB of memory, and this machine has %.3g GB",
               spec->users, (double)spec->plan->weights, needed / 1e9, installed / 1e9);
}

/* Two servers with the same model must not start alike. The key comes from the name, not from the order. */
static uint64_t seed_of(const struct job *work, const struct server_spec *spec) {
    const bool plain = strcmp(spec->name, "model") == 0;
    return plain ? work->set.seed : hash_bytes(spec->name, strlen(spec->name), work->set.seed);
}

static bool make_first_weights(struct job *work, struct server_spec *spec, struct error *error) {
    if (!parameters_allocate(&spec->first, &work->arena, spec->plan, error))
        return false;
    if (!spec->init)
        return weights_draw(&spec->probe, seed_of(work, spec), &spec->first, error);
    struct safetensors file;
    const bool loaded = safetensors_open(&file, spec->init->text, error) &&
                        weights_load(spec->plan, &file, &spec->first, error);
    safetensors_close(&file);
    return loaded;
}

bool servers_shape(struct job *work, struct error *error) {
    for (struct server_spec *spec = work->servers; spec < work->servers + work->server_count; spec++)
        if (!choose_form(work, spec, error) ||
            !model_create(&spec->probe, &spec->recipe, 1, false, NULL, error) ||
            !check_memory(work, spec, error) || !make_first_weights(work, spec, error))
            return false;
    return true;
}

static bool check_transport(const struct job *work, const struct server_spec *spec, struct error *error) {
    const struct settings *set = &work->set;
    const uint32_t flags = spec->policy->as.policy.flags, shards = spec->rank == NONE ? set->shards : 1;
    const sspfw_value *compression = setting(set, "compression"), *given = setting(set, "executor.shards");
    if (set->compression != COMPRESSION_NONE && flags & SSPFW_POLICY_PUSHES_WEIGHTS)
        return refuse_at(error, compression, "policy `%s` pushes weights, which cannot be compressed",
                         spec->policy->name);
    if (set->compression == COMPRESSION_TOPK && (spec->sparse || spec->plan->weights > UINT32_MAX))
        return refuse_at(error, compression,
                         "`topk` needs dense pushes of at most 4,294,967,295 weights; try `bf16`");
    if (shards > 1 && flags & SSPFW_POLICY_WHOLE_VECTORS)
        return refuse_at(error, given, "policy `%s` needs whole vectors, so it runs on one shard only",
                         spec->policy->name);
    if (spec->rank != NONE && spec->rank > 0 && flags & SSPFW_POLICY_WHOLE_VECTORS)
        return refuse_at(error, section_value(spec->section, "rank"),
                         "policy `%s` needs whole vectors, so it runs on rank 0 only", spec->policy->name);
    return shards <= spec->plan->weights || refuse_at(error, given, "there are more shards than weights");
}

/* Of the workers that push to it. How they share `train.steps` with those that do not is anyone's guess. */
static uint64_t planned_steps(const struct job *work, const struct server_spec *spec) {
    if (spec->pushers == work->set.workers)
        return work->planned_steps;
    uint64_t total = 0;
    for (const struct role_spec *role = work->roles; role < work->roles + work->role_count; role++)
        for (uint32_t i = 0; role->first_seat[spec->index] != NONE && i < role->count; i++)
            if (__builtin_add_overflow(total, job_budget(work, role->first + i), &total))
                total = NO_LIMIT;
    return work->set.steps != NO_LIMIT && work->planned_steps == work->set.steps ? NO_LIMIT : total;
}

bool servers_settle(struct job *work, struct error *error) {
    for (struct server_spec *spec = work->servers; spec < work->servers + work->server_count; spec++) {
        spec->sparse = pushes_sparsely(spec);
        if (!schedule_read(&spec->rates, spec->section, planned_steps(work, spec), error) ||
            !check_transport(work, spec, error) || !check_memory(work, spec, error))
            return false;
    }
    return true;
}
