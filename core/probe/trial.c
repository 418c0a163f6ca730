/* The executor of trials. A move is one worker's step, its request, or the arrival of its answer. */
#include "core/probe/trial.h"

#include "core/base/hash.h"
#include "core/os/clock.h"
#include "core/probe/shadow.h"
#include "core/probe/stand_in.h"
#include "core/run/deadlock.h"
#include "core/run/exchange.h"
#include "core/run/snapshot.h"

#include <sspfw/random.h>
#include <string.h>

enum {
    MAX_BUDGET = 2000 /* steps */
};

/* What a random stream is for. */
enum {
    FOR_ORDER,
    FOR_CHECKPOINTS,
    FOR_BUDGETS,
    FOR_SPOILING
};

struct course {
    struct run all;
    struct thread_context on;
    struct shadows ranks;
    const struct job *work;
    const struct trial *plan;
    struct error *error;
    uint64_t order, checkpoints; /* streams */
    bool stopping;
};

static uint64_t draw(const struct course *now, uint64_t purpose, uint64_t index) {
    return sspfw_random_key(sspfw_random_key(now->plan->seed, purpose), index);
}

static bool create_run(struct course *now) {
    const struct trial *plan = now->plan;
    if (!run_create(&now->all, now->work, rank_role_single(now->work, 1), now->error))
        return false;
    for (uint32_t index = 0; plan->pushes > 0 && index < now->work->settings.workers; index++) {
        struct worker *self = &now->all.workers[index].worker;
        const uint64_t steps = plan->pushes * self->client.abi.steps_per_push;
        const uint64_t chance = draw(now, FOR_BUDGETS, index);
        self->budget = steps < MAX_BUDGET ? steps : MAX_BUDGET;
        if (plan->uneven)
            self->budget = chance % 6 == 0 ? 0 : chance / 6 % (self->budget + 1);
    }
    return true;
}

static bool check_fences(const struct course *now) {
    const struct run *all = &now->all;
    for (uint32_t i = 0; i < now->work->server_count; i++)
        if (!redzones_intact(all->dispatcher.servers[i].policy.redzones, "the policy's server half",
                             now->error))
            return false;
    for (const struct run_worker *each = all->workers; each < all->workers + now->work->settings.workers;
         each++)
        if (!redzones_intact(each->worker.client.policy.redzones, "the policy's worker half", now->error) ||
            (each->worker.plugin_worker &&
             !redzones_intact(each->worker.plugin_worker->instance.redzones, "a worker", now->error)))
            return false;
    return true;
}

/* Goes on with new instances of everything, which know only what a checkpoint has. */
static bool resume(struct course *now) {
    struct checkpoint saved = {0}, loaded = {0};
    json_t *prints = json_pack("{s:s}", "data", "");
    now->all.fingerprints = prints;
    bool sound = check_fences(now) && run_save(&now->all, &saved, false);
    if (sound) {
        uint64_t size = 0;
        const void *bytes = checkpoint_encode(&saved, &size);
        const char *wrong = checkpoint_decode(&loaded, bytes, size);
        const struct resumption how = {.old_workers = now->work->settings.workers};
        struct recorder_positions marks;
        run_destroy(&now->all);
        memset(&now->all, 0, sizeof now->all);
        sound = (!wrong || fail(now->error, "the checkpoint cannot be read: %s", wrong)) && create_run(now) &&
                run_load(&now->all, &loaded, &how, &marks, now->error);
    }
    checkpoint_free(&loaded);
    checkpoint_free(&saved);
    json_decref(prints);
    return sound;
}

static bool exchange(struct course *now, struct worker *self) {
    struct run *all = &now->all;
    const bool shadowed = now->plan->shadowed;
    if ((shadowed && !shadows_handle(&now->ranks, &self->request, now->error)) ||
        !run_exchange(all, &self->request, self->answer, 0))
        return false;
    for (uint32_t i = 0; i < all->dispatcher.ready.count; i++)
        all->workers[all->dispatcher.ready.workers[i]].answer_due = true;
    return !shadowed || shadows_agree(&now->ranks, &all->dispatcher, now->error);
}

static bool join(struct course *now) {
    if (!dispatcher_admit_plugin_workers(&now->all.dispatcher, now->error))
        return false;
    for (struct run_worker *each = now->all.workers; each < now->all.workers + now->work->settings.workers;
         each++) {
        if (!each->worker.joining)
            continue;
        if (!worker_join(&each->worker, &now->on, now->error) || !exchange(now, &each->worker))
            return false;
        if (each->answer_due)
            run_worker_receive(each, 0);
    }
    return true;
}

static enum action next_action(const struct course *now, const struct run_worker *mover) {
    const struct dispatcher *post = &now->all.dispatcher;
    return mover->worker.left ? ACTION_WAIT
                              : worker_next(&mover->worker, now->stopping || post->stopped ||
                                                                dispatcher_built_in_finished(post));
}

/* With some seeds all are equally fast, and with others a few run far ahead. NULL if nobody can move. */
static struct run_worker *choose(struct course *now) {
    const uint32_t workers = now->work->settings.workers;
    uint64_t first = sspfw_random_below(&now->order, workers);
    for (uint64_t i = 0; i < now->plan->seed % 3 * 2; i++) {
        const uint64_t other = sspfw_random_below(&now->order, workers);
        first = other < first ? other : first;
    }
    first += draw(now, FOR_ORDER, 1) % workers;
    for (uint32_t i = 0; i < workers; i++) {
        struct run_worker *each = &now->all.workers[(first + i) % workers];
        if (each->answer_due || next_action(now, each) != ACTION_WAIT)
            return each;
    }
    return NULL;
}

static bool move(struct course *now, struct run_worker *mover) {
    struct worker *self = &mover->worker;
    const enum action next = next_action(now, mover);
    if (mover->answer_due && (next == ACTION_WAIT || sspfw_random_below(&now->order, 2))) {
        run_worker_receive(mover, 0);
        return true;
    }
    if (next != ACTION_STEP)
        return run_worker_make_request(mover, next, &now->on, now->error) && exchange(now, self);
    if (now->plan->spoiled) {
        const uint64_t key = draw(now, FOR_SPOILING, self->index);
        stand_in_spoil(&now->on, sspfw_random_key(key, self->requests) % 5 == 0 ||
                                     sspfw_random_key(~key, self->steps) % 10 == 0);
    }
    return worker_step(self, &now->on, now->error);
}

static bool report_deadlock(struct course *now) {
    struct run *all = &now->all;
    const uint32_t gone = now->work->settings.workers - all->dispatcher.remaining;
    run_deadlock(all);
    if (!now->work->built_in_role || now->work->role_count > 1)
        return false;
    if (now->plan->spoiled)
        return fail(now->error, "%s; an invalid push never comes to `push`, but `turn` must still answer it",
                    all->error.message);
    if (gone > 0)
        return fail(now->error,
                    "%s, after %u left; `turn` must answer every push in the end, and wait only "
                    "for server->remaining",
                    all->error.message, gone);
    return fail(now->error, "%s; `turn` must answer someone when all wait", all->error.message);
}

static bool play(struct course *now, struct trial_result *result) {
    const struct trial *plan = now->plan;
    const double deadline = clock_now() + plan->seconds;
    while (now->all.dispatcher.remaining > 0) {
        struct run_worker *mover = choose(now);
        if (!mover)
            return report_deadlock(now);
        if (!move(now, mover))
            return false;
        result->moves += !now->stopping;
        now->stopping =
            now->stopping || result->moves == plan->moves || (plan->seconds > 0 && clock_now() > deadline);
        if (plan->checkpoint_every > 0 && !now->stopping &&
            sspfw_random_below(&now->checkpoints, plan->checkpoint_every) == 0 && !resume(now))
            return false;
    }
    return true;
}

static bool finish(struct course *now, struct trial_result *result) {
    struct dispatcher *post = &now->all.dispatcher;
    for (struct server *hub = post->servers; hub < post->servers + now->work->server_count; hub++) {
        if (!server_finish(hub, now->error))
            return false;
        if (!parameters_finite(&hub->values, hub->spec->layout))
            return fail(now->error,
                        "the weights of server `%s` are no longer finite; look for a division by zero",
                        hub->spec->name);
        result->hash = result->hash * 3 + parameters_hash(&hub->values, hub->spec->layout);
    }
    for (uint32_t i = 0; i < now->work->metric_count; i++)
        result->hash = hash_bytes(&post->metrics[i].sum, sizeof(double), result->hash);
    return check_fences(now) && (!now->plan->shadowed || shadows_finish(&now->ranks, post, now->error));
}

bool trial_run(const struct job *work, const struct trial *plan, struct trial_result *result,
               struct error *error) {
    struct course now = {.work = work, .plan = plan, .error = error};
    now.order = draw(&now, FOR_ORDER, 0);
    now.checkpoints = draw(&now, FOR_CHECKPOINTS, 0);
    *result = (struct trial_result){0};
    const bool sound = thread_context_create(&now.on, work, error) && create_run(&now) &&
                       (!plan->shadowed || shadows_create(&now.ranks, work, error)) && join(&now) &&
                       play(&now, result) && finish(&now, result);
    error_propagate(error, &now.all.error);
    shadows_destroy(&now.ranks);
    run_destroy(&now.all);
    thread_context_destroy(&now.on);
    return sound;
}
