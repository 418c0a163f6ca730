/* A worker plugin's step, and the requests that follow from it. */
#include "core/engine/worker/plugin_worker.h"

#include <inttypes.h>
#include <string.h>

#include "core/data/row_format.h"

static const unsigned max_pending = 1 << 20; /* requests of one step */

bool plugin_worker_may_call(struct plugin_worker *worker, const char *call) {
    return REQUIRE(worker, worker->context, "`%s` may be called only in `step`", call) &&
           !instance_failed(&worker->instance) && worker->error->status == STATUS_DONE;
}

void *plugin_worker_enqueue(struct plugin_worker *worker, struct pending_request request, uint64_t size) {
    struct arena *arena = &worker->instance.arena;
    request.payload_offset = (worker->payload_bytes + 7) / 8 * 8; /* aligned for a metric report */
    const bool fits =
        worker->pending_count < max_pending && (size <= UINT32_MAX || size <= memory_installed() / 2);
    if (!REQUIRE(worker, fits, "the requests of one step are over %u, or do not fit in memory", max_pending))
        return NULL;
    worker->payload_bytes = request.payload_offset + size;
    worker->payloads =
        arena_grow(arena, worker->payloads, &worker->payload_capacity, worker->payload_bytes, 1);
    worker->pending = arena_grow(arena, worker->pending, &worker->pending_capacity, worker->pending_count + 1,
                                 sizeof request);
    worker->pending[worker->pending_count++] = request;
    return worker->payloads + request.payload_offset;
}

static void clear_pending(struct plugin_worker *worker) {
    worker->pending_count = worker->pending_sent = worker->payload_bytes = 0;
}

void plugin_worker_join(struct plugin_worker *worker) {
    clear_pending(worker);
    for (uint32_t i = 0; i < worker->job->server_count; i++)
        if (worker->replicas[i] && worker->replicas[i]->client.push_header.steps == 0)
            ENQUEUE(worker, 0, .kind = REQUEST_PULL, .target = i);
    if (worker->pending_count == 0)
        ENQUEUE(worker, 0, .kind = REQUEST_REPORT);
}

/* What the plugin gets as its sspfw_step. */
struct step_call {
    sspfw_step abi;
    struct plugin_worker *worker;
    bool leaves, stops;
};

static void read_rows(sspfw_step *abi, uint32_t split, const uint64_t *indices, uint64_t rows, float *x,
                      float *y) {
    struct plugin_worker *worker = ((struct step_call *)abi)->worker;
    const struct dataset *dataset = &worker->job->dataset;
    const uint64_t limit = split == SSPFW_TRAIN ? dataset->setup.train_rows : dataset->setup.test_rows;
    if (!worker->job->has_dataset || dataset->row_format.sparse)
        instance_fail(&worker->instance, "it reads rows, so the config needs a `dataset`, and a dense one");
    if (is_sequence(&dataset->row_format))
        instance_fail(
            &worker->instance,
            "it reads rows, and those of dataset `%s` are sequences, which only the built-in worker can read",
            dataset->instance.plugin->name);
    for (uint64_t i = 0; i < rows; i++)
        if (split > SSPFW_TEST || indices[i] >= limit)
            instance_fail(&worker->instance, "it reads row %" PRIu64 " of a split that has %" PRIu64,
                          indices[i], split > SSPFW_TEST ? 0 : limit);
    sspfw_batch batch = {
        .rows = rows, .training = split == SSPFW_TRAIN, .random = sspfw_random_bits(&worker->random)};
    batch.x = x;
    batch.y = y;
    if (plugin_worker_may_call(worker, "read") && rows > 0)
        dataset_read(dataset, split, indices, &batch, worker->error);
}

static void leave(sspfw_step *abi) {
    ((struct step_call *)abi)->leaves = true;
}

static void stop(sspfw_step *abi) {
    ((struct step_call *)abi)->leaves = ((struct step_call *)abi)->stops = true;
}

/* Moves the newest pending request to the front, so that it does not wait behind one that blocks. */
static void move_to_front(struct plugin_worker *worker) {
    const struct pending_request last = worker->pending[worker->pending_count - 1];
    memmove(worker->pending + 1, worker->pending, (worker->pending_count - 1) * sizeof last);
    worker->pending[0] = last;
}

/* Adds a request with the step's metric values. If there are none, and nothing else is pending, an empty
 * report still counts the steps. */
static void add_report(struct plugin_worker *worker) {
    uint64_t count = 0;
    for (const struct metric_handle *metric = worker->metrics; metric; metric = metric->next)
        count += metric->unsent.count > 0;
    if (count == 0 && worker->pending_count > 0)
        return;
    struct metric_report *reports =
        ENQUEUE(worker, count * sizeof *reports, .kind = REQUEST_REPORT, .value_count = count);
    if (!reports)
        return;
    for (struct metric_handle *metric = worker->metrics; metric; metric = metric->next) {
        if (metric->unsent.count > 0)
            *reports++ = metric->unsent;
        metric->unsent = (struct metric_report){.metric = metric->unsent.metric};
    }
    move_to_front(worker);
}

/* Drops each pull from a server with a push under way: it would replace the weights of that push. */
static void drop_needless_pulls(struct plugin_worker *worker) {
    uint64_t count = 0;
    for (uint64_t i = 0; i < worker->pending_count; i++) {
        const struct pending_request request = worker->pending[i];
        if (request.kind != REQUEST_PULL || worker->replicas[request.target]->client.push_header.steps == 0)
            worker->pending[count++] = request;
    }
    worker->pending_count = count;
}

static bool end_step(struct plugin_worker *worker, struct error *error) {
    for (uint32_t i = 0; i < worker->job->queue_count; i++)
        if (worker->queues[i]) {
            worker->queues[i]->abi.count = 0;
            worker->queues[i]->take_pending = false;
        }
    for (uint32_t i = 0; i < worker->job->server_count; i++) {
        struct replica *replica = worker->replicas[i];
        if (!replica)
            continue;
        replica->forwarded = replica->pushed = false;
        replica->abi.renewed = 0;
        if (!client_ok(&replica->client, error))
            return false;
    }
    return true;
}

bool plugin_worker_step(struct plugin_worker *worker, struct thread_context *context, uint64_t key,
                        uint64_t steps, bool *leaves, struct error *error) {
    struct step_call call = {.abi = {steps, sspfw_random_key(key, steps), read_rows, leave, stop},
                             .worker = worker};
    clear_pending(worker);
    for (uint32_t i = 0; i < worker->job->server_count; i++)
        if (worker->replicas[i] && worker->replicas[i]->uses && !worker->replicas[i]->client.begun)
            client_begin(&worker->replicas[i]->client);
    worker->context = context;
    worker->error = error;
    worker->random = sspfw_random_key(call.abi.random, STREAM_MODEL);
    const int32_t result = worker->instance.plugin->as.worker.step(worker->instance.self, &call.abi);
    worker->context = NULL;
    worker->error = NULL;
    worker->unreported_steps++;
    *leaves = call.leaves;
    drop_needless_pulls(worker);
    if (call.stops && ENQUEUE(worker, 0, .kind = REQUEST_STOP))
        move_to_front(worker);
    if (worker->pending_count > 0 || worker->unreported_steps >= worker->max_unreported_steps)
        add_report(worker);
    return error->status == STATUS_DONE && instance_succeeded(&worker->instance, result, error) &&
           end_step(worker, error);
}

/* Whether another worker could be waiting for this one at a queue, or at a server other than `server`. */
static bool may_block_others(const struct plugin_worker *worker, uint32_t server) {
    for (uint32_t i = 0; i < worker->job->queue_count; i++)
        if (worker->queues[i])
            return true;
    for (uint32_t i = 0; i < worker->job->server_count; i++)
        if (i != server && worker->replicas[i] && worker->replicas[i]->uses &&
            worker->job->servers[i].policy->as.policy.turn)
            return true;
    return false;
}

/* The server for which the worker holds gradients that it must push before leaving, or NONE. The plugin did
 * not ask for this push, so it is left out if waiting for its answer could deadlock. */
static uint32_t unfinished_push(const struct plugin_worker *worker) {
    for (uint32_t i = 0; i < worker->job->server_count; i++)
        if (worker->replicas[i] && worker->replicas[i]->client.push_header.steps > 0 &&
            !(worker->job->servers[i].policy->as.policy.turn && may_block_others(worker, i)))
            return i;
    return NONE;
}

bool plugin_worker_has_request(const struct plugin_worker *worker, bool leaving) {
    return worker->pending_sent < worker->pending_count ||
           (leaving && (worker->unreported_steps > 0 || unfinished_push(worker) != NONE));
}

bool plugin_worker_make_request(struct plugin_worker *worker, struct request *request, struct error *error) {
    if (worker->pending_sent == worker->pending_count && worker->unreported_steps > 0) {
        clear_pending(worker);
        add_report(worker);
    }
    const struct pending_request next =
        worker->pending_sent < worker->pending_count
            ? worker->pending[worker->pending_sent++]
            : (struct pending_request){.kind = REQUEST_PUSH, .target = unfinished_push(worker)};
    *request = (struct request){.header = {.kind = (uint8_t)next.kind,
                                           .value_count = next.value_count,
                                           .wanted_count = next.wanted_count},
                                .payload = worker->payloads + next.payload_offset};
    const bool has_client = is_for_server(&request->header) || next.kind == REQUEST_SAVE;
    struct client *client = has_client ? &worker->replicas[next.target]->client : NULL;
    if (client && next.kind == REQUEST_PUSH)
        client_push(client, request, next.of_weights == 1);
    else if (client && next.kind == REQUEST_PULL)
        request->header.base_version = client->answer.header.version;
    else if (client)
        request->header.base_version = next.version;
    if (client)
        request->header.wanted_count = client->spec->layout->weights;
    request->header.target = next.target;
    request->header.worker_steps = worker->unreported_steps;
    request->header.steps_per_push = worker->max_unreported_steps;
    worker->unreported_steps = 0;
    return !client || client_ok(client, error);
}

void queue_handle_reserve(struct queue_handle *handle, uint64_t records) {
    handle->abi.records = handle->records =
        arena_grow(&handle->worker->instance.arena, handle->records, &handle->record_capacity, records,
                   handle->record_size);
}

struct answer *plugin_worker_answer_for(struct plugin_worker *worker, const struct request_header *header) {
    if (is_for_server(header))
        return &worker->replicas[header->target]->client.answer;
    if (header->kind == REQUEST_TAKE) {
        queue_handle_reserve(worker->queues[header->target], header->wanted_count);
        worker->answer.records = worker->queues[header->target]->records;
    }
    return &worker->answer;
}

void plugin_worker_receive(struct plugin_worker *worker, const struct request_header *header) {
    if (header->kind == REQUEST_TAKE)
        worker->queues[header->target]->abi.count = worker->answer.header.outcome;
    if (!is_for_server(header))
        return;
    struct replica *replica = worker->replicas[header->target];
    const struct answer_header *answer = &replica->client.answer.header;
    replica->abi.version = answer->version;
    replica->abi.rate = answer->rate;
    replica->abi.renewed |= !answer->unchanged;
    replica->client.begun = replica->client.begun && answer->unchanged;
    if (header->kind == REQUEST_PUSH)
        replica->abi.verdict = answer->outcome ? SSPFW_ACCEPTED : SSPFW_REJECTED;
}

void plugin_worker_destroy(struct plugin_worker *worker) {
    if (worker->instance.self && worker->instance.plugin->as.worker.destroy)
        worker->instance.plugin->as.worker.destroy(worker->instance.self);
    for (uint32_t i = 0; worker->replicas && i < worker->job->server_count; i++)
        if (worker->replicas[i])
            client_destroy(&worker->replicas[i]->client);
    for (struct updater *updater = worker->updaters; updater; updater = updater->next)
        optimizer_destroy(&updater->optimizer);
    instance_stop(&worker->instance);
}
