/* Moving the workers' states between the server and the processes. */
#include "core/base/minmax.h"
#include "core/engine/checkpoint/state.h"
#include "core/engine/job/budget.h"
#include "core/exec/serve/serving.h"
#include "core/run/exchange.h"

static void assign(struct serving *serving, uint32_t index) {
    struct run *run = serving->run;
    struct served_worker *served = &serving->workers[index];
    struct worker *worker = &run->workers[index].worker;
    struct arena scratch = {0};
    const struct span spans[] = {{&run->dispatcher.workers[index].requests, sizeof(uint64_t)},
                                 worker_encode(worker, &scratch)};
    served->host = served->wanted_host;
    served->host->hosted++;
    served->state = STATE_AT_HOST;
    served->heard = false;
    served->steps_per_push = worker_max_steps(worker);
    served->must_rejoin =
        !worker->plugin_worker &&
        (worker->restarting || (worker->unsent && worker->request.header.kind == REQUEST_JOIN));
    run->workers[index].times.answered_at = run->seconds;
    serving_send(serving, served->host, MESSAGE_ASSIGN, index, spans, 2);
    arena_free(&scratch);
    worker_destroy(worker);
    process_log_add(serving, "hosts", served->host, index, "");
    requests_catch_up(serving, index);
}

static void take_from_host(struct served_worker *served) {
    served->host->hosted--;
    served->host = NULL;
    served->state = STATE_AT_SERVER;
}

/* Lets a paused process go on. It drops the workers that are to move, and the server drops its copies of the
 * others. */
static void release(struct serving *serving, struct process *process) {
    const uint32_t workers = serving->run->job->settings.workers;
    uint32_t count = 0;
    for (uint32_t index = 0; index < workers; index++) {
        struct served_worker *served = &serving->workers[index];
        if (served->host == process && served->state == STATE_AT_BOTH && served->wanted_host != process) {
            serving->list[count++] = index;
            take_from_host(served);
        }
    }
    process->paused = false;
    serving_send(serving, process, MESSAGE_RELEASE, 0,
                 &(struct span){serving->list, count * sizeof(uint32_t)}, 1);
    for (uint32_t index = 0; index < workers; index++) {
        if (serving->workers[index].host != process || serving->workers[index].state != STATE_AT_BOTH)
            continue;
        serving->workers[index].state = STATE_AT_HOST;
        worker_destroy(&serving->run->workers[index].worker);
        requests_catch_up(serving, index);
    }
}

static void ask_for_states(struct serving *serving, struct process *process) {
    uint32_t count = 0;
    for (uint32_t index = 0; process->hosted > 0 && index < serving->run->job->settings.workers; index++) {
        struct served_worker *served = &serving->workers[index];
        if (served->host == process && served->state == STATE_AT_HOST &&
            (serving->collecting || served->wanted_host != process)) {
            serving->list[count++] = index;
            served->state = STATE_ASKED_FOR;
        }
    }
    if (count == 0)
        return;
    process->paused = true;
    process->awaited_states += count;
    serving_send(serving, process, MESSAGE_SAVE, 0, &(struct span){serving->list, count * sizeof(uint32_t)},
                 1);
}

void hosting_settle(struct serving *serving) {
    if (serving->shares_stale && serving->started) {
        shares_assign(serving);
        serving->shares_stale = false;
    }
    for (struct process *process = serving->processes; process; process = process->next) {
        if (process->paused && process->awaited_states == 0 && !serving->collecting)
            release(serving, process);
        ask_for_states(serving, process);
    }
    for (uint32_t index = 0; !serving->collecting && index < serving->run->job->settings.workers; index++) {
        const struct served_worker *served = &serving->workers[index];
        if (!served->host && served->wanted_host && !serving->run->dispatcher.workers[index].left)
            assign(serving, index);
    }
}

/* An open request must be the one that the server has, since its answer is copied to the worker's memory. */
static bool agrees_with_server(const struct serving *serving, const struct worker *worker) {
    const struct dispatcher_worker *known = &serving->run->dispatcher.workers[worker->index];
    const struct served_worker *served = &serving->workers[worker->index];
    const struct request *ours = &served->received.request, *theirs = &worker->request;
    if (!known->waiting && !served->answer_held)
        return worker->unsent ? !known->left && request_is_possible(serving, theirs)
                              : !worker->waiting && worker->left == known->left;
    return worker->waiting && !worker->unsent && !worker->left && ours->header.kind == theirs->header.kind &&
           ours->header.target == theirs->header.target &&
           ours->header.wanted_count == theirs->header.wanted_count &&
           ours->wanted_count == theirs->wanted_count;
}

const char *hosting_take_state(struct serving *serving, struct process *process,
                               struct received_message *message) {
    struct run *run = serving->run;
    const uint32_t index = message->header.number;
    if (index >= run->job->settings.workers || serving->workers[index].host != process ||
        serving->workers[index].state != STATE_ASKED_FOR)
        return "it sent a state that was not asked for";
    struct worker *worker = &run->workers[index].worker;
    struct arena scratch = {0};
    struct span bytes = {0};
    bytes.bytes = received_read_any(message, &scratch, &bytes.size);
    const bool loaded = bytes.bytes && worker_create(worker, run->job, index, &run->error) &&
                        worker_decode(worker, bytes, run->dispatcher.workers[index].requests) &&
                        agrees_with_server(serving, worker);
    arena_free(&scratch);
    if (!loaded)
        return "it sent a state that does not load";
    serving->workers[index].state = STATE_AT_BOTH;
    serving->unsettled |= --process->awaited_states == 0;
    return NULL;
}

/* The steps of the push that a worker was working on. */
static uint64_t steps_under_way(const struct serving *serving, uint32_t index) {
    const struct dispatcher *dispatcher = &serving->run->dispatcher;
    const struct dispatcher_worker *known = &dispatcher->workers[index];
    const struct served_worker *served = &serving->workers[index];
    if (known->left || known->waiting || served->answer_held || served->must_rejoin)
        return 0;
    if (dispatcher->main_server->population) {
        const struct participant *participant = dispatcher->main_server->workers[index].participant;
        return participant ? participant->steps : 0;
    }
    const uint64_t limit = min_u64(known->allowance, job_budget(serving->run->job, index));
    return min_u64(served->steps_per_push, limit - min_u64(limit, known->steps));
}

/* When many processes die at once, a worker may pass through several that are dead already. So a host that
 * never ran the worker counts against it only if that host has joined since the worker's last loss. */
static void count_loss(struct serving *serving, uint32_t index) {
    const struct dispatcher_worker *known = &serving->run->dispatcher.workers[index];
    struct served_worker *served = &serving->workers[index];
    if (!known->left && !known->waiting && !served->answer_held &&
        (served->heard || served->host->number > served->joined_at_loss))
        served->losses++;
    served->joined_at_loss = serving->run->processes.joined;
    serving->run->processes.steps_repeated += steps_under_way(serving, index);
}

void hosting_recover(struct serving *serving, struct process *process) {
    struct run *run = serving->run;
    for (uint32_t index = 0; index < run->job->settings.workers; index++) {
        struct served_worker *served = &serving->workers[index];
        if (served->host != process)
            continue;
        if (served->state != STATE_AT_BOTH) {
            count_loss(serving, index);
            served->answer_held = false;
            if (run_restart_worker(run, index) && run->dispatcher.workers[index].waiting)
                dispatcher_restore_request(&run->dispatcher, &served->received.request,
                                           &served->received.answer);
        }
        take_from_host(served);
    }
}
