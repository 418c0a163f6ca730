/* The sim executor: real gradients in virtual time, on one thread.
 *
 * A step takes `step_time` and its delay. A message takes `latency`, and its turn on the server's link, which
 * carries one message at a time each way at `bandwidth`. With several shards, each has such a link and
 * carries its share of the message, but no message is faster than its worker's own link. Named servers and
 * queues all share that link, and themselves take no time. */
#include <string.h>

#include "core/engine/checkpoint/state.h"
#include "core/exec/event_queue.h"
#include "core/exec/executors.h"
#include "core/os/clock.h"
#include "core/os/interrupt.h"
#include "core/run/evaluation.h"
#include "core/run/exchange.h"
#include "core/run/progress.h"
#include "core/run/snapshot.h"

/* One direction of the server's link. Messages leave it in the order that they entered. */
struct channel {
    struct fifo messages;
    double free_at;    /* when the link can take the next message */
    double through_at; /* when the latest message is through */
};

struct simulator {
    struct run *run;
    struct thread_context *context;
    double now;
    double step_time, latency, bandwidth, shards;
    const sspfw_value *slowdown;
    struct event_queue stepping;       /* the workers in a step, by when it ends */
    struct channel inbound, outbound;  /* requests to the server, and answers from it */
    struct received_request *requests; /* under `executor.serialize`: the server's copy of each request */
};

static double later_of(double a, double b) {
    return a > b ? a : b;
}

/* Sends the request with that header, or its answer, from time `ready`. Returns when it is through. */
static double transmit(const struct simulator *sim, struct channel *channel,
                       const struct request_header *header, double ready, uint64_t bytes) {
    const double alone = (double)bytes / sim->bandwidth, seconds = alone / sim->shards;
    if (is_for_server(header)) {
        struct server_totals *totals = &sim->run->server_totals[header->target];
        *(channel == &sim->inbound ? &totals->timer.push_seconds : &totals->timer.pull_seconds) += seconds;
    }
    channel->free_at = later_of(ready, channel->free_at) + seconds;
    return channel->through_at = later_of(later_of(channel->free_at, ready + alone), channel->through_at);
}

static bool serialize_request(struct simulator *sim, uint32_t index) {
    struct run *run = sim->run;
    return request_round_trip(&sim->requests[index], &run->arena, &run->workers[index].worker.request,
                              run->job, SINGLE_PROCESS) ||
           fail(&run->error, "worker %u made a request that does not decode", index);
}

/* Copies the answer to the worker. Then it overwrites the server's copy of the request with NaNs, to expose a
 * policy that still reads it. */
static void serialize_answer(struct simulator *sim, uint32_t index) {
    struct received_request *received = &sim->requests[index];
    struct answer *answer = sim->run->workers[index].worker.answer;
    void *const destinations[ANSWER_SPANS] = {
        &answer->header, answer->values.buffers,
        is_for_server(&received->request.header) ? answer->values.weights : answer->records};
    struct span spans[ANSWER_SPANS];
    answer_pack(spans, received, sim->run->job, SINGLE_PROCESS);
    for (size_t i = 0; i < ANSWER_SPANS; i++)
        if (spans[i].size > 0)
            memcpy(destinations[i], spans[i].bytes, spans[i].size);
    memset(received->bytes.bytes, 0xff, received->bytes.capacity);
}

static bool send_request(struct simulator *sim, uint32_t index, enum action next) {
    struct run *run = sim->run;
    struct run_worker *run_worker = &run->workers[index];
    run_worker->times.sent = sim->now;
    if (!run_worker_make_request(run_worker, next, sim->context, &run->error))
        return false;
    const struct request_header *header = &run_worker->worker.request.header;
    fifo_push(&sim->inbound.messages,
              transmit(sim, &sim->inbound, header, sim->now + sim->latency, header->bytes), index);
    return true;
}

/* Lets a worker act until it is in a step, waits or has left. */
static bool advance_worker(struct simulator *sim, uint32_t index) {
    struct run *run = sim->run;
    struct run_worker *run_worker = &run->workers[index];
    for (;;) {
        const enum action next =
            worker_next(&run_worker->worker, run->stopping || sim->now >= run->job->settings.seconds);
        run_worker->blocked = next == ACTION_WAIT;
        if (next == ACTION_WAIT)
            return true;
        if (next == ACTION_STEP)
            break;
        if (!send_request(sim, index, next))
            return false;
        if (next == ACTION_LEAVE)
            return true;
    }
    if (!worker_step(&run_worker->worker, sim->context, &run->error))
        return false;
    run_worker->times.finished = sim->now + sim->step_time * slowdown_of(sim->slowdown, index) +
                                 delay_seconds(&run->job->delay, index, run_worker->worker.steps);
    event_queue_push(&sim->stepping, run_worker->times.finished, index);
    return true;
}

static bool deliver_request(struct simulator *sim, uint32_t index) {
    struct run *run = sim->run;
    struct worker *worker = &run->workers[index].worker;
    struct received_request *received = sim->requests ? &sim->requests[index] : NULL;
    if ((received && !serialize_request(sim, index)) ||
        !run_exchange(run, received ? &received->request : &worker->request,
                      received ? &received->answer : worker->answer, sim->now))
        return false;
    for (uint32_t i = 0; i < run->dispatcher.ready.count; i++) {
        const uint32_t answered = run->dispatcher.ready.workers[i];
        const struct request *request = run->dispatcher.workers[answered].request;
        const uint64_t bytes = answer_bytes(run->dispatcher.workers[answered].answer, request, run->job);
        const double through_at = transmit(sim, &sim->outbound, &request->header, sim->now, bytes);
        fifo_push(&sim->outbound.messages, through_at + sim->latency, answered);
        if (received)
            serialize_answer(sim, answered);
    }
    return !run_evaluation_due(run) || run_evaluate(run, sim->now);
}

static bool deliver_answer(struct simulator *sim, uint32_t index) {
    run_worker_receive(&sim->run->workers[index], sim->now);
    return !sim->run->workers[index].blocked || advance_worker(sim, index);
}

/* Thousands of workers do not fit in the cache, but the queues say which come next. A worker's struct is
 * prefetched first, and a little later what it points to. */
enum {
    MANY_WORKERS = 256,
    SOON = 3
};

static void prefetch_worker(const struct run_worker *run_worker) {
    worker_prefetch(&run_worker->worker);
    prefetch(&run_worker->times, sizeof *run_worker - offsetof(struct run_worker, times));
}

static void prefetch_next_workers(const struct run *run, const struct fifo *fifo, bool for_step) {
    if (run->job->settings.workers < MANY_WORKERS || fifo->count <= 2 * SOON)
        return;
    const uint32_t soon = fifo_peek(fifo, SOON), later = fifo_peek(fifo, 2 * SOON);
    prefetch_worker(&run->workers[later]);
    worker_prefetch_vectors(&run->workers[soon].worker, for_step);
    if (!for_step)
        dispatcher_prefetch(&run->dispatcher, soon, later);
}

/* Of events at one time, answers come first, then requests, then the ends of steps. */
static bool next_event(struct simulator *sim) {
    const double answer_at = fifo_next_time(&sim->outbound.messages);
    const double request_at = fifo_next_time(&sim->inbound.messages);
    const double step_at = event_queue_next_time(&sim->stepping);
    if (sim->outbound.messages.count > 0 && answer_at <= request_at && answer_at <= step_at) {
        sim->now = answer_at;
        prefetch_next_workers(sim->run, &sim->outbound.messages, true);
        return deliver_answer(sim, fifo_pop(&sim->outbound.messages));
    }
    if (sim->inbound.messages.count > 0 && request_at <= step_at) {
        sim->now = request_at;
        prefetch_next_workers(sim->run, &sim->inbound.messages, false);
        return deliver_request(sim, fifo_pop(&sim->inbound.messages));
    }
    if (sim->stepping.count == 0)
        return run_deadlock(sim->run);
    sim->now = step_at;
    if (sim->stepping.rising.count >= MANY_WORKERS)
        prefetch_worker(&sim->run->workers[fifo_peek(&sim->stepping.rising, SOON)]);
    else if (sim->stepping.heap_count >= MANY_WORKERS)
        for (uint32_t child = 1; child <= 2; child++)
            prefetch_worker(&sim->run->workers[entry_worker(sim->stepping.heap[child])]);
    return advance_worker(sim, event_queue_pop(&sim->stepping));
}

static void archive_fifo(struct fifo *fifo, struct archive *part) {
    ARCHIVE(part, fifo->first);
    ARCHIVE(part, fifo->count);
    archive_bytes(part, fifo->entries, fifo->capacity * sizeof(struct timed_entry));
}

static void archive_channel(struct channel *channel, struct archive *part) {
    ARCHIVE(part, channel->free_at);
    ARCHIVE(part, channel->through_at);
    archive_fifo(&channel->messages, part);
}

static void archive_simulator(void *context, struct checkpoint *checkpoint) {
    struct simulator *sim = context;
    const uint32_t workers = sim->run->job->settings.workers;
    struct archive *part = checkpoint_part(checkpoint, "sim");
    archive_channel(&sim->inbound, part);
    archive_channel(&sim->outbound, part);
    ARCHIVE(part, sim->stepping.count);
    ARCHIVE(part, sim->stepping.added);
    ARCHIVE(part, sim->stepping.heap_count);
    ARCHIVE(part, sim->stepping.latest);
    archive_fifo(&sim->stepping.rising, part);
    archive_bytes(part, sim->stepping.heap, workers * sizeof(struct timed_entry));
    for (uint32_t index = 0; index < workers; index++)
        ARCHIVE(part, sim->run->workers[index].blocked);
}

static bool save_checkpoint(struct simulator *sim) {
    sim->run->seconds = sim->now;
    return run_checkpoint(sim->run, archive_simulator, sim);
}

/* From a checkpoint of the simulator, steps and messages in flight go on at their own times. Otherwise all
 * workers start at once. */
static bool start(struct simulator *sim, struct checkpoint *checkpoint) {
    struct run *run = sim->run;
    const bool exact = checkpoint && checkpoint_part(checkpoint, "sim")->size > 0;
    if (exact)
        archive_simulator(sim, checkpoint);
    else if (!run_join(run, sim->context))
        return false;
    for (uint32_t index = 0; index < run->job->settings.workers; index++) {
        struct worker *worker = &run->workers[index].worker;
        if (exact)
            worker->unsent = false;
        else if (!worker->left || worker->unsent)
            event_queue_push(&sim->stepping, sim->now, index);
        if (!sim->requests || !run->dispatcher.workers[index].waiting)
            continue;
        if (!serialize_request(sim, index))
            return false;
        dispatcher_restore_request(&run->dispatcher, &sim->requests[index].request,
                                   &sim->requests[index].answer);
    }
    return !exact || !run_evaluation_due(run) || run_evaluate(run, sim->now);
}

bool sim_execute(struct run *run, struct thread_context *context, struct checkpoint *checkpoint) {
    const struct settings *settings = &run->job->settings;
    struct arena *arena = &run->arena;
    struct simulator sim = {.run = run,
                            .context = context,
                            .now = run->seconds,
                            .shards = settings->shards,
                            .step_time = setting(settings, "executor.step_time")->number,
                            .latency = setting(settings, "executor.latency")->number,
                            .bandwidth = setting(settings, "executor.bandwidth")->number,
                            .slowdown = setting(settings, "executor.slowdown"),
                            .stepping = event_queue_create(arena, settings->workers),
                            .inbound.messages = fifo_create(arena, settings->workers),
                            .outbound.messages = fifo_create(arena, settings->workers)};
    if (setting(settings, "executor.serialize")->integer)
        sim.requests = arena_alloc(arena, settings->workers, sizeof(struct received_request));
    run->executor = "sim";
    run->virtual_time = true;
    for (uint32_t i = 0; i < run->job->server_count; i++)
        run->server_totals[i].timer.period = 0;
    struct progress progress = progress_start(run);
    bool ok = start(&sim, checkpoint);
    for (double checked_at = 0; ok && run->dispatcher.remaining > 0 && !interrupt_signal();) {
        ok = next_event(&sim);
        const double real_time = clock_roughly();
        if (real_time == checked_at)
            continue;
        checked_at = real_time;
        progress_poll(&progress, run, sim.now);
        ok = ok && interim_report_poll(run, sim.now) && (!run_checkpoint_due(run) || save_checkpoint(&sim));
    }
    return save_checkpoint(&sim);
}
