/* A job's servers: their plugins, their models' shapes, their initial weights and their schedules. */
#include <inttypes.h>
#include <string.h>

#include "core/base/hash.h"
#include "core/data/row_format.h"
#include "core/engine/job/budget.h"
#include "core/engine/job/placement.h"
#include "core/engine/setup/stages.h"
#include "core/model/vector.h"
#include "core/model/weights.h"
#include "core/store/weights_file.h"

static bool open_plugins(struct job *job, struct server_spec *spec, struct error *error) {
    spec->policy_section = section_value(spec->section, "policy");
    spec->optimizer_section = section_value(spec->section, "optimizer");
    spec->model_spec = (struct model_spec){.section = section_value(spec->section, "model"),
                                           .environment = &job->environment,
                                           .freeze = section_value(spec->tuning, "freeze")};
    spec->model_spec.plugin =
        loader_open(&job->loader, SSPFW_KIND_MODEL, spec->model_spec.section->text, error);
    spec->optimizer = loader_open(&job->loader, SSPFW_KIND_OPTIMIZER, spec->optimizer_section->text, error);
    spec->policy = loader_open(&job->loader, SSPFW_KIND_POLICY, spec->policy_section->text, error);
    if (!spec->model_spec.plugin || !spec->optimizer || !spec->policy)
        return false;
    spec->overlap = spec->policy->as.policy.flags & SSPFW_POLICY_OVERLAP;
    const sspfw_value *serialize = setting(&job->settings, "executor.serialize");
    spec->worker_policy =
        serialize && serialize->integer ? loader_open_copy(&job->loader, spec->policy, error) : spec->policy;
    return spec->worker_policy != NULL;
}

bool servers_read(struct job *job, struct error *error) {
    const sspfw_value *servers = setting(&job->settings, "servers");
    job->has_named_servers = servers != NULL;
    job->main_server = job->servers =
        arena_alloc(&job->arena, servers ? servers->count : 1, sizeof(struct server_spec));
    job->server_count = servers ? (uint32_t)servers->count : 1;
    job->serving_ranks = job->settings.shards;
    for (uint32_t index = 0; index < job->server_count; index++) {
        struct server_spec *spec = &job->servers[index];
        const sspfw_value *section = servers ? servers->items[index] : job->settings.config;
        *spec = (struct server_spec){
            .job = job,
            .layout = &spec->model.layout,
            .index = index,
            .rank = (uint32_t)section_number(section, "rank", NONE),
            .name = servers ? section->name : "model",
            .prefix = servers ? arena_printf(&job->arena, "servers.%s.", section->name) : "",
            .section = section,
            .tuning = servers ? section : section_value(section, "train"),
            .init = section_value(section, servers ? "init" : "train.init")};
        if (strcasecmp(spec->name, "checkpoint") == 0)
            return refuse_at(error, section, "a server cannot be named `%s`: that file is the checkpoint's",
                             spec->name);
        if (spec->rank != NONE && spec->rank >= job->serving_ranks)
            job->serving_ranks = spec->rank + 1;
        if (!open_plugins(job, spec, error))
            return false;
    }
    return true;
}

/* `inputs` is a number, or a list that gives the shape. */
static bool read_inputs(sspfw_data *row_format, const sspfw_value *inputs, struct error *error) {
    const bool is_list = inputs->type == SSPFW_VALUE_LIST;
    const uint64_t rank = is_list ? inputs->count : 1;
    bool ok = rank >= 1 && rank <= SSPFW_MAX_RANK;
    *row_format = (sspfw_data){.task = SSPFW_REGRESSION, .features = 1, .outputs = row_format->outputs};
    for (uint64_t i = 0; ok && i < rank; i++) {
        const int64_t size = (is_list ? inputs->items[i] : inputs)->integer;
        ok =
            size >= 1 && !__builtin_mul_overflow(row_format->features, (uint64_t)size, &row_format->features);
        row_format->shape[i] = rank > 1 ? (uint64_t)size : 0;
    }
    row_format->rank = rank > 1 ? (uint32_t)rank : 0;
    return ok ||
           refuse_at(error, inputs, "`inputs` must be a size, or a shape of 1 to %d sizes", SSPFW_MAX_RANK);
}

static bool choose_row_format(const struct job *job, struct server_spec *spec, struct error *error) {
    const sspfw_value *section = spec->model_spec.section;
    const sspfw_value *inputs = section_value(section, "inputs"),
                      *outputs = section_value(section, "outputs");
    const sspfw_data *rows = &job->dataset.row_format;
    if (!job->has_dataset && !(inputs && outputs))
        return refuse_at(error, section,
                         "there is no `dataset`, so model `%s` needs `inputs` and `outputs`%s", section->text,
                         config_find(section, "inputs") && config_find(section, "outputs")
                             ? ""
                             : ", and its option table lacks them");
    sspfw_data *row_format = &spec->own_row_format;
    *row_format = (sspfw_data){.task = SSPFW_REGRESSION, .features = rows->features, .rank = rows->rank};
    memcpy(row_format->shape, rows->shape, sizeof row_format->shape);
    row_format->outputs = !outputs ? rows->outputs : outputs->integer > 0 ? (uint64_t)outputs->integer : 0;
    if (inputs && !read_inputs(row_format, inputs, error))
        return false;
    spec->uses_dataset =
        job->has_dataset && row_format->features == rows->features && row_format->outputs == rows->outputs;
    spec->model_spec.row_format = spec->uses_dataset ? rows : row_format;
    if (job->built_in_role && spec == job->main_server && !spec->uses_dataset)
        return refuse_at(error, inputs && row_format->features != rows->features ? inputs : outputs,
                         "the dataset has %" PRIu64 " inputs and %" PRIu64
                         " outputs; leave out the model's `inputs` and `outputs`",
                         rows->features, rows->outputs);
    const char *fault = spec->uses_dataset ? NULL : row_format_problem(row_format);
    return !fault || refuse_at(error, section, "`inputs` and `outputs` cannot be used: %s", fault);
}

/* These policies took only dense pushes in release 0.1.0, so the workers in its checkpoints hold all weights.
 */
static bool was_dense(const struct server_spec *spec) {
    const char *name = spec->policy->name;
    return spec->job->reading.revision < 2 && spec->policy->bundled &&
           (strcmp(name, "ssp_reject") == 0 || strcmp(name, "sa_asgd") == 0 || strcmp(name, "asap") == 0);
}

/* Top-k holds values back from one push to the next, so it needs all of them. */
static bool pushes_sparsely(const struct server_spec *spec) {
    const uint32_t flags = spec->policy->as.policy.flags;
    return spec->layout->has_sparse && !spec->opened_by_plugin && flags & SSPFW_POLICY_SPARSE &&
           !(flags & (SSPFW_POLICY_OVERLAP | SSPFW_POLICY_LOCAL_OPTIMIZER)) &&
           spec->job->settings.compression != COMPRESSION_TOPK && !was_dense(spec);
}

/* Two servers with the same model must not start alike. The key comes from the name, not from the order. */
static uint64_t seed_of(const struct job *job, const struct server_spec *spec) {
    const bool plain = strcmp(spec->name, "model") == 0;
    return plain ? job->settings.seed : hash_bytes(spec->name, strlen(spec->name), job->settings.seed);
}

static bool fill_initial_weights(const struct job *job, const struct server_spec *spec,
                                 struct weights_target *target, struct error *error) {
    const sspfw_value *skip = section_value(spec->tuning, "init_skip");
    if ((!spec->init || skip) && !job->has_no_values &&
        !weights_draw(target, &spec->model, seed_of(job, spec), error))
        return false;
    if (!spec->init) /* A resumed run may leave out `init`, whose tensors the patterns may have matched. */
        return job->reading.restored || patterns_check(skip, spec->layout, true, error);
    struct safetensors file;
    const bool loaded = weights_file_open(&file, spec->init->text, error) &&
                        weights_load(target, &file, spec->name, skip, error);
    safetensors_close(&file);
    return loaded;
}

static bool make_initial_weights(struct job *job, struct server_spec *spec, struct error *error) {
    const uint32_t rank = job->environment.rank;
    const bool only_own = server_starts_by_slices(spec) && job->environment.ranks > 0;
    if (only_own && !rank_hosts(rank, spec))
        return true;
    const struct slice slice = spec->initial_slice = job->has_no_values ? (struct slice){0}
                                                     : only_own         ? rank_slice(rank, spec)
                                                                        : layout_whole(spec->layout);
    spec->initial = (struct parameters){floats_allocate(&spec->initial_arena, slice.count, error),
                                        floats_allocate(&spec->initial_arena, slice.buffers, error)};
    struct weights_target target = {spec->layout, slice, spec->initial, 0};
    if (!spec->initial.weights || !spec->initial.buffers || !fill_initial_weights(job, spec, &target, error))
        return false;
    spec->initial_hash = server_starts_by_slices(spec) || job->has_no_values
                             ? target.hash
                             : parameters_hash(&spec->initial, spec->layout);
    return true;
}

bool servers_create_models(struct job *job, struct error *error) {
    for (struct server_spec *spec = job->servers; spec < job->servers + job->server_count; spec++) {
        if (!choose_row_format(job, spec, error) ||
            !model_create(&spec->model, &spec->model_spec, (struct model_use){.max_rows = 1}, NULL, error) ||
            !groups_read(&spec->groups, &job->arena, spec->layout, spec->tuning, spec->optimizer_section,
                         &job->loader, error))
            return false;
        spec->sparse = pushes_sparsely(spec); /* unless a worker plugin turns out to open the server */
    }
    return true;
}

bool servers_make_initial_weights(struct job *job, struct error *error) {
    for (struct server_spec *spec = job->servers; spec < job->servers + job->server_count; spec++)
        if (!make_initial_weights(job, spec, error))
            return false;
    return true;
}

static bool check_transport(const struct job *job, const struct server_spec *spec, struct error *error) {
    const struct settings *settings = &job->settings;
    const uint32_t flags = spec->policy->as.policy.flags, shards = spec->rank == NONE ? settings->shards : 1;
    const sspfw_value *compression = setting(settings, "compression"),
                      *given = setting(settings, "executor.shards");
    if (settings->compression != COMPRESSION_NONE && flags & SSPFW_POLICY_PUSHES_WEIGHTS)
        return refuse_at(error, compression, "policy `%s` pushes weights, which cannot be compressed",
                         spec->policy->name);
    if (settings->compression == COMPRESSION_TOPK && spec->layout->weights > UINT32_MAX)
        return refuse_at(error, compression,
                         "`topk` needs dense pushes of at most 4,294,967,295 weights; try `bf16`");
    if (shards > 1 && flags & SSPFW_POLICY_WHOLE_VECTORS)
        return refuse_at(error, given, "policy `%s` needs whole vectors, so it runs on one shard only",
                         spec->policy->name);
    if (spec->rank != NONE && spec->rank > 0 && flags & SSPFW_POLICY_WHOLE_VECTORS)
        return refuse_at(error, section_value(spec->section, "rank"),
                         "policy `%s` needs whole vectors, so it runs on rank 0 only", spec->policy->name);
    return shards <= spec->layout->weights || refuse_at(error, given, "there are more shards than weights");
}

/* The steps that this server's pushers will take. It is unknown where they share `train.steps` with other
 * workers. */
static uint64_t planned_steps(const struct job *job, const struct server_spec *spec) {
    if (spec->pushers == job->settings.workers)
        return job->budget.planned_steps;
    uint64_t total = 0;
    for (const struct role_spec *role = job->roles; role < job->roles + job->role_count; role++)
        for (uint32_t i = 0; role->first_pusher[spec->index] != NONE && i < role->count; i++)
            if (__builtin_add_overflow(total, job_budget(job, role->first + i), &total))
                total = NO_LIMIT;
    return job->settings.steps != NO_LIMIT && job->budget.planned_steps == job->settings.steps ? NO_LIMIT
                                                                                               : total;
}

bool servers_finish_setup(struct job *job, struct error *error) {
    for (struct server_spec *spec = job->servers; spec < job->servers + job->server_count; spec++) {
        spec->sparse = pushes_sparsely(spec);
        if (!schedule_read(&spec->schedule, spec->section, planned_steps(job, spec), job_rounds(spec),
                           error) ||
            !check_transport(job, spec, error))
            return false;
    }
    return true;
}
