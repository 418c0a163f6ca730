/* The handles that a worker plugin opens in `create`, and its calls on queues, updaters and metrics. An open
 * that fails still returns a handle, whose calls do nothing. */
#include <inttypes.h>
#include <string.h>

#include "core/base/hash.h"
#include "core/base/minmax.h"
#include "core/engine/worker/plugin_worker.h"
#include "core/store/tables.h"

static const uint64_t max_record_bytes = 1 << 30;

/* Fails the plugin with a message about its role, located at the value `where` or else at its section. */
#define refuse_role(worker, where, format, ...)                                                              \
    (worker)->instance.host.fail_at(&(worker)->instance.host, where, "role `%s` " format,                    \
                                    (worker)->setup.role, __VA_ARGS__)

/* Also adds the call to handles_hash, by which the workers of a role are compared. */
static void *allocate_handle(struct plugin_worker *worker, const char *kind, const char *name, uint64_t uses,
                             uint64_t size, uint64_t handle_size) {
    const uint64_t numbers[] = {(uint64_t)*kind, uses, size};
    worker->handles_hash =
        hash_bytes(name, strlen(name), hash_bytes(numbers, sizeof numbers, worker->handles_hash));
    if (worker->instance.created)
        instance_fail(&worker->instance, "it opens the %s `%s` after `create`", kind, name);
    return arena_alloc(&worker->instance.arena, 1, handle_size);
}

static void refuse_unknown_name(struct plugin_worker *worker, const char *kind, const char *name,
                                const sspfw_value *section) {
    struct arena *arena = &worker->instance.arena;
    const char *known = section ? "" : *kind == 's' ? "`model`" : "none";
    for (uint64_t i = 0; section && i < section->count; i++)
        known = arena_printf(arena, "%s%s`%s`", known, i ? ", " : "", section->items[i]->name);
    refuse_role(worker, NULL, "needs a %s named `%s`, and the config has %s%s; add it under `%ss`", kind,
                name, *known == '`' ? "only " : "", *known ? known : "none", kind);
}

/* What is wrong with such pushes to that server, or NULL. */
static const char *push_problem(const struct server_spec *spec, uint32_t uses) {
    const uint32_t flags = spec->policy->as.policy.flags;
    if (uses & ~(uint32_t)(SSPFW_WILL_PUSH_GRADIENTS | SSPFW_WILL_PUSH_WEIGHTS))
        return "cannot take what the role's `uses` ask for";
    if (uses && spec->overlap)
        return "has workers compute while they wait, which only the built-in worker does";
    if (uses & SSPFW_WILL_PUSH_WEIGHTS && !(flags & SSPFW_POLICY_PUSHES_WEIGHTS))
        return "takes gradients, and the role pushes weights; try `model_server`";
    if (uses & SSPFW_WILL_PUSH_WEIGHTS && spec->groups.given)
        return "takes the role's weights as they are, so `groups` cannot apply; remove them";
    return NULL;
}

static sspfw_replica *open_server(sspfw_worker_setup *setup, const char *name, uint32_t uses,
                                  uint64_t max_rows) {
    struct plugin_worker *worker = (struct plugin_worker *)setup;
    const struct job *job = worker->job;
    struct replica *replica = allocate_handle(worker, "server", name, uses, max_rows, sizeof *replica);
    *replica = (struct replica){.worker = worker, .uses = uses, .max_rows = max_rows};
    replica->abi.weights = replica->abi.gradient = arena_alloc(&worker->instance.arena, 1, sizeof(float));
    replica_attach(replica);
    const struct server_spec *spec = job->servers;
    while (spec < job->servers + job->server_count && strcmp(spec->name, name) != 0)
        spec++;
    if (spec == job->servers + job->server_count)
        refuse_unknown_name(worker, "server", name, setting(&job->settings, "servers"));
    else if (worker->replicas[spec->index])
        refuse_role(worker, NULL, "opens the server `%s` twice", name);
    else if (push_problem(spec, uses))
        refuse_role(worker, spec->policy_section, "cannot push to server `%s`: policy `%s` %s", name,
                    spec->policy->name, push_problem(spec, uses));
    if (instance_failed(&worker->instance))
        return &replica->abi;
    worker->replicas[spec->index] = replica;
    struct error error = {0};
    if (!client_create(&replica->client, spec, &error)) {
        worker->instance.host.fail_at(&worker->instance.host, NULL, "%s", error.message);
        return &replica->abi;
    }
    parameters_copy(&replica->client.values, &spec->initial, spec->layout);
    replica->abi.inputs = spec->model_spec.row_format->features;
    replica->abi.outputs = spec->model.setup.outputs;
    replica->abi.count = spec->layout->weights;
    replica->abi.weights = replica->client.values.weights;
    replica->abi.gradient = replica->client.gradient;
    replica->abi.rate = schedule_rate(&spec->schedule, 0, 0);
    return &replica->abi;
}

static void put(sspfw_queue *abi, const void *records, uint64_t count) {
    struct queue_handle *handle = (struct queue_handle *)abi;
    struct plugin_worker *worker = handle->worker;
    if (!plugin_worker_may_call(worker, "put") || count == 0 ||
        !REQUIRE(worker, handle->uses & SSPFW_WILL_PUT,
                 "it puts into queue `%s`, which it did not open with SSPFW_WILL_PUT",
                 worker->job->queues[handle->index].name))
        return;
    uint64_t size = 0;
    if (__builtin_mul_overflow(count, handle->record_size, &size))
        size = UINT64_MAX;
    void *payload = ENQUEUE(worker, size, .kind = REQUEST_PUT, .target = handle->index, .value_count = count);
    if (payload)
        memcpy(payload, records, size);
}

static void take(sspfw_queue *abi, uint64_t fewest, uint64_t most) {
    struct queue_handle *handle = (struct queue_handle *)abi;
    struct plugin_worker *worker = handle->worker;
    if (!plugin_worker_may_call(worker, "take"))
        return;
    const struct queue_spec *spec = &worker->job->queues[handle->index];
    if (!(handle->uses & SSPFW_WILL_TAKE))
        instance_fail(&worker->instance,
                      "it takes from queue `%s`, which it did not open with SSPFW_WILL_TAKE", spec->name);
    else if (handle->take_pending)
        instance_fail(&worker->instance, "it takes from queue `%s` twice in one step", spec->name);
    else if (fewest > most || fewest > spec->capacity)
        instance_fail(&worker->instance,
                      "it asks queue `%s` for %" PRIu64 " to %" PRIu64
                      " records, and the `capacity` is %" PRIu64,
                      spec->name, fewest, most, spec->capacity);
    else
        ENQUEUE(worker, 0, .kind = REQUEST_TAKE, .target = handle->index, .value_count = fewest,
                .wanted_count = min_u64(most, spec->capacity));
    handle->take_pending = true;
}

static sspfw_queue *open_queue(sspfw_worker_setup *setup, const char *name, uint32_t uses,
                               uint64_t record_size) {
    struct plugin_worker *worker = (struct plugin_worker *)setup;
    const struct job *job = worker->job;
    struct queue_handle *handle = allocate_handle(worker, "queue", name, uses, record_size, sizeof *handle);
    *handle = (struct queue_handle){
        .abi = {.put = put, .take = take}, .worker = worker, .uses = uses, .record_size = record_size};
    while (handle->index < job->queue_count && strcmp(job->queues[handle->index].name, name) != 0)
        handle->index++;
    if (handle->index == job->queue_count)
        refuse_unknown_name(worker, "queue", name, setting(&job->settings, "queues"));
    else if (worker->queues[handle->index])
        refuse_role(worker, NULL, "opens the queue `%s` twice", name);
    else if (uses == 0 || uses > (SSPFW_WILL_PUT | SSPFW_WILL_TAKE) || record_size == 0 ||
             record_size > max_record_bytes)
        refuse_role(
            worker, NULL,
            "must open queue `%s` with SSPFW_WILL_PUT or SSPFW_WILL_TAKE, and records of 1 byte to 1 GB",
            name);
    if (instance_failed(&worker->instance))
        return &handle->abi;
    worker->queues[handle->index] = handle;
    handle->abi.capacity = job->queues[handle->index].capacity;
    queue_handle_reserve(handle, 0);
    return &handle->abi;
}

static void update(sspfw_updater *abi, float *weights, const float *gradient, double factor) {
    struct updater *updater = (struct updater *)abi;
    if (plugin_worker_may_call(updater->worker, "update"))
        optimizer_step(&updater->optimizer, weights,
                       &(sspfw_vector){.count = updater->optimizer.count, .values = gradient},
                       factor * updater->rate, updater->worker->error);
}

static sspfw_updater *new_updater(sspfw_worker_setup *setup, const sspfw_value *section, uint64_t count) {
    struct plugin_worker *worker = (struct plugin_worker *)setup;
    struct updater *updater = arena_alloc(&worker->instance.arena, 1, sizeof *updater);
    *updater = (struct updater){.abi.update = update, .worker = worker, .next = worker->updaters};
    const char *name = section ? section->text : NULL;
    const struct plugin *plugin = name ? loader_find(&worker->job->loader, name) : NULL;
    if (!plugin || plugin->kind != SSPFW_KIND_OPTIMIZER || section->type != SSPFW_VALUE_SECTION ||
        worker->instance.created) {
        refuse_role(worker, NULL, "may call `%s` only in `create`, with an optimizer's section",
                    "new_updater");
        return &updater->abi;
    }
    worker->updaters = updater;
    updater->rate = section_number(section, "lr", 0);
    struct error error = {0};
    if (!optimizer_create(&updater->optimizer, plugin, section, count, &worker->job->environment, &error))
        instance_fail(&worker->instance, "%s", error.message);
    return &updater->abi;
}

static void report(sspfw_metric *abi, double value) {
    struct metric_handle *handle = (struct metric_handle *)abi;
    if (!plugin_worker_may_call(handle->worker, "report"))
        return;
    handle->unsent.count++;
    handle->unsent.sum += value;
    handle->unsent.last = value;
}

static sspfw_metric *open_metric(sspfw_worker_setup *setup, const char *name, uint32_t shown) {
    struct plugin_worker *worker = (struct plugin_worker *)setup;
    struct metric_handle *handle = allocate_handle(worker, "metric", name, shown, 0, sizeof *handle);
    *handle = (struct metric_handle){.abi.report = report,
                                     .latest = shown == SSPFW_LATEST,
                                     .worker = worker,
                                     .name = arena_strdup(&worker->instance.arena, name)};
    if (shown > SSPFW_LATEST)
        refuse_role(worker, NULL, "must open metric `%s` with SSPFW_MEAN or SSPFW_LATEST", name);
    else if (!config_is_name(name))
        refuse_role(worker, NULL, "cannot have a metric `%s`: " CONFIG_NAME_RULE, name);
    else if (metrics_have_column(name))
        refuse_role(worker, NULL, "cannot have a metric `%s`: that column is sspfw's own", name);
    struct metric_handle **last = &worker->metrics;
    for (; *last; last = &(*last)->next)
        if (strcmp((*last)->name, name) == 0)
            return &(*last)->abi;
    return &(*last = handle)->abi;
}

bool plugin_worker_open(struct plugin_worker *worker, const struct job *job, const struct role_spec *role,
                        uint32_t index, struct error *error) {
    const sspfw_worker *callbacks = &role->plugin->as.worker;
    worker->job = job;
    worker->max_unreported_steps = 1;
    worker->setup = (sspfw_worker_setup){
        .role = role->name,
        .index = index,
        .count = role->count,
        .random = sspfw_random_key(sspfw_random_key(job->settings.seed, STREAM_WORKER), role->first + index),
        .data = job->has_dataset ? &job->dataset.row_format : NULL,
        .train_rows = job->dataset.setup.train_rows,
        .test_rows = job->dataset.setup.test_rows,
        .open_server = open_server,
        .open_queue = open_queue,
        .new_updater = new_updater,
        .open_metric = open_metric};
    instance_start(&worker->instance, role->plugin, role->section, callbacks->size, &job->environment);
    worker->replicas = arena_alloc(&worker->instance.arena, job->server_count, sizeof(struct replica *));
    worker->queues = arena_alloc(&worker->instance.arena, job->queue_count, sizeof(struct queue_handle *));
    return instance_create(&worker->instance, callbacks->create, &worker->setup, error);
}

bool plugin_worker_create(struct plugin_worker *worker, const struct job *job, const struct role_spec *role,
                          uint32_t index, struct error *error) {
    if (!plugin_worker_open(worker, job, role, index, error))
        return false;
    if (worker->handles_hash != role->handles_hash)
        return refuse_at(error, role->section,
                         "worker %u of role `%s` opens other servers, queues or metrics than its worker 0, "
                         "or in another way; give it a role of its own",
                         index, role->name);
    for (struct metric_handle *metric = worker->metrics; metric; metric = metric->next)
        metric->unsent.metric = job_metric(job, metric->name);
    for (uint32_t i = 0; i < job->server_count; i++) {
        struct replica *replica = worker->replicas[i];
        if (replica && replica->uses & SSPFW_WILL_PUSH_GRADIENTS &&
            !client_start_policy(&replica->client, role->first_pusher[i] + index, error))
            return false;
        if (replica && replica->client.abi.steps_per_push > worker->max_unreported_steps)
            worker->max_unreported_steps = replica->client.abi.steps_per_push;
    }
    plugin_worker_join(worker);
    return true;
}
