/* A plugin worker in a checkpoint, at any point between two of its steps. */
#include "core/base/minmax.h"
#include "core/engine/checkpoint/state.h"

_Static_assert(sizeof(struct pending_request) == 32, "it is stored as it is");

struct plugin_archive {
    sspfw_archive abi; /* first, so that `transfer` can cast it */
    struct archive *part;
};

static void transfer(sspfw_archive *abi, void *bytes, uint64_t size) {
    archive_bytes(((struct plugin_archive *)abi)->part, bytes, size);
}

static void archive_replica(struct replica *replica, struct archive *part) {
    ARCHIVE(part, replica->abi.version);
    ARCHIVE(part, replica->abi.rate);
    ARCHIVE(part, replica->abi.renewed);
    ARCHIVE(part, replica->abi.verdict);
    ARCHIVE(part, replica->rows);
    client_archive_persistent(&replica->client, part);
    client_archive_push(&replica->client, part);
    /* With no push under way the client has not saved the gradient, but the plugin may still read it. */
    if (replica->client.push_header.steps == 0)
        floats_archive(replica->abi.gradient, replica->abi.count, part);
}

/* Records that have arrived but are not yet received are counted only in the answer. That answer may be from
 * another queue, in which case a few records too many are saved. */
static void archive_queue_handle(struct plugin_worker *worker, struct queue_handle *handle,
                                 struct archive *part) {
    uint64_t count = max_u64(handle->abi.count, worker->answer.header.outcome);
    count = min_u64(count, min_u64(handle->record_capacity, handle->abi.capacity));
    archive_count(part, &count, handle->abi.capacity);
    archive_count(part, &handle->abi.count, count);
    queue_handle_reserve(handle, count);
    archive_bytes(part, handle->records, count * handle->record_size);
}

/* Whether a loaded request is one that the plugin could have made. */
static bool is_possible(const struct plugin_worker *worker, const struct pending_request *pending) {
    const struct job *job = worker->job;
    const struct request request = {.header = {.kind = (uint8_t)pending->kind,
                                               .target = pending->target,
                                               .value_count = pending->value_count}};
    const bool for_queue = is_for_queue(&request.header);
    if (pending->kind >= REQUEST_KINDS || pending->payload_offset > worker->payload_bytes ||
        pending->target >= (for_queue ? job->queue_count : job->server_count))
        return false;
    const struct replica *replica = for_queue ? NULL : worker->replicas[pending->target];
    if (is_for_server(&request.header))
        return replica && (pending->kind == REQUEST_PULL || (pending->kind == REQUEST_PUSH && replica->uses));
    if (pending->kind == REQUEST_LEAVE || (for_queue && !worker->queues[pending->target]))
        return false;
    if (pending->kind == REQUEST_TAKE)
        return pending->wanted_count <= job->queues[pending->target].capacity;
    const uint64_t size = request_bytes(&request, job) - sizeof(struct request_frame);
    return (pending->kind != REQUEST_SAVE || replica) && pending->value_count <= worker->payload_bytes &&
           size <= worker->payload_bytes - pending->payload_offset;
}

static void archive_pending(struct plugin_worker *worker, struct archive *part) {
    struct arena *arena = &worker->instance.arena;
    const bool loading = part->owner->loading;
    ARCHIVE(part, worker->unreported_steps);
    archive_count(part, &worker->pending_count,
                  loading ? part->size / sizeof(struct pending_request) : NO_LIMIT);
    archive_count(part, &worker->pending_sent, worker->pending_count);
    archive_count(part, &worker->payload_bytes, loading ? part->size : NO_LIMIT);
    worker->pending = arena_grow(arena, worker->pending, &worker->pending_capacity, worker->pending_count,
                                 sizeof(struct pending_request));
    worker->payloads =
        arena_grow(arena, worker->payloads, &worker->payload_capacity, worker->payload_bytes, 1);
    archive_bytes(part, worker->pending, worker->pending_count * sizeof(struct pending_request));
    archive_bytes(part, worker->payloads, worker->payload_bytes);
    for (uint64_t i = 0; i < worker->pending_count; i++)
        part->owner->damaged |= !is_possible(worker, &worker->pending[i]);
}

void plugin_worker_archive(struct plugin_worker *worker, struct archive *part) {
    const sspfw_worker *callbacks = &worker->instance.plugin->as.worker;
    ARCHIVE(part, worker->answer.header);
    archive_pending(worker, part);
    for (uint32_t i = 0; i < worker->job->server_count; i++)
        if (worker->replicas[i])
            archive_replica(worker->replicas[i], part);
    for (uint32_t i = 0; i < worker->job->queue_count; i++)
        if (worker->queues[i])
            archive_queue_handle(worker, worker->queues[i], part);
    for (struct metric_handle *metric = worker->metrics; metric; metric = metric->next) {
        ARCHIVE(part, metric->unsent.count);
        ARCHIVE(part, metric->unsent.sum);
        ARCHIVE(part, metric->unsent.last);
    }
    for (struct updater *updater = worker->updaters; updater; updater = updater->next)
        optimizer_archive(&updater->optimizer, part);
    saved_memory_archive(&worker->instance, part);
    struct plugin_archive archive = {{part->owner->loading, transfer}, part};
    if (callbacks->archive)
        callbacks->archive(worker->instance.self, &archive.abi);
    if (part->owner->loading && (part->position != part->size || instance_failed(&worker->instance)))
        part->owner->damaged = true;
}
