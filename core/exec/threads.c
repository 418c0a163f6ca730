/* The threads executor. There is no server thread: the thread that has a request runs the server on it, under
 * the pool's lock. For a checkpoint the pool is halted, and started again. */
#include "core/exec/executors.h"

#include "core/base/prefetch.h"
#include "core/exec/interrupt.h"
#include "core/exec/pool.h"
#include "core/exec/progress.h"
#include "core/exec/snapshot.h"

static const double watch_period = 0.02;

/* What every exchange writes is in the cache of the core that made the last one. Fetched a line at a time, as
 * it is needed, that would take longer than a small model's whole step. */
static void fetch_shared(const struct run *all, const struct member *mover) {
    const struct request_header *head = &mover->self.asked.head;
    prefetch(&all->post.steps, 1);
    prefetch(&all->files, 1);
    prefetch(all->files.events.buffer + mover->events_used, 1);
    if (!is_for_server(head))
        return;
    const struct server *hub = &all->post.servers[head->target];
    prefetch(&hub->face, 1);
    prefetch(&hub->steps, 1);
    prefetch(&hub->rule.steps, 1);
    prefetch(&all->ledgers[head->target], 1);
    prefetch(all->post.due.workers, 1);
    prefetch(hub->values.weights, hub->part.count * sizeof(float));
    for (uint32_t slot = 0; slot < hub->rule.setup.slots; slot++)
        prefetch(hub->rule.slots[slot], hub->part.count * sizeof(float));
}

static void exchange(struct pool *team, uint32_t index, double now) {
    struct run *all = team->all;
    struct worker *self = &all->members[index].self;
    fetch_shared(all, &all->members[index]);
    bool sound = run_exchange(all, &self->asked, self->reply, now);
    all->members[index].events_used = all->files.events.used;
    for (uint32_t i = 0; sound && i < all->post.due.count; i++)
        pool_answered(team, all->post.due.workers[i], now);
    if (sound && run_evaluation_due(all)) {
        const double paused = clock_now();
        sound = run_evaluate(all, now);
        team->origin = team->origin + (clock_now() - paused);
    }
    if (!sound || all->post.remaining == 0 || interrupt_signal())
        pool_halt(team);
}

/* Every thread may be in a long push when the time is up. Only under the lock is the answer sure, since an
 * evaluation stops the clock. */
static bool overdue(const struct pool *team) {
    return !team->all->stopping && pool_time(team) >= team->all->work->set.seconds;
}

/* What the main thread does meanwhile. It takes the lock only when it has something to do. */
static void watch(struct pool *team, struct progress *shown) {
    while (!pool_wait(team, fmin(watch_period, team->all->next_checkpoint - clock_roughly() + 1e-3))) {
        const bool halts = interrupt_signal() || run_checkpoint_due(team->all), shows = progress_due(shown);
        if (!halts && !shows && !overdue(team))
            continue;
        lock_take(&team->guard);
        if (overdue(team))
            team->all->stopping = true;
        if (halts)
            pool_halt(team);
        if (shows)
            progress_read(shown, team->all, pool_time(team));
        lock_release(&team->guard);
        if (shows)
            progress_show(shown);
    }
}

static bool goes_on(const struct run *all) {
    return all->post.remaining > 0 && !interrupt_signal();
}

bool threads_execute(struct run *all, struct lane *lanes) {
    all->executor = "threads";
    if (!run_join(all, lanes))
        return false;
    struct pool team = {.all = all, .submit = exchange};
    pool_create(&team, lanes);
    struct progress shown = progress_start(all);
    for (bool more = goes_on(all);;) {
        if (more) {
            pool_start(&team);
            watch(&team, &shown);
            pool_join(&team);
        }
        more = goes_on(all);
        if (!run_checkpoint(all, NULL, NULL) || !more)
            return all->error.status == STATUS_DONE;
    }
}
