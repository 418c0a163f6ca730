/* Rank 0. It fixes the order of requests, evaluates, keeps the records, and takes the checkpoints. */
#include "core/exec/mpi/cluster.h"

#include "core/base/log.h"
#include "core/exec/clock.h"
#include "core/exec/interrupt.h"
#include "core/exec/progress.h"
#include "core/exec/snapshot.h"

static bool enqueue(struct shard *self, struct letter *arrived) {
    if (!shard_receive(self, arrived))
        return false;
    const uint32_t index = arrived->head.number;
    const bool joins = self->boxes[index].asked.head.kind == REQUEST_JOIN;
    if (joins != self->all->post.desks[index].joining)
        return net_reject(self->link, arrived);
    if (!joins)
        line_add(&self->order, 0, index);
    return true;
}

/* Waits for a letter of one kind. Requests that come meanwhile wait their turn. */
static bool expect(struct shard *self, enum letter_kind kind, struct letter *arrived) {
    while (net_wait(self->link, arrived))
        if (arrived->head.kind == kind || !enqueue(self, arrived))
            return arrived->head.kind == kind;
    return false;
}

/* Makes a failure of the network the run's own. Always false. */
static bool give_up(struct shard *self) {
    const struct job *work = self->all->work;
    const uint32_t rank = (uint32_t)self->link->beats.silent;
    struct roster hosted = {0};
    for (uint32_t index = 0; rank > 0 && index < work->set.workers; index++)
        if (rank_of_worker(work, index) == (int)rank)
            roster_add(&hosted, index);
    if (rank > 0)
        fail(&self->all->error, "rank %u (%s, on %s) has been silent for over %g s, so the job ends", rank,
             rank < work->serving_ranks ? "a server"
             : hosted.count             ? roster_text(&hosted)
                                        : "no workers",
             self->link->hosts[rank], self->link->beats.timeout);
    error_propagate(&self->all->error, &self->link->error);
    return false;
}

static bool gather(struct others *ranks, struct server *hub, bool finish) {
    struct shard *self = (struct shard *)ranks;
    const struct server_spec *spec = hub->spec;
    const uint32_t serving = spec->work->serving_ranks;
    uint32_t due = 0;
    for (uint32_t rank = 1; rank < serving; rank++) {
        if (!rank_hosts(rank, spec))
            continue;
        if (self->all->error.status != STATUS_DONE)
            return false;
        net_send(self->link, (int)rank, LETTER_GATHER, 2 * spec->index + finish, NULL, 0);
        due++;
    }
    for (; due > 0; due--) {
        struct letter arrived;
        if (!expect(self, LETTER_WEIGHTS, &arrived) ||
            (!rank_hosts((uint32_t)arrived.from, spec) && !net_reject(self->link, &arrived)))
            return give_up(self);
        const struct slice part = rank_slice((uint32_t)arrived.from, spec);
        if (!net_take(self->link, &arrived, hub->values.weights + part.first, part.count * sizeof(float)))
            return give_up(self);
    }
    return true;
}

/* The parts of a vector must be merged in the order of the shards, whatever order they come in. */
static bool collect(struct others *ranks, struct checkpoint *state) {
    struct shard *self = (struct shard *)ranks;
    const int size = self->link->mpi.size;
    for (int rank = 1; rank < (int)self->all->work->serving_ranks; rank++)
        net_send(self->link, rank, LETTER_SAVE, 0, NULL, 0);
    shard_send_markers(self);
    struct arena scratch = {0};
    struct piece *states = arena_alloc(&scratch, (uint64_t)size, sizeof *states);
    bool sound = true;
    for (int due = size - 1; sound && due > 0; due--) {
        struct letter arrived;
        sound = expect(self, LETTER_STATE, &arrived);
        if (sound)
            states[arrived.from].bytes =
                net_take_any(self->link, &arrived, &scratch, &states[arrived.from].size);
        sound = sound && states[arrived.from].bytes;
    }
    for (int rank = 1; sound && rank < size; rank++) {
        struct checkpoint part = {0};
        sound = !checkpoint_decode(&part, states[rank].bytes, states[rank].size) ||
                fail(&self->all->error, "the state that rank %d sent is damaged", rank);
        checkpoint_merge(state, &part);
        checkpoint_free(&part);
    }
    arena_free(&scratch);
    return sound || give_up(self);
}

static bool handle(struct shard *self, uint32_t index, double now) {
    const struct job *work = self->all->work;
    for (uint32_t rank = 1; rank < work->serving_ranks; rank++)
        if (request_reaches(&self->boxes[index].asked.head, work, rank))
            net_send(self->link, (int)rank, LETTER_ORDER, index, NULL, 0);
    return shard_handle(self, index, now);
}

static void pass_on_stop(struct shard *self, bool *told) {
    for (int rank = (int)self->all->work->serving_ranks;
         !*told && self->all->stopping && rank < self->link->mpi.size; rank++)
        net_send(self->link, rank, LETTER_STOP, 0, NULL, 0);
    *told = self->all->stopping;
}

/* All start together, and before any push that a checkpoint caught on its way. A rank whose workers need not
 * join is waited for too, or another shard's answer could reach it ahead of its start. */
static bool let_join(struct shard *self) {
    struct run *all = self->all;
    struct letter arrived;
    for (uint32_t due = all->work->shared.ranks - all->work->serving_ranks; due > 0; due--)
        if (!expect(self, LETTER_START, &arrived))
            return false;
    for (uint32_t index = 0; index < all->work->set.workers; index++)
        if (all->post.desks[index].joining && !handle(self, index, all->seconds))
            return false;
    return true;
}

/* One thing to do, or one pause. The clock stands still for evaluations and checkpoints. */
static bool move(struct shard *self, double *origin, double *active_at) {
    struct run *all = self->all;
    const double now = all->seconds = clock_now() - *origin;
    struct letter arrived;
    bool sound = true;
    if (run_evaluation_due(all) || (run_checkpoint_due(all) && self->order.count == 0)) {
        sound = run_evaluation_due(all) ? run_evaluate(all, now) : run_checkpoint(all, NULL, NULL);
        *origin = clock_now() - now;
        return sound;
    }
    if (self->order.count > 0) {
        sound = handle(self, line_take(&self->order), now);
    } else if (all->post.waiting == all->post.remaining) {
        return run_deadlock(all);
    } else if (net_poll(self->link, &arrived)) {
        sound = enqueue(self, &arrived);
    } else {
        pause_between_polls(now - *active_at,
                            all->stopping ? (double)INFINITY : all->work->set.seconds - now);
        return true;
    }
    *active_at = clock_now() - *origin;
    return sound;
}

static void save_what_is_left(struct shard *self) {
    struct run *all = self->all;
    struct error error = {0};
    if (all->work->serving_ranks == 1 && run_checkpoint_without_workers(all, &error))
        log_warning("saved a checkpoint of the server at version %llu; on resuming, the workers start again "
                    "from its weights",
                    (unsigned long long)all->post.main->face.version);
    else if (error.status != STATUS_DONE)
        log_warning("%s", error.message);
}

void leader_execute(struct shard *self) {
    struct run *all = self->all;
    self->ranks = (struct others){.gather = gather, .collect = collect};
    all->ranks = &self->ranks;
    bool told = false;
    pass_on_stop(self, &told);
    const bool joined = let_join(self);
    struct progress shown = progress_start(all);
    double origin = clock_now() - all->seconds, active_at = all->seconds;
    bool sound = joined;
    while (sound && all->post.remaining > 0 && !interrupt_signal()) {
        sound = move(self, &origin, &active_at) && net_sound(self->link);
        if (all->seconds >= all->work->set.seconds)
            all->stopping = true;
        pass_on_stop(self, &told);
        progress_poll(&shown, all, all->seconds);
    }
    if (sound && !interrupt_signal() && run_evaluation_due(all))
        sound = run_evaluate(all, all->seconds);
    if (sound && run_checkpoint(all, NULL, NULL))
        return;
    give_up(self);
    if (self->link->beats.silent && joined)
        save_what_is_left(self);
}
