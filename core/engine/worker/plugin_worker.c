/* A worker plugin's step, and the requests that follow from it. */
#include "core/engine/worker/plugin_worker.h"

#include <inttypes.h>
#include <sspfw/random.h>
#include <string.h>

static const unsigned max_pending = 1 << 20; /* requests of one step */

bool plugin_worker_may_call(struct plugin_worker *owner, const char *call) {
    if (!owner->context)
        instance_fail(&owner->instance, "`%s` may be called only in `step`", call);
    return owner->context && !instance_failed(&owner->instance) && owner->error->status == STATUS_DONE;
}

void *plugin_worker_enqueue(struct plugin_worker *owner, struct pending_request request, uint64_t size) {
    struct arena *arena = &owner->instance.arena;
    request.payload_offset = (owner->payload_bytes + 7) / 8 * 8; /* aligned for a metric report */
    if (owner->pending_count == max_pending || (size > UINT32_MAX && size > memory_installed() / 2)) {
        instance_fail(&owner->instance, "the requests of one step are over %u, or do not fit in memory",
                      max_pending);
        return NULL;
    }
    owner->payload_bytes = request.payload_offset + size;
    owner->payloads = arena_grow(arena, owner->payloads, &owner->payload_capacity, owner->payload_bytes, 1);
    owner->pending =
        arena_grow(arena, owner->pending, &owner->pending_capacity, owner->pending_count + 1, sizeof request);
    owner->pending[owner->pending_count++] = request;
    return owner->payloads + request.payload_offset;
}

static void clear_pending(struct plugin_worker *owner) {
    owner->pending_count = owner->pending_sent = owner->payload_bytes = 0;
}

void plugin_worker_join(struct plugin_worker *owner) {
    clear_pending(owner);
    for (uint32_t i = 0; i < owner->job->server_count; i++)
        if (owner->replicas[i] && owner->replicas[i]->client.push_header.steps == 0)
            ENQUEUE(owner, 0, .kind = REQUEST_PULL, .target = i);
    if (owner->pending_count == 0)
        ENQUEUE(owner, 0, .kind = REQUEST_REPORT);
}

/* What the plugin gets as its sspfw_step. */
struct step_call {
    sspfw_step abi;
    struct plugin_worker *owner;
    bool leaves, stops;
};

static void read_rows(sspfw_step *abi, uint32_t split, const uint64_t *indices, uint64_t rows, float *x,
                      float *y) {
    struct plugin_worker *owner = ((struct step_call *)abi)->owner;
    const struct dataset *dataset = &owner->job->dataset;
    const uint64_t limit = split == SSPFW_TRAIN ? dataset->setup.train_rows : dataset->setup.test_rows;
    if (!owner->job->has_dataset || dataset->row_format.sparse)
        instance_fail(&owner->instance, "it reads rows, so the config needs a `dataset`, and a dense one");
    for (uint64_t i = 0; i < rows; i++)
        if (split > SSPFW_TEST || indices[i] >= limit)
            instance_fail(&owner->instance, "it reads row %" PRIu64 " of a split that has %" PRIu64,
                          indices[i], split > SSPFW_TEST ? 0 : limit);
    sspfw_batch batch = {
        .rows = rows, .training = split == SSPFW_TRAIN, .random = sspfw_random_bits(&owner->random)};
    batch.x = x;
    batch.y = y;
    if (plugin_worker_may_call(owner, "read") && rows > 0)
        dataset_read(dataset, split, indices, &batch, owner->error);
}

static void leave(sspfw_step *abi) {
    ((struct step_call *)abi)->leaves = true;
}

static void stop(sspfw_step *abi) {
    ((struct step_call *)abi)->leaves = ((struct step_call *)abi)->stops = true;
}

/* Moves the newest pending request to the front, so that it does not wait behind one that blocks. */
static void move_to_front(struct plugin_worker *owner) {
    const struct pending_request last = owner->pending[owner->pending_count - 1];
    memmove(owner->pending + 1, owner->pending, (owner->pending_count - 1) * sizeof last);
    owner->pending[0] = last;
}

/* Adds a request with the step's metric values. If there are none, and nothing else is pending, an empty
 * report still counts the steps. */
static void add_report(struct plugin_worker *owner) {
    uint64_t count = 0;
    for (const struct metric_handle *each = owner->metrics; each; each = each->next)
        count += each->unsent.count > 0;
    if (count == 0 && owner->pending_count > 0)
        return;
    struct metric_report *reports =
        ENQUEUE(owner, count * sizeof *reports, .kind = REQUEST_REPORT, .values = count);
    if (!reports)
        return;
    for (struct metric_handle *each = owner->metrics; each; each = each->next) {
        if (each->unsent.count > 0)
            *reports++ = each->unsent;
        each->unsent = (struct metric_report){.metric = each->unsent.metric};
    }
    move_to_front(owner);
}

/* Drops each pull from a server with a push under way: it would replace the weights of that push. */
static void drop_needless_pulls(struct plugin_worker *owner) {
    uint64_t count = 0;
    for (uint64_t i = 0; i < owner->pending_count; i++) {
        const struct pending_request request = owner->pending[i];
        if (request.kind != REQUEST_PULL || owner->replicas[request.target]->client.push_header.steps == 0)
            owner->pending[count++] = request;
    }
    owner->pending_count = count;
}

static bool end_step(struct plugin_worker *owner, struct error *error) {
    for (uint32_t i = 0; i < owner->job->queue_count; i++)
        if (owner->queues[i]) {
            owner->queues[i]->abi.count = 0;
            owner->queues[i]->take_pending = false;
        }
    for (uint32_t i = 0; i < owner->job->server_count; i++) {
        struct replica *replica = owner->replicas[i];
        if (!replica)
            continue;
        replica->forwarded = replica->pushed = false;
        replica->abi.renewed = 0;
        if (!client_ok(&replica->client, error))
            return false;
    }
    return true;
}

bool plugin_worker_step(struct plugin_worker *owner, struct thread_context *context, uint64_t key,
                        uint64_t steps, bool *leaves, struct error *error) {
    struct step_call call = {.abi = {steps, sspfw_random_key(key, steps), read_rows, leave, stop},
                             .owner = owner};
    clear_pending(owner);
    for (uint32_t i = 0; i < owner->job->server_count; i++)
        if (owner->replicas[i] && owner->replicas[i]->uses && !owner->replicas[i]->client.begun)
            client_begin(&owner->replicas[i]->client);
    owner->context = context;
    owner->error = error;
    owner->random = sspfw_random_key(call.abi.random, STREAM_MODEL);
    const int32_t result = owner->instance.plugin->as.worker.step(owner->instance.self, &call.abi);
    owner->context = NULL;
    owner->error = NULL;
    owner->unreported_steps++;
    *leaves = call.leaves;
    drop_needless_pulls(owner);
    if (call.stops && ENQUEUE(owner, 0, .kind = REQUEST_STOP))
        move_to_front(owner);
    if (owner->pending_count > 0 || owner->unreported_steps >= owner->max_unreported_steps)
        add_report(owner);
    return error->status == STATUS_DONE && instance_succeeded(&owner->instance, result, error) &&
           end_step(owner, error);
}

/* Whether another worker could be waiting for this one at a queue, or at a server other than `server`. */
static bool may_block_others(const struct plugin_worker *owner, uint32_t server) {
    for (uint32_t i = 0; i < owner->job->queue_count; i++)
        if (owner->queues[i])
            return true;
    for (uint32_t i = 0; i < owner->job->server_count; i++)
        if (i != server && owner->replicas[i] && owner->replicas[i]->uses &&
            owner->job->servers[i].policy->as.policy.turn)
            return true;
    return false;
}

/* The server for which the worker holds gradients that it must push before leaving, or NONE. The plugin did
 * not ask for this push, so it is left out if waiting for its answer could deadlock. */
static uint32_t unfinished_push(const struct plugin_worker *owner) {
    for (uint32_t i = 0; i < owner->job->server_count; i++)
        if (owner->replicas[i] && owner->replicas[i]->client.push_header.steps > 0 &&
            !(owner->job->servers[i].policy->as.policy.turn && may_block_others(owner, i)))
            return i;
    return NONE;
}

bool plugin_worker_has_request(const struct plugin_worker *owner, bool leaving) {
    return owner->pending_sent < owner->pending_count ||
           (leaving && (owner->unreported_steps > 0 || unfinished_push(owner) != NONE));
}

bool plugin_worker_make_request(struct plugin_worker *owner, struct request *request, struct error *error) {
    if (owner->pending_sent == owner->pending_count && owner->unreported_steps > 0) {
        clear_pending(owner);
        add_report(owner);
    }
    const struct pending_request next =
        owner->pending_sent < owner->pending_count
            ? owner->pending[owner->pending_sent++]
            : (struct pending_request){.kind = REQUEST_PUSH, .target = unfinished_push(owner)};
    *request =
        (struct request){.header = {.kind = (uint8_t)next.kind, .values = next.values, .wanted = next.wanted},
                         .payload = owner->payloads + next.payload_offset};
    const bool has_client = is_for_server(&request->header) || next.kind == REQUEST_SAVE;
    struct client *client = has_client ? &owner->replicas[next.target]->client : NULL;
    if (client && next.kind == REQUEST_PUSH)
        client_push(client, request, next.values == 1);
    else if (client && next.kind == REQUEST_PULL)
        request->header.base_version = client->answer.header.version;
    else if (client)
        request->header.base_version = next.wanted;
    if (client)
        request->header.wanted = client->spec->layout->weights;
    request->header.target = next.target;
    request->header.worker_steps = owner->unreported_steps;
    request->header.steps_per_push = owner->max_unreported_steps;
    owner->unreported_steps = 0;
    return !client || client_ok(client, error);
}

void queue_handle_reserve(struct queue_handle *handle, uint64_t records) {
    handle->abi.records = handle->records =
        arena_grow(&handle->owner->instance.arena, handle->records, &handle->record_capacity, records,
                   handle->record_size);
}

struct answer *plugin_worker_answer_for(struct plugin_worker *owner, const struct request_header *header) {
    if (is_for_server(header))
        return &owner->replicas[header->target]->client.answer;
    if (header->kind == REQUEST_TAKE) {
        queue_handle_reserve(owner->queues[header->target], header->wanted);
        owner->answer.records = owner->queues[header->target]->records;
    }
    return &owner->answer;
}

void plugin_worker_receive(struct plugin_worker *owner, const struct request_header *header) {
    if (header->kind == REQUEST_TAKE)
        owner->queues[header->target]->abi.count = owner->answer.header.outcome;
    if (!is_for_server(header))
        return;
    struct replica *replica = owner->replicas[header->target];
    const struct answer_header *answer = &replica->client.answer.header;
    replica->abi.version = answer->version;
    replica->abi.rate = answer->rate;
    replica->abi.renewed |= !answer->unchanged;
    replica->client.begun = replica->client.begun && answer->unchanged;
    if (header->kind == REQUEST_PUSH)
        replica->abi.verdict = answer->outcome ? SSPFW_ACCEPTED : SSPFW_REJECTED;
}

void plugin_worker_destroy(struct plugin_worker *owner) {
    if (owner->instance.self && owner->instance.plugin->as.worker.destroy)
        owner->instance.plugin->as.worker.destroy(owner->instance.self);
    for (uint32_t i = 0; owner->replicas && i < owner->job->server_count; i++)
        if (owner->replicas[i])
            client_destroy(&owner->replicas[i]->client);
    for (struct updater *each = owner->updaters; each; each = each->next)
        optimizer_destroy(&each->optimizer);
    instance_stop(&owner->instance);
}
