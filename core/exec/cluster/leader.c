/* Rank 0. It fixes the order of requests, evaluates, keeps the records, and takes the checkpoints. */
#include <math.h>

#include "core/base/log.h"
#include "core/exec/cluster/cluster.h"
#include "core/os/clock.h"
#include "core/os/interrupt.h"
#include "core/run/evaluation.h"
#include "core/run/progress.h"
#include "core/run/snapshot.h"

/* Receives a request, and queues it. A join is left for handle_joins. */
static bool enqueue(struct serving_rank *serving, struct message *message) {
    if (!serving_rank_receive(serving, message))
        return false;
    const uint32_t index = message->header.number;
    const bool joins = serving->requests[index].request.header.kind == REQUEST_JOIN;
    if (joins != serving->run->dispatcher.workers[index].joining)
        return network_reject(serving->network, message);
    if (!joins)
        fifo_push(&serving->order, 0, index);
    return true;
}

/* Waits for a message of one kind. Requests that come meanwhile are queued. */
static bool wait_for(struct serving_rank *serving, enum message_kind kind, struct message *message) {
    while (network_wait(serving->network, message))
        if (message->header.kind == kind || !enqueue(serving, message))
            return message->header.kind == kind;
    return false;
}

/* Copies the network's failure to run->error. Always false. */
static bool fail_from_network(struct serving_rank *serving) {
    const struct job *job = serving->run->job;
    const uint32_t rank = (uint32_t)serving->network->heartbeat.silent_rank;
    struct id_list hosted = {0};
    for (uint32_t index = 0; rank > 0 && index < job->settings.workers; index++)
        if (rank_of_worker(job, index) == (int)rank)
            id_list_add(&hosted, index);
    if (rank > 0)
        fail(&serving->run->error, "rank %u (%s, on %s) has been silent for over %g s, so the job ends", rank,
             rank < job->serving_ranks ? "a server"
             : hosted.count            ? id_list_text(&hosted)
                                       : "no workers",
             serving->network->hosts[rank], serving->network->heartbeat.timeout);
    error_propagate(&serving->run->error, &serving->network->error);
    return false;
}

static bool gather(struct remote_ranks *remote, struct server *server, bool finish) {
    struct serving_rank *serving = (struct serving_rank *)remote;
    const struct server_spec *spec = server->spec;
    const enum message_kind command = finish ? MESSAGE_FINISH : MESSAGE_GATHER;
    uint32_t awaited = 0;
    for (uint32_t rank = 1; rank < spec->job->serving_ranks; rank++) {
        if (!rank_hosts(rank, spec))
            continue;
        if (serving->run->error.status != STATUS_DONE)
            return false;
        network_send(serving->network, (int)rank, command, spec->index, NULL, 0);
        awaited++;
    }
    for (; awaited > 0; awaited--) {
        struct message message;
        if (!wait_for(serving, MESSAGE_WEIGHTS, &message) ||
            (!rank_hosts((uint32_t)message.from, spec) && !network_reject(serving->network, &message)))
            return fail_from_network(serving);
        const struct slice slice = rank_slice((uint32_t)message.from, spec);
        if (!network_read(serving->network, &message, server->values.weights + slice.first,
                          slice.count * sizeof(float)))
            return fail_from_network(serving);
    }
    return true;
}

/* The slices of a vector must be merged in the order of the ranks, whatever order they arrive in. */
static bool collect(struct remote_ranks *remote, struct checkpoint *checkpoint) {
    struct serving_rank *serving = (struct serving_rank *)remote;
    const struct job *job = serving->run->job;
    const uint32_t ranks = job->environment.ranks;
    network_notify(serving->network, 1, job->serving_ranks, MESSAGE_SAVE);
    network_notify(serving->network, job->serving_ranks, ranks, MESSAGE_MARKER);
    struct arena scratch = {0};
    struct span *states = arena_alloc(&scratch, ranks, sizeof *states);
    bool ok = true;
    for (uint32_t awaited = ranks - 1; ok && awaited > 0; awaited--) {
        struct message message;
        struct span *state = wait_for(serving, MESSAGE_STATE, &message) ? &states[message.from] : NULL;
        ok = state && (state->bytes = network_read_any(serving->network, &message, &scratch, &state->size));
    }
    for (uint32_t rank = 1; ok && rank < ranks; rank++) {
        struct checkpoint part = {0};
        ok = !checkpoint_decode(&part, states[rank].bytes, states[rank].size) ||
             fail(&serving->run->error, "the state that rank %u sent is damaged", rank);
        checkpoint_merge(checkpoint, &part);
        checkpoint_free(&part);
    }
    arena_free(&scratch);
    return ok || fail_from_network(serving);
}

/* Tells the followers that this worker's request is next, and handles the leader's slice of it. */
static bool order_and_handle(struct serving_rank *serving, uint32_t index, double now) {
    const struct job *job = serving->run->job;
    for (uint32_t rank = 1; rank < job->serving_ranks; rank++)
        if (request_reaches(&serving->requests[index].request.header, job, rank))
            network_send(serving->network, (int)rank, MESSAGE_ORDER, index, NULL, 0);
    return serving_rank_handle(serving, index, now);
}

static void broadcast_stop(struct serving_rank *serving, bool *stop_sent) {
    const struct job *job = serving->run->job;
    if (serving->run->stopping && !*stop_sent)
        network_notify(serving->network, job->serving_ranks, job->environment.ranks, MESSAGE_STOP);
    *stop_sent = serving->run->stopping;
}

/* Waits until every worker rank has started, and then handles all joins, ahead of any push that a checkpoint
 * caught in flight. A rank whose workers need not join is waited for too, or a follower's answer could reach
 * it ahead of its start. */
static bool handle_joins(struct serving_rank *serving) {
    struct run *run = serving->run;
    struct message message;
    for (uint32_t awaited = run->job->environment.ranks - run->job->serving_ranks; awaited > 0; awaited--)
        if (!wait_for(serving, MESSAGE_READY, &message))
            return false;
    for (uint32_t index = 0; index < run->job->settings.workers; index++)
        if (run->dispatcher.workers[index].joining && !order_and_handle(serving, index, run->seconds))
            return false;
    return true;
}

/* Evaluates, takes a checkpoint, handles a request, receives one, or pauses. `origin` is the real time at
 * which the training clock read 0, and `active_at` is when there was last a request. */
static bool serve_once(struct serving_rank *serving, double *origin, double *active_at) {
    struct run *run = serving->run;
    const double now = run->seconds = clock_now() - *origin;
    struct message message;
    bool ok = true;
    if (run_evaluation_due(run) || (run_checkpoint_due(run) && serving->order.count == 0)) {
        ok = run_evaluation_due(run) ? run_evaluate(run, now) : run_checkpoint(run, NULL, NULL);
        *origin = clock_now() - now;
        return ok;
    }
    if (serving->order.count > 0) {
        ok = order_and_handle(serving, fifo_pop(&serving->order), now);
    } else if (run->dispatcher.waiting == run->dispatcher.remaining) {
        return run_deadlock(run);
    } else if (network_poll(serving->network, &message)) {
        ok = enqueue(serving, &message);
    } else {
        pause_between_polls(now - *active_at,
                            run->stopping ? (double)INFINITY : run->job->settings.seconds - now);
        return true;
    }
    *active_at = clock_now() - *origin;
    return ok;
}

/* Once a rank is lost, a lone serving rank can still save the servers. */
static void save_without_workers(struct serving_rank *serving) {
    struct run *run = serving->run;
    struct error error = {0};
    if (run->job->serving_ranks == 1 && run_checkpoint_without_workers(run, &error))
        log_warning("saved a checkpoint of the server at version %llu; on resuming, the workers start again "
                    "from its weights",
                    (unsigned long long)run->dispatcher.main_server->abi.version);
    else if (error.status != STATUS_DONE)
        log_warning("%s", error.message);
}

void leader_execute(struct serving_rank *serving) {
    struct run *run = serving->run;
    serving->remote = (struct remote_ranks){.gather = gather, .collect = collect};
    run->remote = &serving->remote;
    bool stop_sent = false;
    broadcast_stop(serving, &stop_sent);
    const bool joined = handle_joins(serving);
    struct progress progress = progress_start(run);
    double origin = clock_now() - run->seconds, active_at = run->seconds;
    bool ok = joined;
    while (ok && run->dispatcher.remaining > 0 && !interrupt_signal()) {
        ok = serve_once(serving, &origin, &active_at) && network_ok(serving->network) &&
             interim_report_poll(run, run->seconds);
        if (run->seconds >= run->job->settings.seconds)
            run->stopping = true;
        broadcast_stop(serving, &stop_sent);
        progress_poll(&progress, run, run->seconds);
    }
    if (ok && !interrupt_signal() && run_evaluation_due(run))
        ok = run_evaluate(run, run->seconds);
    if (ok && run_checkpoint(run, NULL, NULL))
        return;
    fail_from_network(serving);
    if (serving->network->heartbeat.silent_rank && joined)
        save_without_workers(serving);
}
