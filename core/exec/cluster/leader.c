/* Rank 0. It fixes the order of requests, evaluates, keeps the records, and takes the checkpoints. */
#include <math.h>

#include "core/base/log.h"
#include "core/exec/cluster/cluster.h"
#include "core/os/clock.h"
#include "core/os/interrupt.h"
#include "core/run/evaluation.h"
#include "core/run/exchange.h"
#include "core/run/progress.h"
#include "core/run/snapshot.h"

/* Receives a request, and queues it. A first join is left for handle_joins. */
static bool enqueue(struct serving_rank *serving, struct message *message) {
    if (!serving_rank_receive(serving, message))
        return false;
    const uint32_t index = message->header.number;
    if (!serving->arrived[index])
        return true;
    if (!serving->run->dispatcher.workers[index].joining)
        fifo_push(&serving->order, 0, index);
    else if (serving->requests[index].request.header.kind != REQUEST_JOIN)
        return network_reject(serving->network, message);
    return true;
}

bool leader_wait_for(struct serving_rank *serving, enum message_kind kind, struct message *message) {
    while (network_wait(serving->network, message)) {
        if (message->header.kind == kind)
            return true;
        /* A worker rank may finish its start while the first weights are being evaluated. */
        if (message->header.kind == MESSAGE_JOINED)
            serving->joined_ranks++;
        else if (!enqueue(serving, message))
            return false;
    }
    return false;
}

bool leader_fail(struct serving_rank *serving) {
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

static bool order_reaches(const struct serving_rank *serving, uint32_t order, uint32_t rank) {
    const struct job *job = serving->run->job;
    const uint32_t workers = job->settings.workers;
    return order < workers
               ? request_reaches(&serving->requests[order].request.header, job, rank)
               : rank_hosts(rank, order == workers ? job->main_server : &job->servers[order - workers - 1]);
}

/* Tells the followers what is next, and handles the leader's slice of it. */
static bool order_and_handle(struct serving_rank *serving, uint32_t order, double now) {
    const struct job *job = serving->run->job;
    for (uint32_t rank = 1; rank < job->serving_ranks; rank++)
        if (order_reaches(serving, order, rank))
            network_send(serving->network, (int)rank, MESSAGE_ORDER, order, &(struct span){&now, sizeof now},
                         job->has_timers);
    return serving_rank_handle(serving, order, now);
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
    for (; serving->joined_ranks < run->job->environment.ranks - run->job->serving_ranks;
         serving->joined_ranks++)
        if (!leader_wait_for(serving, MESSAGE_JOINED, &message))
            return false;
    for (uint32_t index = 0; index < run->job->settings.workers; index++) {
        while (run->dispatcher.workers[index].joining && serving->incoming[index])
            if (!network_wait(serving->network, &message) || !enqueue(serving, &message))
                return false;
        if (run->dispatcher.workers[index].joining && !order_and_handle(serving, index, run->seconds))
            return false;
    }
    return !run_needs_waking(run) ||
           order_and_handle(serving, order_of_notice(run->job, (struct notice){.kind = NOTICE_WAKE}),
                            run->seconds);
}

/* Evaluates, takes a checkpoint, handles a request or a timer, receives a request, or pauses. `origin` is the
 * real time at which the training clock read 0, and `active_at` is when there was last a request. */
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
    struct notice timer = {0};
    const double timer_at = dispatcher_next_timer(&run->dispatcher, &timer);
    if (serving->order.count > 0) {
        ok = order_and_handle(serving, fifo_pop(&serving->order), now);
    } else if (timer_at <= now) {
        ok = order_and_handle(serving, order_of_notice(run->job, timer), now);
    } else if (run->dispatcher.waiting == run->dispatcher.remaining && isinf(timer_at)) {
        return run_deadlock(run);
    } else if (network_poll(serving->network, &message)) {
        ok = enqueue(serving, &message);
    } else {
        network_pause(serving->network, now - *active_at,
                      fmin(timer_at, run->stopping ? (double)INFINITY : run->job->settings.seconds) - now);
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
    bool stop_sent = false;
    broadcast_stop(serving, &stop_sent);
    const bool joined = handle_joins(serving);
    struct progress progress = progress_start(run);
    double origin = clock_now() - run->seconds, active_at = run->seconds;
    bool ok = joined;
    if (run->seconds >= run->job->settings.seconds)
        run->stopping = true;
    while (ok && !run_is_over(run) && !interrupt_signal()) {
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
    leader_fail(serving);
    if (serving->network->heartbeat.silent_rank && joined)
        save_without_workers(serving);
}
