/* The calls of a policy's worker half, and the making of a push. */
#include "core/engine/worker/client.h"

#include <math.h>
#include <string.h>

#include "core/engine/job/job.h"
#include "core/model/vector.h"

static const sspfw_policy *policy_of(const struct client *client) {
    return &client->spec->worker_policy->as.policy;
}

/* Starts a walk over the client's vectors. */
static struct group_span span_of(const struct client *client) {
    return (struct group_span){&client->spec->groups.weights, .count = client->abi.count,
                               .indices = client->working_set.indices};
}

/* This function and the next five are the calls of sspfw_local. */
static void accumulate(sspfw_local *abi) {
    struct client *client = (struct client *)abi;
    if (abi->steps_per_push == 1)
        abi->total = client->gradient;
    else if (!abi->total)
        abi->total = memcpy(client->total, client->gradient, abi->count * sizeof(float));
    else
        sspfw_add_scaled(abi->total, client->gradient, 1, abi->count);
}

static void optimize(sspfw_local *abi) {
    struct client *client = (struct client *)abi;
    client->host_stepped = true;
    if (client->optimizer && client->error)
        optimizer_step(client->optimizer, client->values.weights,
                       &(sspfw_vector){.count = abi->count, .values = client->gradient}, client->rate,
                       client->error);
    else
        instance_fail(
            &client->policy,
            "a worker half may call `optimize` only in `step`, and under SSPFW_POLICY_LOCAL_OPTIMIZER");
}

static void descend(sspfw_local *abi, const float *gradient, double rate) {
    struct client *client = (struct client *)abi;
    client->host_stepped = true;
    for (struct group_span span = span_of(client); group_span_next(&span);)
        if (span.group != GROUP_FROZEN)
            sspfw_add_scaled(client->values.weights + span.start, gradient + span.start,
                             (float)(-rate * span.map->groups[span.group].lr_factor), span.length);
}

static float *edit_gradient(sspfw_local *abi) {
    return ((struct client *)abi)->gradient;
}

static void reset_optimizer(sspfw_local *abi) {
    struct client *client = (struct client *)abi;
    if (client->optimizer)
        optimizer_reset(client->optimizer);
    else
        instance_fail(&client->policy, "`reset_optimizer` needs SSPFW_POLICY_LOCAL_OPTIMIZER");
}

static void report(sspfw_local *abi, uint32_t metric, double value) {
    struct client *client = (struct client *)abi;
    if (metric >= client->spec->metric_count) {
        instance_fail(&client->policy, "it reported metric %u, which its `metrics` lack", metric);
        return;
    }
    client->reports[metric].count++;
    client->reports[metric].sum += value;
    client->reports[metric].last = value;
}

/* Calls `begin` or `step` of a policy that may write to the weights. It undoes changes to frozen ones, and
 * refuses a step that ignores `lr_factor`. */
static void call_guarded(struct client *client, void (*call)(void *self, sspfw_local *local), bool is_step) {
    const uint64_t count = client->abi.count;
    float *weights = client->values.weights;
    client->unedited =
        arena_grow(&client->arena, client->unedited, &client->unedited_capacity, count + 1, sizeof(float));
    memcpy(client->unedited, weights, count * sizeof(float));
    client->host_stepped = false;
    call(client->policy.self, &client->abi);
    copy_frozen(span_of(client), weights, client->unedited);
    if (is_step && client->spec->groups.has_factors && !client->host_stepped &&
        memcmp(weights, client->unedited, count * sizeof(float)) != 0)
        instance_fail(&client->policy, "its workers step by themselves, so `lr_factor` in `groups` cannot "
                                       "apply; remove that, or have the policy call `descend`");
}

/* The bundled policies need no guard. They change a worker's weights through the host, except for scaffold's
 * correction, which comes from earlier changes and so is zero for a frozen weight. */
static void call_policy(struct client *client, void (*call)(void *self, sspfw_local *local), bool is_step) {
    const struct server_spec *spec = client->spec;
    if ((spec->groups.frozen_parameters > 0 || spec->groups.has_factors) && !spec->policy->bundled)
        call_guarded(client, call, is_step);
    else
        call(client->policy.self, &client->abi);
}

/* The three kinds of vector lie in one array, in an order that makes an answer's and a push's contiguous. */
static bool allocate_extras(struct client *client, struct error *error) {
    const struct server_spec *spec = client->spec;
    const uint64_t count = spec->layout->weights, vectors = answer_vectors(spec) + spec->push_extras;
    if (vectors == 0)
        return true;
    client->abi.answer_extras = client->answer.extras =
        floats_allocate(&client->arena, vectors * count, error);
    if (!client->answer.extras)
        return false;
    client->abi.own_vectors = client->answer.extras + spec->answer_extras * count;
    client->abi.push_extras = client->answer.extras + answer_vectors(spec) * count;
    return true;
}

bool client_create(struct client *client, const struct server_spec *spec, struct error *error) {
    client->spec = spec;
    client->abi = (sspfw_local){.workers = spec->chooses ? spec->job->settings.population : spec->pushers,
                                .steps_per_push = 1,
                                .count = spec->layout->weights,
                                .base_rate = spec->schedule.rate,
                                .accumulate = accumulate,
                                .optimize = optimize,
                                .descend = descend,
                                .edit_gradient = edit_gradient,
                                .reset_optimizer = reset_optimizer,
                                .report = report};
    if (!(policy_of(client)->flags & SSPFW_POLICY_SPARSE)) {
        client->abi.tensors = spec->tensors;
        client->abi.tensor_count = spec->tensor_count;
    }
    if (spec->metric_count > 0) {
        client->reports =
            arena_alloc(&client->arena, 2 * (uint64_t)spec->metric_count, sizeof *client->reports);
        client->sent_reports = client->reports + spec->metric_count;
    }
    if (spec->sparse)
        client->values.buffers = arena_alloc(&client->arena, spec->layout->buffers, sizeof(float));
    else if (parameters_allocate(&client->values, &client->arena, spec->layout, error))
        client->gradient = floats_allocate(&client->arena, spec->layout->weights, error);
    client->answer.values = client->values;
    return (spec->sparse || client->gradient) && allocate_extras(client, error);
}

bool client_start_policy(struct client *client, uint32_t pusher, struct error *error) {
    const struct server_spec *spec = client->spec;
    const sspfw_policy *callbacks = policy_of(client);
    const struct environment *environment = &spec->job->environment;
    client->abi.worker = pusher;
    instance_start(&client->policy, spec->worker_policy, spec->policy_section, callbacks->worker_size,
                   environment);
    if (callbacks->create_worker &&
        !instance_create(&client->policy, callbacks->create_worker, &client->abi, error))
        return false;
    if (client->abi.steps_per_push == 0)
        return refuse_at(error, spec->policy_section, "policy `%s` allows no steps in a push",
                         spec->policy->name);
    if (callbacks->flags & SSPFW_POLICY_LOCAL_OPTIMIZER)
        client->optimizer = arena_alloc(&client->arena, 1, sizeof *client->optimizer);
    if ((client->optimizer && !(optimizer_create(client->optimizer, spec->optimizer, spec->optimizer_section,
                                                 spec->layout->weights, environment, error) &&
                                optimizer_use_groups(client->optimizer, &spec->groups.weights, error))) ||
        !compressor_create(&client->compressor, &client->arena, spec, client->abi.own_vectors, error))
        return false;
    if (!spec->sparse && (client->abi.steps_per_push > 1 || spec->chooses))
        client->total = floats_allocate(&client->arena, spec->layout->weights, error);
    if (spec->overlap && parameters_allocate(&client->sent_copy, &client->arena, spec->layout, error))
        parameters_allocate(&client->answer.values, &client->arena, spec->layout, error);
    return error->status == STATUS_DONE;
}

/* A slot starts each push with nothing from the participant before. */
static void forget_participant(struct client *client) {
    for (const struct saved_memory *saved = client->policy.saved; saved; saved = saved->next)
        memset(saved->bytes, 0, saved->size);
    if (client->optimizer)
        optimizer_reset(client->optimizer);
    client->invalid_streak = 0;
    client->abi.total = NULL;
}

void client_begin(struct client *client) {
    const struct server_spec *spec = client->spec;
    if (spec->chooses)
        forget_participant(client);
    if (spec->overlap) { /* otherwise the answer was written straight into `values` */
        if (!client->answer.header.unchanged)
            memcpy(client->values.weights, client->answer.values.weights,
                   spec->layout->weights * sizeof(float));
        memcpy(client->values.buffers, client->answer.values.buffers, spec->layout->buffers * sizeof(float));
    }
    if (spec->sparse) {
        const struct working_set previous = client->working_set;
        client->working_set = client->next_working_set;
        client->next_working_set = previous;
        client->abi.count = client->working_set.count;
        client->abi.total = NULL;
    }
    client->begun = true;
    client->push_header.base_version = client->answer.header.version;
    client->rate = client->answer.header.rate;
    client->abi.rate_factor = client->abi.base_rate > 0 ? client->rate / client->abi.base_rate : 1;
    client->abi.steps = 0;
    client->abi.weights = client->values.weights;
    client->abi.gradient = client->gradient;
    if (policy_of(client)->begin && client->policy.self)
        call_policy(client, policy_of(client)->begin, false);
    client->abi.total = NULL; /* only now, since `begin` may read the last push's total */
}

void client_discard_push(struct client *client) {
    client->push_header = (struct request_header){0};
    client->begun = client->last_finite = false;
    client->abi.total = NULL;
    if (client->reports)
        memset(client->reports, 0, client->spec->metric_count * sizeof *client->reports);
}

void client_count(struct client *client, bool finite, double loss, uint64_t rows) {
    struct request_header *push = &client->push_header;
    push->steps++;
    push->samples += rows;
    client->last_finite = finite;
    client->invalid_streak = finite ? 0 : client->invalid_streak + 1;
    if (client->invalid_streak > push->invalid_streak)
        push->invalid_streak = client->invalid_streak;
    if (!finite)
        return;
    push->finite_steps = ++client->abi.steps;
    push->loss += loss;
}

bool client_step(struct client *client, bool finite, double loss, uint64_t rows, struct error *error) {
    const double limit = client->spec->job->settings.clip_norm;
    client_count(client, finite, loss, rows);
    if (finite && limit > 0) {
        const double factor = limit / (floats_norm(client->gradient, client->abi.count) + 1e-6);
        floats_scale(client->gradient, client->abi.count, (float)fmin(1, factor));
    }
    if (finite && policy_of(client)->step) {
        client->error = error;
        call_policy(client, policy_of(client)->step, true);
        client->error = NULL;
    }
    return error->status == STATUS_DONE && client_ok(client, error);
}

const float *client_reserve(struct client *client, uint64_t count, const float *pushed) {
    float **vectors[] = {&client->values.weights, &client->gradient, &client->total};
    uint64_t capacity = 0;
    for (size_t i = 0; i < sizeof vectors / sizeof *vectors; i++) {
        const bool is_pushed = pushed && pushed == *vectors[i];
        capacity = client->capacity;
        *vectors[i] = arena_grow(&client->arena, *vectors[i], &capacity, count, sizeof(float));
        pushed = is_pushed ? *vectors[i] : pushed;
    }
    client->capacity = capacity;
    client->answer.values.weights = client->values.weights;
    return pushed;
}

/* The vector to push, or NULL if no step was finite. */
static const float *pack(struct client *client, bool of_weights) {
    if (of_weights || !policy_of(client)->pack)
        return !client->last_finite ? NULL : of_weights ? client->values.weights : client->gradient;
    return client->push_header.finite_steps > 0 ? policy_of(client)->pack(client->policy.self, &client->abi)
                                                : NULL;
}

void client_push(struct client *client, struct request *request, bool of_weights) {
    const struct server_spec *spec = client->spec;
    *request =
        (struct request){.header = client->push_header,
                         .vector = {client->abi.count, pack(client, of_weights), client->working_set.indices},
                         .buffers = client->values.buffers,
                         .extras = client->abi.own_vectors,
                         .reports = client->sent_reports};
    if (client->reports) {
        memcpy(client->sent_reports, client->reports, spec->metric_count * sizeof *client->reports);
        memset(client->reports, 0, spec->metric_count * sizeof *client->reports);
    }
    request->header.kind = REQUEST_PUSH;
    client->push_header = (struct request_header){0};
    client->begun = false;
    if (!request->vector.values)
        return;
    request->header.has_vector = 1;
    request->header.value_count = client->abi.count;
    if (client->compressor.type != COMPRESSION_NONE)
        compress_push(&client->compressor, &client->arena, &request->vector, &request->header.value_count);
    else if (spec->overlap)
        request->vector.values =
            memcpy(client->sent_copy.weights, request->vector.values, spec->layout->weights * sizeof(float));
    if (spec->overlap)
        request->buffers =
            memcpy(client->sent_copy.buffers, request->buffers, spec->layout->buffers * sizeof(float));
}

void client_destroy(struct client *client) {
    if (client->optimizer)
        optimizer_destroy(client->optimizer);
    instance_stop(&client->policy);
    arena_free(&client->arena);
}
