/* A serving rank's traffic with the worker ranks. */
#include <math.h>
#include <sys/prctl.h>

#include "core/engine/checkpoint/state.h"
#include "core/exec/cluster/cluster.h"
#include "core/run/exchange.h"
#include "core/run/snapshot.h"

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

bool serving_rank_receive(struct serving_rank *serving, struct message *message) {
    struct run *run = serving->run;
    const struct message_header *header = &message->header;
    const uint32_t index = header->number;
    if (header->kind != MESSAGE_REQUEST || header->count != 1 + REQUEST_SPANS ||
        index >= run->job->settings.workers || message->from != rank_of_worker(run->job, index) ||
        serving->arrived[index] || run->dispatcher.workers[index].waiting)
        return network_reject(serving->network, message);
    uint64_t size = 0;
    for (size_t i = 1; i <= REQUEST_SPANS; i++) {
        if (header->sizes[i] > serving->max_span)
            return network_reject(serving->network, message);
        size += header->sizes[i];
    }
    struct received_request *received = &serving->requests[index];
    char *at = buffer_reserve(&received->bytes, &run->arena, size);
    if (!network_read(serving->network, message, &serving->times[index], sizeof(struct request_times)))
        return false;
    for (size_t i = 1; i <= REQUEST_SPANS; at += header->sizes[i++])
        if (!network_read(serving->network, message, at, header->sizes[i]))
            return false;
    serving->arrived[index] = true;
    return (request_unpack(received, &run->arena, size, run->job, run->role.rank) &&
            received->request.header.worker == index) ||
           network_reject(serving->network, message);
}

bool serving_rank_handle(struct serving_rank *serving, uint32_t index, double now) {
    struct run *run = serving->run;
    struct worker_times *times = &run->workers[index].times;
    struct received_request *received = &serving->requests[index];
    const struct request_times *relative = &serving->times[index];
    times->sent = fmax(0, times->answered_at + relative->sent);
    times->sent_started = fmax(0, times->answered_at + relative->started);
    times->sent_finished = fmax(0, times->answered_at + relative->finished);
    if (received->request.header.kind == REQUEST_JOIN)
        times->finished = now;
    serving->arrived[index] = false;
    if (!run_exchange(run, &received->request, &received->answer, now))
        return false;
    for (uint32_t i = 0; i < run->dispatcher.ready.count; i++) {
        const uint32_t answered = run->dispatcher.ready.workers[i];
        struct span spans[ANSWER_SPANS];
        answer_pack(spans, &serving->requests[answered], run->job, run->role.rank);
        network_send(serving->network, rank_of_worker(run->job, answered), MESSAGE_ANSWER, answered, spans,
                     ANSWER_SPANS);
        times_note_answer(&run->workers[answered].times, run->workers[answered].overlap, now);
    }
    /* The answers point into the weights, which the next request changes. */
    return network_flush(serving->network);
}

bool send_state(struct run *run, struct network *network) {
    struct checkpoint checkpoint = {0};
    bool sent = run_save(run, &checkpoint, false);
    if (sent) {
        struct span whole = {0};
        whole.bytes = checkpoint_encode(&checkpoint, &whole.size);
        network_send(network, LEADER, MESSAGE_STATE, 0, &whole, 1);
        sent = network_flush(network);
    }
    checkpoint_free(&checkpoint);
    return sent;
}
