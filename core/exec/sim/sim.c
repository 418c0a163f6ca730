/* The simulator's events, in order of virtual time. */
#include <string.h>

#include "core/base/log.h"
#include "core/base/minmax.h"
#include "core/engine/checkpoint/state.h"
#include "core/exec/executors.h"
#include "core/exec/sim/simulator.h"
#include "core/os/clock.h"
#include "core/os/interrupt.h"
#include "core/run/evaluation.h"
#include "core/run/exchange.h"
#include "core/run/progress.h"
#include "core/run/snapshot.h"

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
    answer_copy(sim->run->workers[index].worker.answer, received, sim->run->job);
    memset(received->bytes.bytes, 0xff, received->bytes.capacity);
}

/* The time of the step after which the worker has taken `steps`, before any slowdown by `conditions`. */
static double step_seconds(const struct simulator *sim, const struct worker *worker, uint64_t steps) {
    return sim->step_time * slowdown_of(sim->slowdown, worker->participant) +
           delay_seconds(&sim->run->job->delay, worker->participant, steps);
}

/* The spell for the steps that would be lost together: a whole push if its length is known, or else one. */
static bool find_spell_for_steps(struct simulator *sim, const struct worker *worker, struct spell *spell) {
    const bool is_known =
        !worker->plugin_worker && !worker->overlap && !worker->client.spec->policy->as.policy.ready;
    if (is_known && worker->client.push_header.steps > 0)
        return true;
    const uint64_t last = is_known ? min_u64(worker->steps + worker_max_steps(worker),
                                             min_u64(worker->budget, worker->allowance))
                                   : worker->steps + 1;
    double seconds = 0;
    for (uint64_t steps = worker->steps + 1; steps <= last; steps++)
        seconds += step_seconds(sim, worker, steps);
    return outages_find_spell(sim, worker->index, 0, seconds, spell);
}

/* Without `conditions` the times are added in the order of release 0.1.0, so that they round as they did. */
static bool take_step(struct simulator *sim, struct run_worker *run_worker) {
    struct worker *worker = &run_worker->worker;
    run_worker->times.finished =
        sim->conditions
            ? sim->now + step_seconds(sim, worker, worker->steps + 1) *
                             conditions_at(sim->conditions, worker->participant, sim->now).slowdown
            : sim->now + sim->step_time * slowdown_of(sim->slowdown, worker->participant) +
                  delay_seconds(&sim->run->job->delay, worker->participant, worker->steps + 1);
    sim_schedule(sim, &sim->stepping, run_worker->times.finished, worker->index);
    const bool is_lost = sim->offline_at && run_worker->times.finished >= sim->offline_at[worker->index];
    return is_lost || worker_step(worker, sim->context, &sim->run->error);
}

/* Lets a worker act until it is in a step, waits, is offline or has left. */
static bool advance_worker(struct simulator *sim, uint32_t index) {
    struct run *run = sim->run;
    struct run_worker *run_worker = &run->workers[index];
    for (bool stops = run->stopping || sim->now >= run->job->settings.seconds;;) {
        const enum action next = worker_next(&run_worker->worker, stops);
        run_worker->blocked = next == ACTION_WAIT;
        if (next == ACTION_WAIT)
            return true;
        if (next != ACTION_STEP) {
            run_worker->times.sent = sim->now;
            if (!run_worker_make_request(run_worker, next, sim->context, &run->error) ||
                !links_send_request(sim, index))
                return false;
            if (next == ACTION_LEAVE)
                return true;
            continue;
        }
        struct spell spell = {.start = sim->now};
        if (sim->conditions && !run_worker->worker.is_slot &&
            !find_spell_for_steps(sim, &run_worker->worker, &spell))
            return false;
        if (spell.start > sim->now) {
            event_queue_push(&sim->stepping, spell.start, index);
            return true;
        }
        if (!spell.is_never)
            return take_step(sim, run_worker);
        log_once(true, "some workers go offline for good, and so leave the run early");
        stops = true;
    }
}

static bool send_answers(struct simulator *sim) {
    const struct ready_list *ready = &sim->run->dispatcher.ready;
    for (uint32_t i = 0; i < ready->count; i++) {
        if (!links_send_answer(sim, ready->workers[i]))
            return false;
        if (sim->requests)
            serialize_answer(sim, ready->workers[i]);
    }
    return true;
}

static bool handle_request(struct simulator *sim, uint32_t index) {
    struct worker *worker = &sim->run->workers[index].worker;
    struct received_request *received = sim->requests ? &sim->requests[index] : NULL;
    return (!received || serialize_request(sim, index)) &&
           run_exchange(sim->run, received ? &received->request : &worker->request,
                        received ? &received->answer : worker->answer, sim->now);
}

/* A slot is not a real device, so it is free at once, wherever its participant's work has got to. */
static bool free_abandoned_slot(struct simulator *sim, uint32_t index) {
    struct run *run = sim->run;
    struct run_worker *slot = &run->workers[index];
    const bool on_own_link = event_queue_remove(&sim->transfers, index);
    event_queue_remove(&sim->stepping, index);
    fifo_remove(&sim->inbound.messages, index);
    if (fifo_remove(&sim->outbound.messages, index) || (on_own_link && sim->is_downloading[index]))
        run_worker_receive(slot, sim->now);
    run_abandon(run, index);
    sim->offline_at[index] = INFINITY;
    slot->blocked = true;
    if (!slot->worker.waiting || slot->worker.unsent) {
        slot->times.sent = slot->times.finished = sim->now;
        if (!run_worker_make_request(slot, ACTION_REQUEST, sim->context, &run->error))
            return false;
    }
    return handle_request(sim, index) && send_answers(sim);
}

/* Does what follows from a request or a notice, and sends its answers. Freeing a slot empties the
 * dispatcher's list of abandoned ones, but neither adds to it nor overwrites it. */
static bool end_event(struct simulator *sim) {
    struct run *run = sim->run;
    if (run->dispatcher.abandoned.count > 0)
        links_cancel_if_all_abandoned(sim);
    if (!send_answers(sim))
        return false;
    for (uint32_t i = 0, count = run->dispatcher.abandoned.count; i < count; i++)
        if (!free_abandoned_slot(sim, run->dispatcher.abandoned.workers[i]))
            return false;
    if (sim->conditions && sim->offline_at)
        outages_plan_wake(sim);
    return !run_evaluation_due(run) || run_evaluate(run, sim->now);
}

static bool notify(struct simulator *sim, struct notice notice) {
    return run_notify(sim->run, notice, sim->now) && end_event(sim);
}

static bool deliver_answer(struct simulator *sim, uint32_t index) {
    run_worker_receive(&sim->run->workers[index], sim->now);
    return !sim->run->workers[index].blocked || advance_worker(sim, index);
}

static bool is_offline(const struct simulator *sim, uint32_t index) {
    return sim->offline_at && sim->now >= sim->offline_at[index];
}

static bool lose_participant(struct simulator *sim, uint32_t index) {
    return notify(sim, (struct notice){NOTICE_OFFLINE,
                                       sim->run->dispatcher.main_server->workers[index].participant->number});
}

static bool end_transfer(struct simulator *sim) {
    const uint32_t index = event_queue_pop(&sim->transfers);
    if (is_offline(sim, index)) {
        if (sim->is_downloading[index])
            run_worker_receive(&sim->run->workers[index], sim->now);
        return lose_participant(sim, index);
    }
    if (sim->is_downloading[index])
        return deliver_answer(sim, index);
    links_reach_server(sim, index, sim->now);
    return true;
}

/* Thousands of workers do not fit in the CPU's cache, but the queues say which come next. A worker's struct
 * is prefetched first, and a little later what it points to. */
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

static bool end_step(struct simulator *sim) {
    struct event_queue *stepping = &sim->stepping;
    if (stepping->rising.count >= MANY_WORKERS)
        prefetch_worker(&sim->run->workers[fifo_peek(&stepping->rising, SOON)]);
    else if (stepping->heap_count >= MANY_WORKERS)
        for (uint32_t child = 1; child <= 2; child++)
            prefetch_worker(&sim->run->workers[entry_worker(&stepping->rising, stepping->heap[child])]);
    const uint32_t index = event_queue_pop(stepping);
    return is_offline(sim, index) ? lose_participant(sim, index) : advance_worker(sim, index);
}

/* Ends a run whose next event would be at `time`. Only under a policy that chooses can that be no deadlock.
 */
static bool end_without_event(struct simulator *sim, double time) {
    struct run *run = sim->run;
    const bool is_stuck = isinf(time) && sim->now < run->job->settings.seconds;
    if (!run->job->main_server->chooses || (is_stuck && !sim->conditions))
        return run_deadlock(run);
    if (is_stuck) {
        for (uint32_t number = 0;
             !run->dispatcher.main_server->population->starved && number < run->job->settings.population;
             number++)
            if (conditions_online(sim->conditions, number, sim->now))
                return run_deadlock(run);
        log_warning("at %g s, no worker that the policy can use will ever be online again, so the run ends",
                    sim->now);
    } else {
        sim->now = fmax(sim->now, run->job->settings.seconds);
    }
    run->stopping = true;
    return true;
}

/* Handles the earliest event. Of those at one time, answers come first, then requests, the ends of steps,
 * transfers, timers and wakes. */
static bool next_event(struct simulator *sim) {
    struct run *run = sim->run;
    struct notice timer = {0};
    const double answer_at = fifo_next_time(&sim->outbound.messages),
                 request_at = fifo_next_time(&sim->inbound.messages),
                 step_at = event_queue_next_time(&sim->stepping),
                 transfer_at = event_queue_next_time(&sim->transfers),
                 timer_at = run->job->has_timers ? dispatcher_next_timer(&run->dispatcher, &timer)
                                                 : (double)INFINITY;
    const double times[] = {answer_at, request_at, step_at, transfer_at, timer_at, sim->wake_at};
    double time = INFINITY;
    for (size_t i = 0; i < sizeof times / sizeof *times; i++)
        time = times[i] < time ? times[i] : time;
    if (isinf(time) || (sim->offline_at && time > run->job->settings.seconds))
        return end_without_event(sim, time);
    sim->now = time;
    if (time == answer_at) {
        prefetch_next_workers(run, &sim->outbound.messages, true);
        return deliver_answer(sim, fifo_pop(&sim->outbound.messages));
    }
    if (time == request_at) {
        prefetch_next_workers(run, &sim->inbound.messages, false);
        return handle_request(sim, fifo_pop(&sim->inbound.messages)) && end_event(sim);
    }
    if (time == step_at || time == transfer_at)
        return time == step_at ? end_step(sim) : end_transfer(sim);
    if (time == timer_at)
        return notify(sim, timer);
    sim->wake_at = INFINITY;
    return notify(sim, (struct notice){.kind = NOTICE_WAKE});
}

static bool save_checkpoint(struct simulator *sim) {
    sim->run->seconds = sim->now;
    return run_checkpoint(sim->run, simulator_archive, sim);
}

/* From a checkpoint of the simulator, steps and messages in flight go on at their own times. Otherwise all
 * workers start at once. */
static bool start(struct simulator *sim, struct checkpoint *checkpoint) {
    struct run *run = sim->run;
    const bool exact = checkpoint && checkpoint_part(checkpoint, "sim")->size > 0;
    if (exact)
        simulator_archive(sim, checkpoint);
    else if (!run_join(run, sim->context))
        return false;
    for (uint32_t index = 0; index < run->job->settings.workers; index++) {
        struct worker *worker = &run->workers[index].worker;
        if (exact)
            worker->unsent = false;
        else if (!worker->left || worker->unsent)
            event_queue_push(&sim->stepping, sim->now, index);
        if (!exact && sim->conditions && worker->is_slot)
            outages_watch_slot(sim, index);
        if (!sim->requests || !run->dispatcher.workers[index].waiting)
            continue;
        if (!serialize_request(sim, index))
            return false;
        dispatcher_restore_request(&run->dispatcher, &sim->requests[index].request,
                                   &sim->requests[index].answer);
    }
    if (exact && run_evaluation_due(run) && !run_evaluate(run, sim->now))
        return false;
    const bool goes_on_as_it_was =
        exact && !run->checkpoints.budget_changed && run->dispatcher.main_server->abi.busy > 0;
    return goes_on_as_it_was || !run_needs_waking(run) || notify(sim, (struct notice){.kind = NOTICE_WAKE});
}

static bool is_online(struct presence *presence, uint32_t number) {
    const struct simulator *sim = (const struct simulator *)presence;
    return conditions_online(sim->conditions, number, sim->now);
}

static void create(struct simulator *sim, struct run *run, struct thread_context *context) {
    const struct settings *settings = &run->job->settings;
    struct arena *arena = &run->arena;
    const uint32_t workers = settings->workers;
    *sim = (struct simulator){
        .presence.is_online = is_online,
        .run = run,
        .context = context,
        .now = run->seconds,
        .shards = settings->shards,
        .step_time = setting(settings, "executor.step_time")->number,
        .latency = setting(settings, "executor.latency")->number,
        .bandwidth = setting(settings, "executor.bandwidth")->number,
        .server_time = setting(settings, "executor.server_time")->number,
        .slowdown = setting(settings, "executor.slowdown"),
        .stepping = event_queue_create(arena, workers),
        .inbound.messages = fifo_create(arena, workers),
        .outbound.messages = fifo_create(arena, workers),
        .conditions = run->job->conditions,
        .transfers = event_queue_create(arena, workers),
        .is_downloading = arena_alloc(arena, workers, sizeof(bool)),
        .offline_at = run->job->main_server->chooses ? arena_alloc(arena, workers, sizeof(double)) : NULL,
        .wake_at = INFINITY};
    for (uint32_t index = 0; sim->offline_at && index < workers; index++)
        sim->offline_at[index] = INFINITY;
    if (sim->conditions)
        run_use_presence(run, &sim->presence);
    if (setting(settings, "executor.serialize")->integer)
        sim->requests = arena_alloc(arena, workers, sizeof(struct received_request));
}

bool sim_execute(struct run *run, struct thread_context *context, struct checkpoint *checkpoint) {
    struct simulator sim;
    create(&sim, run, context);
    run->executor = "sim";
    run->virtual_time = true;
    for (uint32_t i = 0; i < run->job->server_count; i++)
        run->server_totals[i].timer.period = 0;
    struct progress progress = progress_start(run);
    bool ok = start(&sim, checkpoint);
    for (double checked_at = 0; ok && !run_is_over(run) && !interrupt_signal();) {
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
