/* A job's roles and queues, and what each role opens. */
#include <inttypes.h>
#include <string.h>

#include "core/base/log.h"
#include "core/base/minmax.h"
#include "core/engine/setup/stages.h"
#include "core/engine/worker/plugin_worker.h"

/* Gives the role's workers the server's next pusher numbers. */
static void number_pushers(struct role_spec *role, struct server_spec *spec) {
    role->first_pusher[spec->index] = spec->pushers;
    spec->pushers += role->count;
}

/* `named` is the role's `server`, or NULL. */
static bool assign_built_in_role(struct job *job, struct role_spec *role, const sspfw_value *named,
                                 struct error *error) {
    struct server_spec *spec = job->server_count == 1 && !named ? job->servers : NULL;
    for (uint32_t i = 0; i < job->server_count; i++)
        if (strcmp(job->servers[i].name, named ? named->text : "model") == 0)
            spec = &job->servers[i];
    if (!spec && named)
        return refuse_at(error, named, "there is no server `%s`", named->text);
    if (!spec)
        return refuse_at(error, setting(&job->settings, "servers"),
                         "the built-in worker trains one server, and there are several: name one `model`, or "
                         "give `roles`, each with a `worker` plugin or a `server`");
    job->built_in_role = role;
    job->main_server = spec;
    role->overlap = spec->overlap;
    spec->copies = role->count;
    number_pushers(role, spec);
    return true;
}

static void read_queues(struct job *job) {
    const sspfw_value *queues = setting(&job->settings, "queues");
    job->queue_count = queues ? (uint32_t)queues->count : 0;
    job->queues = arena_alloc(&job->arena, job->queue_count, sizeof(struct queue_spec));
    for (uint32_t i = 0; queues && i < job->queue_count; i++) {
        const sspfw_value *section = queues->items[i];
        job->queues[i] =
            (struct queue_spec){.name = section->name,
                                .section = section,
                                .capacity = (uint64_t)section_value(section, "capacity")->integer,
                                .drops_oldest = section_value(section, "when_full")->integer};
    }
}

bool roles_read(struct job *job, struct error *error) {
    const sspfw_value *roles = setting(&job->settings, "roles");
    job->role_count = roles ? (uint32_t)roles->count : 1;
    job->roles = arena_alloc(&job->arena, job->role_count, sizeof(struct role_spec));
    read_queues(job);
    for (uint32_t i = 0, first = 0; i < job->role_count; first += job->roles[i++].count) {
        const sspfw_value *section = roles ? roles->items[i] : NULL;
        struct role_spec *role = &job->roles[i];
        *role =
            (struct role_spec){.first = first,
                               .count = (uint32_t)section_number(section, "count", job->settings.workers),
                               .first_pusher = arena_alloc(&job->arena, job->server_count, sizeof(uint32_t)),
                               .queue_uses = arena_alloc(&job->arena, job->queue_count, sizeof(uint32_t)),
                               .name = section ? section->name : "worker",
                               .section = section_value(section, "worker")};
        for (uint32_t server = 0; server < job->server_count; server++)
            role->first_pusher[server] = NONE;
        if (role->section)
            role->plugin = loader_open(&job->loader, SSPFW_KIND_WORKER, role->section->text, error);
        if (role->section ? !role->plugin
                          : !assign_built_in_role(job, role, section_value(section, "server"), error))
            return false;
    }
    return true;
}

static void record_servers(struct job *job, struct role_spec *role, const struct plugin_worker *worker) {
    for (uint32_t i = 0; i < job->server_count; i++) {
        const struct replica *replica = worker->replicas[i];
        struct server_spec *spec = &job->servers[i];
        if (!replica)
            continue;
        spec->opened_by_plugin = true;
        spec->copies += role->count;
        spec->max_plugin_rows = max_u64(spec->max_plugin_rows, replica->max_rows);
        if (replica->uses)
            number_pushers(role, spec);
        else
            role->plugin_bytes += (spec->layout->weights + spec->layout->buffers) * sizeof(float);
    }
    role->plugin_bytes += arena_bytes(&worker->instance.arena);
}

static bool record_queues(struct job *job, const struct role_spec *role, const struct plugin_worker *worker,
                          struct error *error) {
    for (uint32_t i = 0; i < job->queue_count; i++) {
        const struct queue_handle *handle = worker->queues[i];
        struct queue_spec *spec = &job->queues[i];
        if (!handle)
            continue;
        if (spec->uses && spec->record_size != handle->record_size)
            return refuse_at(error, role->section,
                             "role `%s` has records of %" PRIu64 " bytes in queue `%s`, and a role before it "
                             "has %" PRIu64,
                             role->name, handle->record_size, spec->name, spec->record_size);
        role->queue_uses[i] = handle->uses;
        spec->uses |= handle->uses;
        spec->record_size = handle->record_size;
    }
    return true;
}

static bool record_metrics(struct job *job, const struct role_spec *role, const struct plugin_worker *worker,
                           struct error *error) {
    for (const struct metric_handle *metric = worker->metrics; metric; metric = metric->next) {
        if (job_metric(job, metric->name) != NONE)
            continue;
        if (job->metric_count == MAX_METRICS)
            return refuse_at(error, role->section, "the workers have more metrics than the limit of %d",
                             MAX_METRICS);
        job->metrics[job->metric_count++] =
            (struct metric_spec){arena_strdup(&job->arena, metric->name), metric->latest};
    }
    return true;
}

static void warn_of_unused(struct job *job) {
    static const char *const missing[] = {
        "opens", [SSPFW_WILL_PUT] = "takes from", [SSPFW_WILL_TAKE] = "puts into"};
    for (const struct server_spec *spec = job->servers; spec < job->servers + job->server_count; spec++)
        if (spec->copies == 0)
            log_once(true, arena_printf(&job->arena, "no role opens the server `%s`", spec->name));
    for (const struct queue_spec *spec = job->queues; spec < job->queues + job->queue_count; spec++)
        if (spec->uses != (SSPFW_WILL_PUT | SSPFW_WILL_TAKE))
            log_once(true,
                     arena_printf(&job->arena, "no role %s the queue `%s`", missing[spec->uses], spec->name));
}

bool roles_inspect_plugins(struct job *job, struct error *error) {
    job->metrics = arena_alloc(&job->arena, MAX_METRICS, sizeof *job->metrics);
    for (struct role_spec *role = job->roles; role < job->roles + job->role_count; role++) {
        if (!role->plugin)
            continue;
        struct plugin_worker worker = {0};
        const bool ok = plugin_worker_open(&worker, job, role, 0, error) &&
                        record_queues(job, role, &worker, error) && record_metrics(job, role, &worker, error);
        if (ok)
            record_servers(job, role, &worker);
        role->handles_hash = worker.handles_hash;
        plugin_worker_destroy(&worker);
        if (!ok)
            return false;
    }
    warn_of_unused(job);
    return true;
}
