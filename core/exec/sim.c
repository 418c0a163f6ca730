/* The sim executor: real gradients in virtual time, on one thread.
 *
 * A step takes `step_time` and its delay. A message takes `latency`, and its turn on the server's link, which
 * carries one message at a time each way at `bandwidth`. With several shards, each has such a link and
 * carries its share of the message, but no message is faster than its worker's own link. Named servers and
 * queues all share that link, and themselves take no time. */
#include "core/exec/executors.h"

#include "core/base/prefetch.h"
#include "core/exec/agenda.h"
#include "core/exec/clock.h"
#include "core/exec/interrupt.h"
#include "core/exec/progress.h"
#include "core/exec/snapshot.h"

#include <string.h>

/* One direction of the server's link. Messages leave it in the order that they entered, so it needs no heap.
 */
struct channel {
    struct line messages;
    double free_at;
    double through_at; /* of the latest message */
};

struct world {
    struct run *all;
    struct lane *on;
    double now;
    double step_time, latency, bandwidth, shards;
    const sspfw_value *slowdown;
    struct timers stepping;
    struct channel inbound, outbound;
    bool *blocked;
    struct inbox *boxes; /* the server's copy of each worker's messages; NULL unless they are serialized */
};

static double later(double a, double b) {
    return a > b ? a : b;
}

/* Of the request with that header, or of its answer. Returns when the message is through. */
static double transmit(const struct world *sim, struct channel *way, const struct request_header *head,
                       double ready, uint64_t bytes) {
    const double alone = (double)bytes / sim->bandwidth, seconds = alone / sim->shards;
    if (is_for_server(head)) {
        struct ledger *book = &sim->all->ledgers[head->target];
        *(way == &sim->inbound ? &book->push_seconds : &book->pull_seconds) += seconds;
    }
    way->free_at = later(ready, way->free_at) + seconds;
    return way->through_at = later(later(way->free_at, ready + alone), way->through_at);
}

static bool carry_request(struct world *sim, uint32_t index) {
    struct run *all = sim->all;
    return request_carry(&sim->boxes[index], &all->arena, &all->members[index].self.asked, all->work,
                         ALONE) ||
           fail(&all->error, "worker %u made a request that does not decode", index);
}

/* Then spoils the server's copy of the request, which is no longer its to read. */
static void carry_answer(struct world *sim, uint32_t index) {
    struct inbox *box = &sim->boxes[index];
    struct answer *reply = sim->all->members[index].self.reply;
    void *const destinations[ANSWER_PIECES] = {&reply->head, reply->values.buffers,
                                               is_for_server(&box->asked.head) ? reply->values.weights
                                                                               : reply->records};
    struct piece pieces[ANSWER_PIECES];
    answer_pack(pieces, box, sim->all->work, ALONE);
    for (size_t i = 0; i < ANSWER_PIECES; i++)
        if (pieces[i].size > 0)
            memcpy(destinations[i], pieces[i].bytes, pieces[i].size);
    const int not_a_number = 0xff;
    memset(box->bytes.bytes, not_a_number, box->bytes.capacity);
}

static bool dispatch(struct world *sim, uint32_t index, enum action next) {
    struct run *all = sim->all;
    struct member *mover = &all->members[index];
    mover->sent = sim->now;
    if (!member_ask(mover, next, sim->on, &all->error))
        return false;
    const struct request_header *head = &mover->self.asked.head;
    line_add(&sim->inbound.messages, transmit(sim, &sim->inbound, head, sim->now + sim->latency, head->bytes),
             index);
    return true;
}

/* A worker is free: it goes on until it is in a step, waits or has left. */
static bool move(struct world *sim, uint32_t index) {
    struct run *all = sim->all;
    struct member *mover = &all->members[index];
    for (;;) {
        const enum action next =
            worker_next(&mover->self, all->stopping || sim->now >= all->work->set.seconds);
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

static bool reach_server(struct world *sim, uint32_t index) {
    struct run *all = sim->all;
    struct worker *self = &all->members[index].self;
    struct inbox *box = sim->boxes ? &sim->boxes[index] : NULL;
    if ((box && !carry_request(sim, index)) ||
        !run_exchange(all, box ? &box->asked : &self->asked, box ? &box->reply : self->reply, sim->now))
        return false;
    for (uint32_t i = 0; i < all->post.due.count; i++) {
        const uint32_t answered = all->post.due.workers[i];
        const struct desk *to = &all->post.desks[answered];
        const uint64_t bytes = answer_bytes(to->reply, to->asked, all->work);
        line_add(&sim->outbound.messages,
                 transmit(sim, &sim->outbound, &to->asked->head, sim->now, bytes) + sim->latency, answered);
        if (box)
            carry_answer(sim, answered);
    }
    return !run_evaluation_due(all) || run_evaluate(all, sim->now);
}

static bool reach_worker(struct world *sim, uint32_t index) {
    member_receive(&sim->all->members[index], sim->now);
    return !sim->blocked[index] || move(sim, index);
}

/* Thousands of workers do not fit in the cache, but the queues say whose turn comes soon. First come the
 * worker's records, and a little later what they point to. */
enum {
    MANY_WORKERS = 256,
    SOON = 3
};

static void fetch_records(const struct run *all, uint32_t index) {
    const struct member *coming = &all->members[index];
    prefetch(coming, offsetof(struct worker, built_in.link.policy.shared));
    prefetch(&coming->self.built_in.link.policy.complaint, 1);
    prefetch(&coming->started, sizeof *coming - offsetof(struct member, started));
}

static void fetch_ahead(const struct run *all, const struct line *turns, bool for_step) {
    if (all->work->set.workers < MANY_WORKERS || turns->count <= 2 * SOON)
        return;
    fetch_records(all, line_peek(turns, 2 * SOON));
    const uint32_t index = line_peek(turns, SOON);
    const struct worker *self = &all->members[index].self;
    const struct client *link = &self->built_in.link;
    const struct sampler *order = &self->built_in.order;
    prefetch(link->own.weights, link->face.count * sizeof(float));
    prefetch(link->gradient, link->face.count * sizeof(float));
    if (for_step && order->order)
        prefetch(order->order + self->steps % order->batches * order->batch_size, 2 * CACHE_LINE);
    if (for_step || all->work->main->pushers < all->work->set.workers)
        return;
    const struct histogram *counts = &all->post.main->seats[index].staleness;
    prefetch(counts->cells, counts->capacity <= 64 ? counts->capacity * sizeof *counts->cells : 0);
    prefetch(&all->post.main->seats[line_peek(turns, 2 * SOON)], sizeof(struct seat));
    prefetch(&all->post.desks[line_peek(turns, 2 * SOON)], sizeof(struct desk));
}

/* Of events at one time, answers come first, then requests, then the ends of steps. */
static bool next_event(struct world *sim) {
    const double answer_at = line_next_time(&sim->outbound.messages);
    const double request_at = line_next_time(&sim->inbound.messages);
    const double step_at = timers_next_time(&sim->stepping);
    if (sim->outbound.messages.count > 0 && answer_at <= request_at && answer_at <= step_at) {
        sim->now = answer_at;
        fetch_ahead(sim->all, &sim->outbound.messages, true);
        return reach_worker(sim, line_take(&sim->outbound.messages));
    }
    if (sim->inbound.messages.count > 0 && request_at <= step_at) {
        sim->now = request_at;
        fetch_ahead(sim->all, &sim->inbound.messages, false);
        return reach_server(sim, line_take(&sim->inbound.messages));
    }
    if (sim->stepping.count == 0)
        return run_deadlock(sim->all);
    sim->now = step_at;
    if (sim->stepping.rising.count >= MANY_WORKERS)
        fetch_records(sim->all, line_peek(&sim->stepping.rising, SOON));
    else if (sim->stepping.heap_count >= MANY_WORKERS)
        for (uint32_t child = 1; child <= 2; child++)
            fetch_records(sim->all, appointed_worker(sim->stepping.heap[child]));
    return move(sim, timers_take(&sim->stepping));
}

static void archive_line(struct line *turns, struct archive *part) {
    ARCHIVE(part, turns->first);
    ARCHIVE(part, turns->count);
    archive_bytes(part, turns->entries, turns->capacity * sizeof(struct appointment));
}

static void archive_channel(struct channel *way, struct archive *part) {
    ARCHIVE(part, way->free_at);
    ARCHIVE(part, way->through_at);
    archive_line(&way->messages, part);
}

static void archive_world(void *context, struct checkpoint *state) {
    struct world *sim = context;
    const uint32_t workers = sim->all->work->set.workers;
    struct archive *part = checkpoint_part(state, "sim");
    archive_channel(&sim->inbound, part);
    archive_channel(&sim->outbound, part);
    ARCHIVE(part, sim->stepping.count);
    ARCHIVE(part, sim->stepping.added);
    ARCHIVE(part, sim->stepping.heap_count);
    ARCHIVE(part, sim->stepping.latest);
    archive_line(&sim->stepping.rising, part);
    archive_bytes(part, sim->stepping.heap, workers * sizeof(struct appointment));
    archive_bytes(part, sim->blocked, workers * sizeof(bool));
}

static bool take_stock(struct world *sim) {
    sim->all->seconds = sim->now;
    return run_checkpoint(sim->all, archive_world, sim);
}

/* From a checkpoint of its own, all that was under way goes on as it would have. Otherwise it all happens at
 * once. */
static bool start(struct world *sim, struct checkpoint *from) {
    struct run *all = sim->all;
    const bool exact = from && checkpoint_part(from, "sim")->size > 0;
    if (exact)
        archive_world(sim, from);
    else if (!run_join(all, sim->on))
        return false;
    for (uint32_t index = 0; index < all->work->set.workers; index++) {
        struct worker *self = &all->members[index].self;
        if (exact)
            self->unsent = false;
        else if (!self->left || self->unsent)
            timers_add(&sim->stepping, sim->now, index);
        if (!sim->boxes || !all->post.desks[index].waiting)
            continue;
        if (!carry_request(sim, index))
            return false;
        station_reseat(&all->post, &sim->boxes[index].asked, &sim->boxes[index].reply);
    }
    return !exact || !run_evaluation_due(all) || run_evaluate(all, sim->now);
}

bool sim_execute(struct run *all, struct lane *on, struct checkpoint *from) {
    const struct settings *set = &all->work->set;
    struct arena *arena = &all->arena;
    struct world sim = {.all = all,
                        .on = on,
                        .now = all->seconds,
                        .shards = set->shards,
                        .step_time = setting(set, "executor.step_time")->number,
                        .latency = setting(set, "executor.latency")->number,
                        .bandwidth = setting(set, "executor.bandwidth")->number,
                        .slowdown = setting(set, "executor.slowdown"),
                        .stepping = timers_create(arena, set->workers),
                        .inbound.messages = line_create(arena, set->workers),
                        .outbound.messages = line_create(arena, set->workers),
                        .blocked = arena_alloc(arena, set->workers, sizeof(bool))};
    if (setting(set, "executor.serialize")->integer)
        sim.boxes = arena_alloc(arena, set->workers, sizeof(struct inbox));
    all->executor = "sim";
    all->virtual_time = true;
    for (uint32_t i = 0; i < all->work->server_count; i++)
        all->ledgers[i].time_every = 0;
    struct progress shown = progress_start(all);
    bool sound = start(&sim, from);
    for (double looked = 0; sound && all->post.remaining > 0 && !interrupt_signal();) {
        sound = next_event(&sim);
        const double real_time = clock_roughly();
        if (real_time == looked)
            continue;
        looked = real_time;
        progress_poll(&shown, all, sim.now);
        sound = sound && (!run_checkpoint_due(all) || take_stock(&sim));
    }
    return take_stock(&sim);
}
