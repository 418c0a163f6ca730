/* Taking turns. */
#include "core/exec/pool.h"

#include "core/loader/crash.h"

#include <pthread.h>
#include <string.h>
#include <sys/prctl.h>

enum {
    NOBODY = -1
};

struct place {
    _Alignas(64) bool blocked; /* in no queue and on no thread, until it is answered */
    bool answered;             /* while it was not blocked; it finds out on its next turn */
};

struct thread {
    pthread_t id;
    struct pool *team;
    struct lane *on;
};

/* How a turn ended. */
struct turn {
    enum action last; /* ACTION_STEP if it only gave way, or has a delay to sit out */
    double delay;
    struct error error;
};

static bool is_set(const atomic_bool *flag) {
    return atomic_load_explicit(flag, memory_order_relaxed);
}

/* The part that needs no lock. A worker keeps its thread for a whole push, unless it may have to notice an
 * answer. */
static void take_turn(struct pool *team, struct member *mover, struct lane *on, struct turn *result) {
    const struct job *work = team->all->work;
    struct worker *self = &mover->self;
    bool stepped = false;
    result->delay = 0;
    for (;;) {
        result->last = worker_next(self, is_set(&team->all->stopping));
        if (result->last != ACTION_STEP)
            break;
        if (!worker_step(self, on, &result->error))
            return;
        stepped = true;
        result->delay = delay_seconds(&work->added, self->index, self->steps);
        if (result->delay > 0 || self->overlap || is_set(&team->halted))
            return;
    }
    if (result->last == ACTION_WAIT)
        return;
    mover->sent = pool_time(team);
    mover->finished = stepped ? mover->sent : mover->finished;
    member_ask(mover, result->last, on, &result->error);
}

void pool_halt(struct pool *team) {
    team->halted = true;
    bell_ring(&team->wake, true);
    bell_ring(&team->done, true);
}

void pool_answered(struct pool *team, uint32_t index, double now) {
    struct place *own = &team->places[index];
    if (!own->blocked) {
        own->answered = true;
        return;
    }
    own->blocked = false;
    member_receive(&team->all->members[index], now);
    line_add(&team->ready, now, index);
}

static void notice_answer(struct pool *team, uint32_t index, double now) {
    if (team->places[index].answered)
        member_receive(&team->all->members[index], now);
    team->places[index].answered = false;
}

/* The part of a turn under the lock. Returns whether the worker is ready for another. */
static bool settle(struct pool *team, uint32_t index, const struct turn *result, double now) {
    struct place *own = &team->places[index];
    struct member *mover = &team->all->members[index];
    if (!error_propagate(&team->all->error, &result->error)) {
        pool_halt(team);
        return false;
    }
    if (result->last == ACTION_STEP) {
        mover->finished = now + result->delay;
        if (result->delay > 0)
            timers_add(&team->delayed, mover->finished, index);
        return result->delay == 0;
    }
    if (result->last != ACTION_WAIT) {
        mover->self.unsent = is_set(&team->halted);
        if (mover->self.unsent)
            return true;
        team->submit(team, index, now);
        if (result->last == ACTION_LEAVE || mover->overlap)
            return result->last != ACTION_LEAVE;
    }
    own->blocked = !own->answered;
    notice_answer(team, index, now);
    return !own->blocked;
}

static void mind_the_time(struct pool *team, double now) {
    struct run *all = team->all;
    if (!team->poll && now >= all->work->set.seconds && !all->stopping)
        all->stopping = true;
    while (team->delayed.count > 0 && (all->stopping || timers_next_time(&team->delayed) <= now))
        line_add(&team->ready, now, timers_take(&team->delayed));
}

/* Lets go of the lock until there may be work. `since` is when this thread last had any. */
static void rest(struct pool *team, double now, double since) {
    struct run *all = team->all;
    if (!team->poll && team->idle + 1 == all->threads && team->delayed.count == 0) {
        run_deadlock(all);
        pool_halt(team);
        return;
    }
    const bool polls = team->poll && !team->polling;
    if (polls && team->poll(team))
        return;
    const unsigned rings = bell_count(&team->wake);
    const double limit = team->poll || all->stopping ? (double)INFINITY : all->work->set.seconds;
    const double until = fmin(timers_next_time(&team->delayed), limit);
    /* Only a thread that is at work can ring soon. */
    const bool spins = !team->poll && team->idle + 1 < all->threads;
    team->sending_at = team->sending ? now : team->sending_at;
    const double idle = team->sending ? now - since - TRANSFER_PATIENCE : now - fmax(since, team->sending_at);
    team->polling = team->polling || polls;
    team->idle++;
    lock_release(&team->guard);
    if (polls)
        pause_between_polls(idle, until - now);
    else
        bell_wait(&team->wake, rings, until - now, spins);
    lock_take(&team->guard);
    team->idle--;
    team->polling = team->polling && !polls;
}

/* The next worker to move, or NOBODY once the pool is halted. `again` is the last one, if it is ready. */
static int64_t choose(struct pool *team, int64_t again, double now) {
    if (team->poll && (again != NOBODY || team->ready.count > 0))
        team->poll(team);
    mind_the_time(team, now);
    if (again != NOBODY && (team->ready.count > 0 || is_set(&team->halted))) {
        line_add(&team->ready, now, (uint32_t)again);
        again = NOBODY;
    }
    for (const double since = now; !is_set(&team->halted) && again == NOBODY && team->ready.count == 0;) {
        rest(team, now, since);
        now = pool_time(team);
        mind_the_time(team, now);
    }
    if (is_set(&team->halted))
        return NOBODY;
    const uint32_t index = again != NOBODY ? (uint32_t)again : line_take(&team->ready);
    notice_answer(team, index, now);
    if (team->idle > 0 &&
        (team->ready.count > 0 || team->delayed.count > 0 || (team->poll && !team->polling)))
        bell_ring(&team->wake, false);
    return index;
}

static void *serve(void *argument) {
    struct crash_stack spare;
    crash_watch_thread(&spare);
    struct pool *team = ((struct thread *)argument)->team;
    struct lane *on = ((struct thread *)argument)->on;
    prctl(PR_SET_TIMERSLACK, 1); /* or every delay would be 50 microseconds too long */
    struct turn result = {0};
    lock_take(&team->guard);
    for (int64_t index = choose(team, NOBODY, pool_time(team)); index != NOBODY;) {
        lock_release(&team->guard);
        take_turn(team, &team->all->members[index], on, &result);
        lock_take(&team->guard);
        const double now = pool_time(team);
        index = choose(team, settle(team, (uint32_t)index, &result, now) ? index : NOBODY, now);
    }
    team->all->seconds = pool_time(team);
    lock_release(&team->guard);
    return NULL;
}

void pool_create(struct pool *team, struct lane *lanes) {
    struct run *all = team->all;
    const struct duty *cast = &all->cast;
    team->places = arena_alloc(&all->arena, all->work->set.workers, sizeof(struct place));
    team->ready = line_create(&all->arena, cast->workers);
    team->delayed = timers_create(&all->arena, cast->workers);
    team->threads = arena_alloc(&all->arena, all->threads, sizeof(struct thread));
    for (uint32_t i = 0; i < all->threads; i++)
        team->threads[i] = (struct thread){.team = team, .on = &lanes[i]};
    for (uint32_t index = cast->first_worker; index < cast->first_worker + cast->workers; index++)
        if (!all->members[index].self.left || all->members[index].self.unsent)
            line_add(&team->ready, 0, index);
}

void pool_start(struct pool *team) {
    struct run *all = team->all;
    lock_take(&team->guard);
    team->halted = false;
    for (; team->started < all->threads; team->started++) {
        struct thread *next = &team->threads[team->started];
        const int problem = pthread_create(&next->id, NULL, serve, next);
        if (problem) {
            fail(&all->error, "cannot start thread %u of %u: %s", team->started + 1, all->threads,
                 strerror(problem));
            pool_halt(team);
            break;
        }
    }
    team->origin = clock_now() - all->seconds;
    lock_release(&team->guard);
}

bool pool_wait(struct pool *team, double seconds) {
    const unsigned rings = bell_count(&team->done);
    if (!team->halted)
        bell_wait(&team->done, rings, seconds, false);
    return team->halted;
}

void pool_join(struct pool *team) {
    while (team->started > 0)
        pthread_join(team->threads[--team->started].id, NULL);
}
