/* A worker in a checkpoint, with its open request. */
#include "core/engine/checkpoint/state.h"
#include "core/store/checkpoint_file.h"

static bool has_open_request(const struct worker *worker) {
    return worker->waiting || (worker->left && !worker->leave_handled);
}

/* The assignment that a slot is working on, and that of an answer which it has yet to receive. */
static void archive_assignments(struct worker *worker, struct archive *part) {
    const uint32_t population = worker->job->settings.population;
    struct assignment present = {worker->participant, worker->client.abi.steps_per_push, worker->steps};
    ARCHIVE(part, present);
    ARCHIVE(part, worker->client.answer.assignment);
    part->owner->damaged |=
        present.participant >= population || worker->client.answer.assignment.participant >= population;
    if (part->owner->loading && !part->owner->damaged)
        trainer_assign(worker, present);
}

static void archive_progress(struct worker *worker, struct checkpoint *checkpoint) {
    struct archive *part = checkpoint_part(checkpoint, "worker.%u", worker->index);
    ARCHIVE(part, worker->steps);
    ARCHIVE(part, worker->requests);
    ARCHIVE(part, worker->allowance);
    ARCHIVE(part, worker->converged);
    ARCHIVE(part, worker->left);
    ARCHIVE(part, worker->leave_handled);
    ARCHIVE(part, worker->waiting);
    if (worker->is_slot)
        archive_assignments(worker, part);
    if (worker->plugin_worker)
        plugin_worker_archive(worker->plugin_worker, part);
    else
        client_archive_persistent(&worker->client, part);
    if (!worker->plugin_worker && !worker->leave_handled)
        client_archive_push(&worker->client, part);
    if (!checkpoint->loading && !worker->restarting)
        return;
    part = checkpoint_part(checkpoint, "restarting.%u", worker->index);
    if (!checkpoint->loading || part->size > 0)
        ARCHIVE(part, worker->restarting);
    checkpoint->needs_format_2 |= worker->restarting;
}

void worker_save(struct worker *worker, struct checkpoint *checkpoint) {
    archive_progress(worker, checkpoint);
    if (!has_open_request(worker))
        return;
    struct packed_request packed = {0};
    request_pack(&packed, &checkpoint->arena, &worker->request, worker->job, SINGLE_PROCESS);
    const bool has_rows =
        is_for_server(&worker->request.header) && worker->job->servers[worker->request.header.target].sparse;
    struct archive *part =
        checkpoint_part(checkpoint, has_rows ? "sparse_request.%u" : "request.%u", worker->index);
    archive_bytes(part, (void *)packed.spans[0].bytes, packed.spans[0].size);
    for (size_t i = 1; i < REQUEST_SPANS; i++)
        archive_array(part, (void *)packed.spans[i].bytes, packed.spans[i].size);
}

void request_load(struct received_request *received, struct arena *arena, struct checkpoint *checkpoint,
                  const struct job *job, uint32_t index) {
    struct archive *part = checkpoint_part(checkpoint, "sparse_request.%u", index);
    const bool has_rows = part->size > 0;
    if (!has_rows)
        part = checkpoint_part(checkpoint, "request.%u", index);
    archive_bytes(part, buffer_reserve(&received->bytes, arena, part->size), part->size);
    uint64_t size = part->size;
    if ((!has_rows && !request_upgrade(received, arena, &size, job)) ||
        !request_unpack(received, arena, size, job, SINGLE_PROCESS) ||
        received->request.header.worker != index)
        checkpoint->damaged = true;
}

static void load_request(struct worker *worker, struct checkpoint *checkpoint) {
    struct received_request received = {0};
    request_load(&received, &worker->loaded_request, checkpoint, worker->job, worker->index);
    const struct request_header *header = &received.request.header;
    const struct plugin_worker *plugin_worker = worker->plugin_worker;
    if (plugin_worker && !checkpoint->damaged)
        checkpoint->damaged = is_for_server(header)
                                  ? !plugin_worker->replicas[header->target]
                                  : header->kind == REQUEST_TAKE && !plugin_worker->queues[header->target];
    if (checkpoint->damaged)
        return;
    worker->request = received.request;
    worker_prepare_answer(worker);
}

/* A built-in worker joins with a request of its own. A plugin worker only needs its first pulls queued. */
static void prepare_to_join(struct worker *worker, bool joins) {
    worker->joining = joins && !worker->plugin_worker;
    if (!joins || !worker->plugin_worker)
        return;
    worker->left = worker->leave_handled = false;
    worker->allowance = 0;
    plugin_worker_join(worker->plugin_worker);
}

/* The dispatcher's count of the worker's requests shows whether the open one had been handled. */
bool worker_load(struct worker *worker, struct checkpoint *checkpoint, const struct resumption *resumption) {
    const struct stored_worker stored = stored_worker_load(checkpoint, worker->index);
    if (resumption->workers_lost) {
        worker->steps = stored.steps;
        worker->requests = stored.requests;
        worker->left = worker->leave_handled = stored.left;
    } else {
        archive_progress(worker, checkpoint);
        worker->unsent = worker->requests != stored.requests;
    }
    if (worker->unsent && worker->left && resumption->budget_changed) { /* it had only been about to leave */
        worker->unsent = worker->left = false;
        worker->requests--;
    }
    if (has_open_request(worker))
        load_request(worker, checkpoint);
    if (stored_worker_gains_step(&stored, resumption, worker->index)) {
        worker->allowance = stored.steps + 1;
        if (worker->answer)
            worker->answer->header.allowance = worker->allowance;
    }
    prepare_to_join(worker, stored_worker_joins(&stored, resumption));
    return worker->waiting && !worker->unsent && !stored.waiting;
}

struct span worker_encode(struct worker *worker, struct arena *arena) {
    struct checkpoint checkpoint = {.metadata = json_object()};
    struct span encoded = {0};
    worker_save(worker, &checkpoint);
    encoded.bytes = checkpoint_encode(&checkpoint, arena, &encoded.size);
    checkpoint_free(&checkpoint);
    return encoded;
}

/* Whether a built-in worker's push under way is one that it could have begun. */
static bool has_possible_push(const struct worker *worker) {
    const struct client *client = &worker->client;
    return worker->plugin_worker ||
           (client->abi.steps_per_push > 0 && client->push_header.steps <= client->abi.steps_per_push &&
            (client->begun || client->push_header.steps == 0));
}

static bool flags_agree(const struct worker *worker) {
    return !(worker->left && worker->waiting) && (worker->left || !worker->leave_handled) &&
           (!has_open_request(worker) || worker->left == (worker->request.header.kind == REQUEST_LEAVE));
}

bool worker_decode(struct worker *worker, struct span bytes, uint64_t handled) {
    struct checkpoint checkpoint = {0};
    bool whole = !checkpoint_decode(&checkpoint, bytes.bytes, bytes.size);
    if (whole) {
        archive_progress(worker, &checkpoint);
        if (has_open_request(worker))
            load_request(worker, &checkpoint);
        whole = !checkpoint.damaged && flags_agree(worker) && has_possible_push(worker);
    }
    checkpoint_free(&checkpoint);
    worker->joining = false;
    worker->unsent = worker->requests == handled + 1 && has_open_request(worker);
    return whole && (worker->unsent || worker->requests == handled);
}
