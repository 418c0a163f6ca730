/* A serving rank's traffic with the worker ranks. */
#include <math.h>
#include <sys/prctl.h>

#include "core/engine/checkpoint/state.h"
#include "core/exec/cluster/cluster.h"
#include "core/run/exchange.h"

bool serving_rank_create(struct serving_rank *serving, struct run *run, struct network *network,
                         struct checkpoint *checkpoint) {
    const struct job *job = run->job;
    const uint32_t workers = job->settings.workers;
    *serving =
        (struct serving_rank){.run = run,
                              .network = network,
                              .max_span = memory_installed(),
                              .requests = arena_alloc(&run->arena, workers, sizeof(struct received_request)),
                              .times = arena_alloc(&run->arena, workers, sizeof(struct request_times)),
                              .incoming = arena_alloc(&run->arena, workers, sizeof(uint64_t)),
                              .arrived = arena_alloc(&run->arena, workers, sizeof(bool)),
                              .order = fifo_create(&run->arena, workers)};
    run->executor = "mpi";
    prctl(PR_SET_TIMERSLACK, 1); /* or every sleep between polls would be 50 microseconds longer */
    for (uint32_t index = 0; index < workers; index++) {
        struct received_request *received = &serving->requests[index];
        received->answer.may_borrow = true;
        struct dispatcher_worker *worker = &run->dispatcher.workers[index];
        if (!worker->waiting)
            continue;
        /* The checkpoint has the whole of an open request, and this rank needs only its slice. */
        struct arena scratch = {0};
        struct received_request whole = {0};
        request_load(&whole, &scratch, checkpoint, job, index);
        worker->waiting = request_reaches(&whole.request.header, job, run->role.rank);
        bool ok = !checkpoint->damaged;
        if (ok && worker->waiting)
            ok = request_round_trip(received, &run->arena, &whole.request, job, run->role.rank) &&
                 dispatcher_restore_request(&run->dispatcher, &received->request, &received->answer);
        arena_free(&scratch);
        if (!ok)
            return refuse(&run->error, "cannot resume: the checkpoint lacks the request of worker %u", index);
    }
    return true;
}

/* If the policy answers a push of weights with weights of its own, those take the push's place. */
static void answer_in_place(const struct job *job, struct received_request *received) {
    const struct request *request = &received->request;
    if (request->header.kind != REQUEST_PUSH || !request->header.has_vector)
        return;
    const struct server_spec *spec = &job->servers[request->header.target];
    if (!spec->sparse && (spec->policy->as.policy.flags & SSPFW_POLICY_PUSHES_WEIGHTS))
        received->answer.values.weights = (float *)request->vector.values;
}

static bool unpack(struct serving_rank *serving, const struct message *message) {
    struct run *run = serving->run;
    const uint32_t index = message->header.number;
    struct received_request *received = &serving->requests[index];
    const uint64_t size = serving->incoming[index];
    serving->incoming[index] = 0;
    serving->arrived[index] = true;
    if (!request_unpack(received, &run->arena, size, run->job, run->role.rank) ||
        received->request.header.worker != index)
        return network_reject(serving->network, message);
    answer_in_place(run->job, received);
    return true;
}

bool serving_rank_receive(struct serving_rank *serving, struct message *message) {
    if (message->header.kind == MESSAGE_ARRIVED)
        return unpack(serving, message);
    struct run *run = serving->run;
    const struct message_header *header = &message->header;
    const uint32_t index = header->number;
    if (header->kind != MESSAGE_REQUEST || header->count != 1 + REQUEST_SPANS ||
        index >= run->job->settings.workers || message->from != rank_of_worker(run->job, index) ||
        serving->incoming[index] || serving->arrived[index] || run->dispatcher.workers[index].waiting)
        return network_reject(serving->network, message);
    uint64_t size = 0;
    for (size_t i = 1; i <= REQUEST_SPANS; i++) {
        if (header->sizes[i] > serving->max_span)
            return network_reject(serving->network, message);
        size += header->sizes[i];
    }
    serving->incoming[index] = size;
    struct buffer *buffer = &serving->requests[index].bytes;
    if (size > buffer->capacity) /* or the old and the new memory would both be resident as it grows */
        memory_discard(buffer->bytes, buffer->capacity);
    void *bytes = buffer_reserve(buffer, &run->arena, size);
    return network_read(serving->network, message, &serving->times[index], sizeof(struct request_times)) &&
           (network_read_later(serving->network, message, bytes) || unpack(serving, message));
}

/* An answer that borrows the server's weights would have to be through before the next request is handled, so
 * one slow link would stall all workers. It gets a copy, in the memory of its request, which has been used.
 */
static void stop_borrowing(struct run *run, struct received_request *received) {
    const struct request_header *header = &received->request.header;
    const struct server *server = is_for_server(header) ? &run->dispatcher.servers[header->target] : NULL;
    if (!server || received->answer.weights != server->values.weights)
        return;
    const uint64_t size = server->slice.count * sizeof(float);
    received->answer.weights =
        memcpy(buffer_reserve(&received->bytes, &run->arena, size), server->values.weights, size);
}

static bool handle_request(struct serving_rank *serving, uint32_t index, double now) {
    struct run *run = serving->run;
    struct worker_times *times = &run->workers[index].times;
    struct received_request *received = &serving->requests[index];
    times_import(times, &serving->times[index]);
    if (received->request.header.kind == REQUEST_JOIN)
        times->finished = now;
    serving->arrived[index] = false;
    return run_exchange(run, &received->request, &received->answer, now);
}

bool serving_rank_handle(struct serving_rank *serving, uint32_t order, double now) {
    struct run *run = serving->run;
    const uint32_t workers = run->job->settings.workers;
    if (!(order < workers    ? handle_request(serving, order, now)
          : order == workers ? run_notify(run, (struct notice){.kind = NOTICE_WAKE}, now)
                             : run_notify(run, (struct notice){NOTICE_TIMER, order - workers - 1}, now)))
        return false;
    for (uint32_t i = 0; run->dispatcher.is_leader && i < run->dispatcher.abandoned.count; i++) {
        const uint32_t slot = run->dispatcher.abandoned.workers[i];
        network_send(serving->network, rank_of_worker(run->job, slot), MESSAGE_ABANDON, slot,
                     &(struct span){&run->dispatcher.workers[slot].requests, sizeof(uint64_t)}, 1);
    }
    const bool answers_all = run->dispatcher.ready.count == run->dispatcher.remaining;
    for (uint32_t i = 0; i < run->dispatcher.ready.count; i++) {
        const uint32_t answered = run->dispatcher.ready.workers[i];
        struct span spans[ANSWER_SPANS];
        if (!answers_all)
            stop_borrowing(run, &serving->requests[answered]);
        answer_pack(spans, &serving->requests[answered], run->job, run->role.rank);
        network_send(serving->network, rank_of_worker(run->job, answered), MESSAGE_ANSWER, answered, spans,
                     ANSWER_SPANS);
        times_note_answer(&run->workers[answered].times, run->workers[answered].overlap, now);
    }
    return !answers_all || network_flush(serving->network);
}
