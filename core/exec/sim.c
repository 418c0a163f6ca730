/* The sim executor: real gradients in virtual time, on one thread.
 *
 * A step takes `step_time` and its delay. A message takes `latency`, and its turn on the server's link, which
 * carries one message at a time each way at `bandwidth`. The server itself takes no time. */
#include "core/exec/executors.h"

#include "core/engine/wire.h"
#include "core/exec/courier.h"
#include "core/exec/progress.h"
#include "core/exec/queues.h"

/* One direction of the server's link. Messages leave it in the order that they entered, so it needs no heap.
 */
typedef struct {
    line messages;
    double free_at;
    double busy; /* in all */
} channel;

typedef struct {
    run *all;
    lane *on;
    double now;
    double step_time, latency, bandwidth;
    const sspfw_value *slowdown;
    timers stepping;
    channel inbound, outbound;
    bool *blocked;
    courier *couriers; /* NULL unless messages are serialized */
} world;

/* Returns when the message is through. */
static double transmit(const world *sim, channel *way, double ready, uint64_t bytes) {
    const double seconds = (double)bytes / sim->bandwidth;
    way->busy += seconds;
    return way->free_at = (ready > way->free_at ? ready : way->free_at) + seconds;
}

static bool dispatch(world *sim, uint32_t index, action next) {
    run *all = sim->all;
    member *mover = &all->members[index];
    mover->sent = sim->now;
    if (!member_ask(mover, next, sim->on, &all->error) ||
        (sim->couriers && !courier_send(&sim->couriers[index], &all->memory, &mover->self, &all->error)))
        return false;
    const uint64_t bytes = request_bytes(&mover->self.asked, all->work->plan);
    line_add(&sim->inbound.messages, transmit(sim, &sim->inbound, sim->now + sim->latency, bytes), index);
    return true;
}

/* A worker is free: it goes on until it is in a step, waits or has left. */
static bool move(world *sim, uint32_t index) {
    run *all = sim->all;
    member *mover = &all->members[index];
    for (;;) {
        const action next = worker_next(&mover->self, all->stopping || sim->now >= all->work->set.seconds);
        sim->blocked[index] = next == ACTION_WAIT;
        if (next == ACTION_WAIT)
            return true;
        if (next == ACTION_STEP)
            break;
        if (!dispatch(sim, index, next))
            return false;
        if (next == ACTION_LEAVE)
            return true;
    }
    if (!worker_step(&mover->self, sim->on, &all->error))
        return false;
    mover->finished = sim->now + sim->step_time * slowdown_of(sim->slowdown, index) +
                      delay_seconds(&all->work->added, index, mover->self.steps);
    timers_add(&sim->stepping, mover->finished, index);
    return true;
}

static bool reach_server(world *sim, uint32_t index) {
    run *all = sim->all;
    worker *self = &all->members[index].self;
    courier *carrier = sim->couriers ? &sim->couriers[index] : NULL;
    if (!run_exchange(all, carrier ? &carrier->asked : &self->asked, carrier ? &carrier->reply : &self->reply,
                      sim->now))
        return false;
    for (uint32_t i = 0; i < all->hub.answered_count; i++) {
        const uint32_t answered = all->hub.answered[i];
        const seat *to = &all->hub.seats[answered];
        const uint64_t bytes = answer_bytes(to->reply, to->asked, all->work->plan);
        line_add(&sim->outbound.messages, transmit(sim, &sim->outbound, sim->now, bytes) + sim->latency,
                 answered);
    }
    return !run_evaluation_due(all) || run_evaluate(all, sim->now);
}

static bool reach_worker(world *sim, uint32_t index) {
    run *all = sim->all;
    member *mover = &all->members[index];
    if (sim->couriers && !courier_return(&sim->couriers[index], &all->memory, &mover->self, &all->error))
        return false;
    member_receive(mover, sim->now);
    return !sim->blocked[index] || move(sim, index);
}

/* Of events at one time, answers come first, then requests, then the ends of steps. */
static bool next_event(world *sim) {
    const double answer_at = line_next_time(&sim->outbound.messages);
    const double request_at = line_next_time(&sim->inbound.messages);
    const double step_at = timers_next_time(&sim->stepping);
    if (sim->outbound.messages.count > 0 && answer_at <= request_at && answer_at <= step_at) {
        sim->now = answer_at;
        return reach_worker(sim, line_take(&sim->outbound.messages));
    }
    if (sim->inbound.messages.count > 0 && request_at <= step_at) {
        sim->now = request_at;
        return reach_server(sim, line_take(&sim->inbound.messages));
    }
    if (sim->stepping.count == 0)
        return run_deadlock(sim->all);
    sim->now = step_at;
    return move(sim, timers_take(&sim->stepping));
}

bool sim_execute(run *all, lane *on) {
    const settings *set = &all->work->set;
    arena *memory = &all->memory;
    world sim = {.all = all,
                 .on = on,
                 .step_time = setting(set, "executor.step_time")->number,
                 .latency = setting(set, "executor.latency")->number,
                 .bandwidth = setting(set, "executor.bandwidth")->number,
                 .slowdown = setting(set, "executor.slowdown"),
                 .stepping = timers_create(memory, set->workers),
                 .inbound.messages = line_create(memory, set->workers),
                 .outbound.messages = line_create(memory, set->workers),
                 .blocked = arena_take(memory, set->workers, sizeof(bool))};
    if (setting(set, "executor.serialize")->integer)
        sim.couriers = arena_take(memory, set->workers, sizeof(courier));
    all->executor = "sim";
    all->virtual_time = true;
    all->time_every = 0;
    progress shown = progress_start();
    bool sound = run_join(all, on);
    for (uint32_t index = 0; sound && index < set->workers; index++) {
        sound = move(&sim, index);
        progress_poll(&shown, all, sim.now);
    }
    while (sound && all->hub.face.remaining > 0) {
        sound = next_event(&sim);
        progress_poll(&shown, all, sim.now);
    }
    all->seconds = sim.now;
    all->push_seconds = sim.inbound.busy;
    all->pull_seconds = sim.outbound.busy;
    return sound;
}
