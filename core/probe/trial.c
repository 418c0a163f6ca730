/* The executor of trials, which makes one move at a time. */
#include "core/probe/trial.h"

#include "core/base/hash.h"
#include "core/model/elements.h"
#include "core/probe/checks.h"
#include "core/run/exchange.h"
#include "core/run/snapshot.h"

#include <sspfw/random.h>
#include <string.h>

#define MAX_BUDGET_STEPS 2000

/* What a random stream is for. */
enum {
    FOR_ORDER,
    FOR_CHECKPOINTS,
    FOR_BUDGETS,
    FOR_INVALID_STEPS,
    FOR_PRESENCE
};

/* Under churn: the least mean number of moves in a spell, and the most spells in which nobody can move. */
static const uint64_t moves_in_spell = 16, max_wakes = 1000;

struct trial_state {
    struct presence presence; /* first, so that its call can cast it */
    struct run run;
    struct thread_context context;
    struct shard_replicas replicas;
    const struct job *job;
    const struct trial_plan *plan;
    struct error *error;
    uint64_t order_stream, checkpoint_stream; /* the states of two random streams */
    uint64_t spell;                           /* the number of the present one, under churn */
    uint64_t wakes;                           /* consecutive spells in which nobody could move */
    double now;
    bool stopping;
};

static uint64_t trial_key(const struct trial_state *trial, uint64_t purpose, uint64_t index) {
    return sspfw_random_key(sspfw_random_key(trial->plan->seed, purpose), index);
}

/* In one spell of six, everyone is offline. */
static bool is_online(struct presence *presence, uint32_t number) {
    const struct trial_state *trial = (const struct trial_state *)presence;
    const uint64_t key = trial_key(trial, FOR_PRESENCE, trial->spell);
    return !trial->plan->churn || (key % 6 > 0 && sspfw_random_key(key, number) % 4 > 0);
}

static bool create_run(struct trial_state *trial) {
    const struct trial_plan *plan = trial->plan;
    if (!run_create(&trial->run, trial->job, rank_role_single(trial->job, 1), trial->error))
        return false;
    run_use_presence(&trial->run, &trial->presence);
    for (uint32_t index = 0; plan->pushes > 0 && index < trial->job->settings.workers; index++) {
        struct worker *worker = &trial->run.workers[index].worker;
        const uint64_t steps = plan->pushes * worker->client.abi.steps_per_push;
        const uint64_t random = trial_key(trial, FOR_BUDGETS, index);
        worker->budget = steps < MAX_BUDGET_STEPS ? steps : MAX_BUDGET_STEPS;
        if (plan->departures)
            worker->budget = random % 6 == 0 ? 0 : random / 6 % (worker->budget + 1);
    }
    return true;
}

static bool check_redzones(const struct trial_state *trial) {
    const struct run *run = &trial->run;
    for (uint32_t i = 0; i < trial->job->server_count; i++)
        if (!redzones_intact(run->dispatcher.servers[i].policy.redzones, "the policy's server half",
                             trial->error))
            return false;
    for (const struct run_worker *run_worker = run->workers;
         run_worker < run->workers + trial->job->settings.workers; run_worker++)
        if (!redzones_intact(run_worker->worker.client.policy.redzones, "the policy's worker half",
                             trial->error) ||
            (run_worker->worker.plugin_worker &&
             !redzones_intact(run_worker->worker.plugin_worker->instance.redzones, "a worker", trial->error)))
            return false;
    return true;
}

/* Saves a checkpoint, destroys the run, and continues in a new one that loads it. */
static bool resume(struct trial_state *trial) {
    struct checkpoint saved = {0}, loaded = {0};
    json_t *fingerprints = json_pack("{s:s}", "data", "");
    trial->run.fingerprints = fingerprints;
    bool ok = check_redzones(trial) && run_save(&trial->run, &saved, false);
    if (ok) {
        uint64_t size = 0;
        const void *bytes = checkpoint_encode(&saved, &saved.arena, &size);
        const char *problem = checkpoint_decode(&loaded, bytes, size);
        const struct resumption resumption = {.old_workers = trial->job->settings.workers};
        struct recorder_positions positions;
        run_destroy(&trial->run);
        memset(&trial->run, 0, sizeof trial->run);
        ok = (!problem || fail(trial->error, "the checkpoint cannot be read: %s", problem)) &&
             create_run(trial) && run_load(&trial->run, &loaded, &resumption, &positions, trial->error);
    }
    checkpoint_free(&loaded);
    checkpoint_free(&saved);
    json_decref(fingerprints);
    return ok;
}

static bool end_event(struct trial_state *trial) {
    struct run *run = &trial->run;
    for (uint32_t i = 0; i < run->dispatcher.ready.count; i++)
        run->workers[run->dispatcher.ready.workers[i]].answer_due = true;
    return !trial->plan->replicated || shard_replicas_agree(&trial->replicas, &run->dispatcher, trial->error);
}

/* Gives the replicas the time and the presence that the whole is about to see. False if there are none. */
static bool prepare_replicas(struct trial_state *trial) {
    for (uint32_t rank = 0; trial->plan->replicated && rank < REPLICA_RANKS; rank++) {
        struct dispatcher *dispatcher = &trial->replicas.dispatchers[rank];
        dispatcher_set_time(dispatcher, trial->now);
        if (dispatcher->main_server->population)
            dispatcher->main_server->population->presence = &trial->presence;
    }
    return trial->plan->replicated;
}

static bool exchange(struct trial_state *trial, struct worker *worker) {
    return (!prepare_replicas(trial) ||
            shard_replicas_handle(&trial->replicas, &worker->request, trial->error)) &&
           run_exchange(&trial->run, &worker->request, worker->answer, trial->now) && end_event(trial);
}

static bool notify(struct trial_state *trial, struct notice notice) {
    return (!prepare_replicas(trial) || shard_replicas_notify(&trial->replicas, notice, trial->error)) &&
           run_notify(&trial->run, notice, trial->now) && end_event(trial);
}

/* Begins the next spell of churn: busy workers that are now offline are lost, and others may be started. */
static bool change_presence(struct trial_state *trial) {
    const struct server *server = trial->run.dispatcher.main_server;
    trial->spell++;
    for (uint32_t slot = 0; slot < server->spec->pushers; slot++) {
        const struct participant *participant = server->workers[slot].participant;
        if (participant && participant->peer.busy && !is_online(&trial->presence, participant->number) &&
            !notify(trial, (struct notice){NOTICE_OFFLINE, participant->number}))
            return false;
    }
    return notify(trial, (struct notice){.kind = NOTICE_WAKE});
}

static bool join(struct trial_state *trial) {
    if (!dispatcher_admit_plugin_workers(&trial->run.dispatcher, trial->error))
        return false;
    for (struct run_worker *run_worker = trial->run.workers;
         run_worker < trial->run.workers + trial->job->settings.workers; run_worker++) {
        if (!run_worker->worker.joining)
            continue;
        if (!worker_join(&run_worker->worker, &trial->context, trial->error) ||
            !exchange(trial, &run_worker->worker))
            return false;
        if (run_worker->answer_due)
            run_worker_receive(run_worker, 0);
    }
    return !trial->job->main_server->chooses || notify(trial, (struct notice){.kind = NOTICE_WAKE});
}

static enum action next_action(const struct trial_state *trial, const struct run_worker *run_worker) {
    const struct dispatcher *dispatcher = &trial->run.dispatcher;
    return run_worker->worker.left
               ? ACTION_WAIT
               : worker_next(&run_worker->worker, trial->stopping || dispatcher->stopped ||
                                                      dispatcher_built_in_finished(dispatcher));
}

/* Chooses who moves next, or returns NULL if nobody can. With some seeds all workers are equally fast, and
 * with others a few run far ahead. */
static struct run_worker *choose_worker(struct trial_state *trial) {
    const uint32_t workers = trial->job->settings.workers;
    uint64_t first = sspfw_random_below(&trial->order_stream, workers);
    for (uint64_t i = 0; i < trial->plan->seed % 3 * 2; i++) {
        const uint64_t other = sspfw_random_below(&trial->order_stream, workers);
        first = other < first ? other : first;
    }
    first += trial_key(trial, FOR_ORDER, 1) % workers;
    for (uint32_t i = 0; i < workers; i++) {
        struct run_worker *run_worker = &trial->run.workers[(first + i) % workers];
        if (run_worker->answer_due || next_action(trial, run_worker) != ACTION_WAIT)
            return run_worker;
    }
    return NULL;
}

static bool make_move(struct trial_state *trial, struct run_worker *run_worker) {
    struct worker *worker = &run_worker->worker;
    const enum action next = next_action(trial, run_worker);
    if (run_worker->answer_due && (next == ACTION_WAIT || sspfw_random_below(&trial->order_stream, 2))) {
        run_worker_receive(run_worker, 0);
        return true;
    }
    const struct server *server = trial->run.dispatcher.main_server;
    if (worker->is_slot && !server->workers[worker->index].participant &&
        sspfw_random_below(&trial->order_stream, 2)) {
        run_abandon(&trial->run, worker->index); /* otherwise it finds out too late, as it may on a cluster */
        return run_worker_make_request(run_worker, ACTION_REQUEST, &trial->context, trial->error) &&
               exchange(trial, worker);
    }
    if (next != ACTION_STEP)
        return run_worker_make_request(run_worker, next, &trial->context, trial->error) &&
               exchange(trial, worker);
    if (trial->plan->invalid) {
        const uint64_t key = trial_key(trial, FOR_INVALID_STEPS, worker->index);
        stub_set_invalid(&trial->context, sspfw_random_key(key, worker->requests) % 5 == 0 ||
                                              sspfw_random_key(~key, worker->steps) % 10 == 0);
    }
    return worker_step(worker, &trial->context, trial->error);
}

static bool report_deadlock(struct trial_state *trial) {
    struct run *run = &trial->run;
    const uint32_t departed = trial->job->settings.workers - run->dispatcher.remaining;
    run_deadlock(run);
    if (!trial->job->built_in_role || trial->job->role_count > 1)
        return false;
    if (trial->job->main_server->chooses)
        return fail(trial->error,
                    "%s; `turn` is also called for an invalid push and for a worker that has gone "
                    "offline, and `choose` must start someone whenever nobody is busy",
                    run->error.message);
    if (trial->plan->invalid)
        return fail(trial->error,
                    "%s; an invalid push never comes to `push`, but `turn` must still answer it",
                    run->error.message);
    if (departed > 0)
        return fail(trial->error,
                    "%s, after %u left; `turn` must answer every push in the end, and wait only "
                    "for server->remaining",
                    run->error.message, departed);
    return fail(trial->error, "%s; `turn` must answer someone when all wait", run->error.message);
}

/* A policy that chooses has no workers that leave, so its trial ends after a number of pushes. */
static bool is_over(const struct trial_state *trial) {
    const struct run *run = &trial->run;
    const struct server *server = run->dispatcher.main_server;
    if (run_is_over(run) || !server->population)
        return run_is_over(run);
    uint64_t pushes = 0;
    for (uint32_t i = 0; i < server->population->count; i++)
        pushes += server->population->participants[i].peer.clock;
    return trial->stopping ||
           (trial->plan->pushes > 0 && pushes >= trial->plan->pushes * server->spec->pushers);
}

/* Time stands still until a timer runs out. That happens when nobody can move, and else at random: after a
 * push has had time to come, with some seeds, and after a few moves with others. */
static bool move_someone(struct trial_state *trial) {
    const struct run *run = &trial->run;
    const struct population *population = run->dispatcher.main_server->population;
    struct run_worker *run_worker = choose_worker(trial);
    struct notice timer = {0};
    const double timer_at = dispatcher_next_timer(&run->dispatcher, &timer);
    const uint64_t patience = (uint64_t)trial->job->settings.workers *
                              (1 + worker_max_steps(&run->workers[0].worker)) * (1 + trial->plan->seed % 3);
    if (isfinite(timer_at) && (!run_worker || sspfw_random_below(&trial->order_stream, patience) == 0)) {
        trial->now = timer_at;
        return notify(trial, timer);
    }
    if (population && trial->plan->churn &&
        (run_worker ? sspfw_random_below(&trial->order_stream, moves_in_spell + patience) == 0
                    : trial->wakes++ < max_wakes))
        return change_presence(trial);
    trial->wakes = 0;
    return run_worker ? make_move(trial, run_worker) : report_deadlock(trial);
}

static bool run_moves(struct trial_state *trial, struct trial_result *result) {
    const struct trial_plan *plan = trial->plan;
    while (!is_over(trial)) {
        /* Moves that are not counted share one time limit, so that a run which never ends is caught too. */
        if (plan->moves > 0 && !trial->stopping)
            watchdog_reset();
        if (!move_someone(trial))
            return false;
        result->moves += !trial->stopping;
        trial->stopping = trial->stopping || result->moves == plan->moves;
        if (plan->checkpoint_every > 0 && !trial->stopping &&
            sspfw_random_below(&trial->checkpoint_stream, plan->checkpoint_every) == 0 && !resume(trial))
            return false;
    }
    return true;
}

static bool finish(struct trial_state *trial, struct trial_result *result) {
    struct dispatcher *dispatcher = &trial->run.dispatcher;
    for (struct server *server = dispatcher->servers; server < dispatcher->servers + trial->job->server_count;
         server++) {
        if (!server_finish(server, trial->error))
            return false;
        if (!parameters_finite(&server->values, server->spec->layout))
            return fail(trial->error,
                        "the weights of server `%s` are no longer finite; look for a division by zero",
                        server->spec->name);
        result->hash = result->hash * 3 + parameters_hash(&server->values, server->spec->layout);
    }
    for (uint32_t i = 0; i < trial->job->metric_count; i++)
        result->hash = hash_bytes(&dispatcher->metrics[i].sum, sizeof(double), result->hash);
    return check_redzones(trial) &&
           (!trial->plan->replicated || shard_replicas_finish(&trial->replicas, dispatcher, trial->error));
}

bool trial_run(const struct job *job, const struct trial_plan *plan, struct trial_result *result,
               struct error *error) {
    struct trial_state trial = {.presence.is_online = is_online, .job = job, .plan = plan, .error = error};
    trial.order_stream = trial_key(&trial, FOR_ORDER, 0);
    trial.checkpoint_stream = trial_key(&trial, FOR_CHECKPOINTS, 0);
    *result = (struct trial_result){0};
    watchdog_reset();
    const bool ok = thread_context_create(&trial.context, job, 1, error) && create_run(&trial) &&
                    (!plan->replicated || shard_replicas_create(&trial.replicas, job, error)) &&
                    join(&trial) && run_moves(&trial, result) && finish(&trial, result);
    error_propagate(error, &trial.run.error);
    shard_replicas_destroy(&trial.replicas);
    run_destroy(&trial.run);
    thread_context_destroy(&trial.context);
    return ok;
}
