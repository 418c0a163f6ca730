/* What a worker plugin opens in `create`, and its calls on queues, updaters and metrics. A call that fails
 * still gives a handle, whose own calls do nothing. */
#include "core/engine/agent.h"

#include "core/base/hash.h"
#include "core/store/tables.h"

#include <inttypes.h>
#include <sspfw/random.h>
#include <string.h>

enum {
    MAX_RECORD_BYTES = 1 << 30
};

#define blame(self, ...) ((self)->plugin.host.fail_at)(&(self)->plugin.host, NULL, __VA_ARGS__)

static void *start_opening(struct agent *self, const char *kind, const char *name, uint64_t uses,
                           uint64_t size, uint64_t handle_size) {
    const uint64_t numbers[] = {(uint64_t)*kind, uses, size};
    self->opened = hash_bytes(name, strlen(name), hash_bytes(numbers, sizeof numbers, self->opened));
    if (self->plugin.created)
        instance_fail(&self->plugin, "it opens the %s `%s` after `create`", kind, name);
    return arena_alloc(&self->plugin.arena, 1, handle_size);
}

static void blame_config(struct agent *self, const char *kind, const char *name, const sspfw_value *section) {
    struct arena *arena = &self->plugin.arena;
    const char *known = section ? "" : *kind == 's' ? "`model`" : "none";
    for (uint64_t i = 0; section && i < section->count; i++)
        known = arena_printf(arena, "%s%s`%s`", known, i ? ", " : "", section->items[i]->name);
    blame(self, "role `%s` needs a %s named `%s`, and the config has %s%s; add it under `%ss`",
          self->setup.role, kind, name, *known == '`' ? "only " : "", *known ? known : "none", kind);
}

/* What is wrong with such pushes to that server, or NULL. */
static const char *misuse(const struct server_spec *spec, uint32_t uses) {
    const uint32_t flags = spec->policy->as.policy.flags;
    if (uses & ~(uint32_t)(SSPFW_WILL_PUSH_GRADIENTS | SSPFW_WILL_PUSH_WEIGHTS))
        return "cannot take what the role's `uses` ask for";
    if (uses && spec->overlap)
        return "has workers compute while they wait, which only the built-in worker does";
    if (uses & SSPFW_WILL_PUSH_WEIGHTS && !(flags & SSPFW_POLICY_PUSHES_WEIGHTS))
        return "takes gradients, and the role pushes weights; try `model_server`";
    return NULL;
}

static sspfw_replica *open_server(sspfw_worker_setup *setup, const char *name, uint32_t uses,
                                  uint64_t max_rows) {
    struct agent *self = (struct agent *)setup;
    const struct job *work = self->work;
    struct replica *copy = start_opening(self, "server", name, uses, max_rows, sizeof *copy);
    *copy = (struct replica){.owner = self, .uses = uses, .max_rows = max_rows};
    copy->face.weights = copy->face.gradient = arena_alloc(&self->plugin.arena, 1, sizeof(float));
    replica_attach(copy);
    const struct server_spec *spec = work->servers;
    while (spec < work->servers + work->server_count && strcmp(spec->name, name) != 0)
        spec++;
    if (spec == work->servers + work->server_count)
        blame_config(self, "server", name, setting(&work->set, "servers"));
    else if (self->replicas[spec->index])
        blame(self, "role `%s` opens the server `%s` twice", setup->role, name);
    else if (misuse(spec, uses))
        self->plugin.host.fail_at(&self->plugin.host, spec->policy_section,
                                  "role `%s` cannot push to server `%s`: policy `%s` %s", setup->role, name,
                                  spec->policy->name, misuse(spec, uses));
    if (instance_failed(&self->plugin))
        return &copy->face;
    self->replicas[spec->index] = copy;
    struct error error = {0};
    if (!client_create(&copy->link, spec, &error)) {
        blame(self, "%s", error.message);
        return &copy->face;
    }
    parameters_copy(&copy->link.own, &spec->first, spec->plan);
    copy->face.inputs = spec->recipe.form->features;
    copy->face.outputs = spec->probe.setup.outputs;
    copy->face.count = spec->plan->weights;
    copy->face.weights = copy->link.own.weights;
    copy->face.gradient = copy->link.gradient;
    copy->face.rate = schedule_rate(&spec->rates, 0);
    return &copy->face;
}

static void put(sspfw_queue *face, const void *records, uint64_t count) {
    struct queue_end *end = (struct queue_end *)face;
    struct agent *self = end->owner;
    if (!agent_allows(self, "put") || count == 0)
        return;
    uint64_t size = 0;
    if (__builtin_mul_overflow(count, end->record_size, &size))
        size = UINT64_MAX;
    if (!(end->uses & SSPFW_WILL_PUT)) {
        instance_fail(&self->plugin, "it puts into queue `%s`, which it did not open with SSPFW_WILL_PUT",
                      self->work->queues[end->index].name);
        return;
    }
    void *cargo = agent_add_errand(
        self, (struct errand){.kind = REQUEST_PUT, .target = end->index, .values = count}, size);
    if (cargo)
        memcpy(cargo, records, size);
}

static void take(sspfw_queue *face, uint64_t fewest, uint64_t most) {
    struct queue_end *end = (struct queue_end *)face;
    struct agent *self = end->owner;
    if (!agent_allows(self, "take"))
        return;
    const struct queue_spec *spec = &self->work->queues[end->index];
    if (!(end->uses & SSPFW_WILL_TAKE))
        instance_fail(&self->plugin, "it takes from queue `%s`, which it did not open with SSPFW_WILL_TAKE",
                      spec->name);
    else if (end->asked)
        instance_fail(&self->plugin, "it takes from queue `%s` twice in one step", spec->name);
    else if (fewest > most || fewest > spec->capacity)
        instance_fail(&self->plugin,
                      "it asks queue `%s` for %" PRIu64 " to %" PRIu64
                      " records, and the `capacity` is %" PRIu64,
                      spec->name, fewest, most, spec->capacity);
    else
        agent_add_errand(self,
                         (struct errand){.kind = REQUEST_TAKE,
                                         .target = end->index,
                                         .values = fewest,
                                         .wanted = most < spec->capacity ? most : spec->capacity},
                         0);
    end->asked = true;
}

static sspfw_queue *open_queue(sspfw_worker_setup *setup, const char *name, uint32_t uses,
                               uint64_t record_size) {
    struct agent *self = (struct agent *)setup;
    const struct job *work = self->work;
    struct queue_end *end = start_opening(self, "queue", name, uses, record_size, sizeof *end);
    *end = (struct queue_end){
        .face = {.put = put, .take = take}, .owner = self, .uses = uses, .record_size = record_size};
    while (end->index < work->queue_count && strcmp(work->queues[end->index].name, name) != 0)
        end->index++;
    if (end->index == work->queue_count)
        blame_config(self, "queue", name, setting(&work->set, "queues"));
    else if (self->ends[end->index])
        blame(self, "role `%s` opens the queue `%s` twice", setup->role, name);
    else if (uses == 0 || uses > (SSPFW_WILL_PUT | SSPFW_WILL_TAKE) || record_size == 0 ||
             record_size > MAX_RECORD_BYTES)
        blame(self,
              "role `%s` must open queue `%s` with SSPFW_WILL_PUT or SSPFW_WILL_TAKE, and records of 1 byte "
              "to 1 GB",
              setup->role, name);
    if (instance_failed(&self->plugin))
        return &end->face;
    self->ends[end->index] = end;
    end->face.capacity = work->queues[end->index].capacity;
    queue_end_make_room(end, 0);
    return &end->face;
}

static void update(sspfw_updater *face, float *weights, const float *gradient, double factor) {
    struct updater *own = (struct updater *)face;
    if (agent_allows(own->owner, "update"))
        optimizer_step(&own->rule, weights, &(sspfw_vector){.count = own->rule.count, .values = gradient},
                       factor * own->rate, own->owner->error);
}

static sspfw_updater *new_updater(sspfw_worker_setup *setup, const sspfw_value *section, uint64_t count) {
    struct agent *self = (struct agent *)setup;
    struct updater *own = arena_alloc(&self->plugin.arena, 1, sizeof *own);
    *own = (struct updater){.face.update = update, .owner = self, .next = self->updaters};
    const struct plugin *source =
        section && section->text ? loader_find(&self->work->plugins, section->text) : NULL;
    if (!source || source->kind != SSPFW_KIND_OPTIMIZER || section->type != SSPFW_VALUE_SECTION ||
        self->plugin.created) {
        blame(self, "role `%s` may call `new_updater` only in `create`, with an optimizer's section",
              setup->role);
        return &own->face;
    }
    self->updaters = own;
    own->rate = section_number(section, "lr", 0);
    struct error error = {0};
    if (!optimizer_create(&own->rule, source, section, count, &self->work->shared, &error))
        instance_fail(&self->plugin, "%s", error.message);
    return &own->face;
}

static void report(sspfw_metric *face, double value) {
    struct meter *own = (struct meter *)face;
    if (!agent_allows(own->owner, "report"))
        return;
    own->seen.count++;
    own->seen.sum += value;
    own->seen.last = value;
}

static sspfw_metric *open_metric(sspfw_worker_setup *setup, const char *name, uint32_t shown) {
    struct agent *self = (struct agent *)setup;
    struct meter *own = start_opening(self, "metric", name, shown, 0, sizeof *own);
    *own = (struct meter){.face.report = report,
                          .latest = shown == SSPFW_LATEST,
                          .owner = self,
                          .name = arena_strdup(&self->plugin.arena, name)};
    if (shown > SSPFW_LATEST)
        blame(self, "role `%s` must open metric `%s` with SSPFW_MEAN or SSPFW_LATEST", setup->role, name);
    else if (!config_is_name(name))
        blame(self, "role `%s` cannot have a metric `%s`: " CONFIG_NAME_RULE, setup->role, name);
    else if (metrics_have_column(name))
        blame(self, "role `%s` cannot have a metric `%s`: that column is sspfw's own", setup->role, name);
    struct meter **last = &self->meters;
    for (; *last; last = &(*last)->next)
        if (strcmp((*last)->name, name) == 0)
            return &(*last)->face;
    return &(*last = own)->face;
}

bool agent_open(struct agent *made, const struct job *work, const struct role_spec *role, uint32_t index,
                struct error *error) {
    const sspfw_worker *calls = &role->source->as.worker;
    made->work = work;
    made->stride = 1;
    made->setup = (sspfw_worker_setup){
        .role = role->name,
        .index = index,
        .count = role->count,
        .random = sspfw_random_key(sspfw_random_key(work->set.seed, FOR_WORKER), role->first + index),
        .data = work->has_data ? &work->data.form : NULL,
        .train_rows = work->data.setup.train_rows,
        .test_rows = work->data.setup.test_rows,
        .open_server = open_server,
        .open_queue = open_queue,
        .new_updater = new_updater,
        .open_metric = open_metric};
    instance_start(&made->plugin, role->source, role->section, calls->size, &work->shared);
    made->replicas = arena_alloc(&made->plugin.arena, work->server_count, sizeof(struct replica *));
    made->ends = arena_alloc(&made->plugin.arena, work->queue_count, sizeof(struct queue_end *));
    const int32_t result = calls->create(made->plugin.self, &made->plugin.host, &made->setup);
    return instance_created(&made->plugin, result, error);
}

bool agent_create(struct agent *made, const struct job *work, const struct role_spec *role, uint32_t index,
                  struct error *error) {
    if (!agent_open(made, work, role, index, error))
        return false;
    if (made->opened != role->opened)
        return refuse_at(
            error, role->section,
            "worker %u of role `%s` opens other servers, queues or metrics than its worker 0, or in "
            "another way; give it a role of its own",
            index, role->name);
    for (struct meter *each = made->meters; each; each = each->next)
        each->seen.metric = job_metric(work, each->name);
    for (uint32_t i = 0; i < work->server_count; i++) {
        struct replica *copy = made->replicas[i];
        if (copy && copy->uses & SSPFW_WILL_PUSH_GRADIENTS &&
            !client_enrol(&copy->link, role->first_seat[i] + index, error))
            return false;
        if (copy && copy->link.face.steps_per_push > made->stride)
            made->stride = copy->link.face.steps_per_push;
    }
    agent_join(made);
    return true;
}
