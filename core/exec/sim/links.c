/* When a message gets through its worker's link and the server's. */
#include "core/exec/sim/simulator.h"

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

void links_reach_server(struct simulator *sim, uint32_t index, double time) {
    const struct request_header *header = &sim->run->workers[index].worker.request.header;
    const double through_at = transmit(sim, &sim->inbound, header, time, header->bytes);
    const double seconds = header->kind == REQUEST_PUSH ? sim->server_time / sim->shards : 0;
    if (seconds > 0)
        sim->run->server_totals[header->target].timer.push_seconds += seconds;
    sim->server_free_at = later_of(through_at, sim->server_free_at) + seconds;
    fifo_push(&sim->inbound.messages, sim->server_free_at, index);
}

/* Adds a message to `transfers`. The two links carry it at the same time, so the worker's own adds only as
 * much as it is slower. */
static bool use_own_link(struct simulator *sim, uint32_t index, uint32_t number, uint64_t bytes, double from,
                         bool is_answer) {
    const struct worker *worker = &sim->run->workers[index].worker;
    const struct worker_conditions link = conditions_at(sim->conditions, number, sim->now);
    const double seconds = (double)bytes / (is_answer ? link.down : link.up);
    struct spell spell = {.start = sim->now};
    if (!worker->is_slot && !worker->left && !outages_find_spell(sim, index, seconds, 0, &spell))
        return false;
    if (worker->is_slot && !is_answer && sim->now + seconds < sim->offline_at[index])
        sim->offline_at[index] = INFINITY;
    sim->is_downloading[index] = is_answer;
    sim_schedule(sim, &sim->transfers,
                 later_of(from, spell.start) + link.latency +
                     later_of(0, seconds - (double)bytes / sim->bandwidth),
                 index);
    return true;
}

bool links_send_request(struct simulator *sim, uint32_t index) {
    const struct worker *worker = &sim->run->workers[index].worker;
    if (sim->conditions)
        return use_own_link(sim, index, worker->participant, worker->request.header.bytes, sim->now, false);
    links_reach_server(sim, index, sim->now + sim->latency);
    return true;
}

bool links_send_answer(struct simulator *sim, uint32_t index) {
    const struct run *run = sim->run;
    const struct dispatcher_worker *worker = &run->dispatcher.workers[index];
    const uint64_t bytes = answer_bytes(worker->answer, worker->request, run->job);
    const double through_at = transmit(sim, &sim->outbound, &worker->request->header, sim->now, bytes);
    if (!sim->conditions) {
        fifo_push(&sim->outbound.messages, through_at + sim->latency, index);
        return true;
    }
    const bool is_slot = run->job->main_server->chooses;
    if (is_slot)
        outages_watch_slot(sim, index);
    return use_own_link(sim, index, is_slot ? worker->answer->assignment.participant : index, bytes,
                        through_at, true);
}

/* Returns the seconds of work that the channel is spared. */
static double clear_channel(struct channel *channel, double now) {
    const double spared = later_of(0, channel->free_at - now);
    channel->free_at = fmin(channel->free_at, now);
    channel->through_at = fmin(channel->through_at, now);
    return spared;
}

void links_cancel_if_all_abandoned(struct simulator *sim) {
    const struct dispatcher *dispatcher = &sim->run->dispatcher;
    if (dispatcher->abandoned.count + dispatcher->ready.count + dispatcher->waiting < dispatcher->remaining)
        return;
    struct server_timer *timer = &sim->run->server_totals[0].timer;
    timer->pull_seconds = later_of(0, timer->pull_seconds - clear_channel(&sim->outbound, sim->now));
    timer->push_seconds = later_of(0, timer->push_seconds - clear_channel(&sim->inbound, sim->now));
    sim->server_free_at = fmin(sim->server_free_at, sim->now);
}
