/* The checks of a policy: many trials on stand-ins with several numbers of workers. */
#include "core/base/log.h"
#include "core/engine/setup/setup.h"
#include "core/probe/kinds.h"
#include "core/probe/stand_in.h"
#include "core/probe/trial.h"

enum {
    MAX_JOBS = 12,
    MOST_WORKERS = 32,
    FEW_PUSHES = 9,
    MANY_PUSHES = 70, /* in one trial of each job, so that bounds on staleness are reached */
    CHECKPOINTS = 5   /* in a trial, on average */
};

typedef bool check(struct job *work, struct trial plan, struct error *fault);

struct test {
    const char *name;
    check *passes;
    uint64_t seeds; /* for each job */
    bool uneven, spoiled;
};

static bool completes(struct job *work, struct trial plan, struct error *fault) {
    struct trial_result result;
    return trial_run(work, &plan, &result, fault);
}

static bool repeats(struct job *work, struct trial plan, struct error *fault) {
    struct trial_result first, second;
    return trial_run(work, &plan, &first, fault) && trial_run(work, &plan, &second, fault) &&
           (first.hash == second.hash ||
            fail(fault,
                 "the same order gives other weights the second time; keep no globals, read no clock, and "
                 "take random numbers from host->seed"));
}

/* Each half gets a new copy of the library, as it would in a process of its own. */
static bool works_apart(struct job *work, struct trial plan, struct error *fault) {
    struct server_spec *spec = work->servers;
    const struct plugin *original = spec->policy;
    struct trial_result together, apart;
    if (!trial_run(work, &plan, &together, fault))
        return false;
    spec->policy = loader_open_copy(&work->loader, original, fault);
    spec->worker_policy = loader_open_copy(&work->loader, original, fault);
    struct error own = {0};
    const bool sound =
        spec->policy && spec->worker_policy &&
        ((trial_run(work, &plan, &apart, &own) && apart.hash == together.hash) ||
         fail(fault,
              "with its halves in separate copies of the library, as on MPI, %s; they may share no globals",
              own.status == STATUS_DONE ? "the last weights differ" : own.message));
    spec->policy = spec->worker_policy = original;
    return sound;
}

static bool resumes(struct job *work, struct trial plan, struct error *fault) {
    struct trial_result straight, resumed;
    if (!trial_run(work, &plan, &straight, fault))
        return false;
    plan.checkpoint_every = straight.moves / CHECKPOINTS + 1;
    struct error own = {0};
    return (trial_run(work, &plan, &resumed, &own) && resumed.hash == straight.hash) ||
           fail(fault, "after a resume, %s; state is lost unless it comes from host->keep or server->new_sum",
                own.status == STATUS_DONE ? "the last weights differ" : own.message);
}

/* In turn with half of the weights on each rank, and with none on the first. */
static bool works_in_parts(struct job *work, struct trial plan, struct error *fault) {
    plan.shadowed = true;
    work->servers->rank = plan.seed % 2 ? 1 : NONE;
    const bool sound = completes(work, plan, fault);
    work->servers->rank = NONE;
    return sound;
}

static const struct test tests[] = {
    {"random orders", completes, 12, false, false},          {"departures", completes, 24, true, false},
    {"invalid pushes", completes, 12, true, true},           {"repeatable", repeats, 2, true, true},
    {"separate halves", works_apart, 1, false, false},       {"checkpoints", resumes, 4, true, true},
    {"parts of the weights", works_in_parts, 4, true, true},
};

static bool run_test(const struct test *which, struct job *const *jobs, size_t count, struct error *fault) {
    for (size_t i = 0; i < count; i++)
        for (uint64_t seed = 0; seed < which->seeds; seed++) {
            const struct trial plan = {.seed = seed + i * which->seeds,
                                       .pushes = seed == 1 ? MANY_PUSHES : FEW_PUSHES,
                                       .uneven = which->uneven && seed != 1,
                                       .spoiled = which->spoiled};
            const uint32_t workers = jobs[i]->settings.workers;
            struct error own = {0};
            if (!which->passes(jobs[i], plan, &own))
                return fail(fault, "with %u worker%s%s: %s", workers, workers == 1 ? "" : "s",
                            jobs[i]->servers->sparse ? " and sparse pushes" : "", own.message);
        }
    return true;
}

/* A policy may refuse some numbers of workers. `refusal` gets the first reason. */
static size_t create_jobs(struct job **jobs, struct arena *arena, const struct server_spec *spec,
                          struct error *refusal) {
    const uint32_t own = spec->pushers < MOST_WORKERS ? spec->pushers : MOST_WORKERS;
    const uint32_t counts[MAX_JOBS / 2] = {own, 1, 2, 3, 5, 8};
    const int forms = spec->policy->as.policy.flags & SSPFW_POLICY_SPARSE ? 2 : 1;
    size_t made = 0;
    for (int sparse = 0; sparse < forms; sparse++)
        for (size_t i = 0; i < MAX_JOBS / 2; i++) {
            if (i > 0 && counts[i] == own)
                continue;
            struct error error = {0};
            jobs[made] = arena_alloc(arena, 1, sizeof(struct job));
            if (stand_in_create(jobs[made], spec, counts[i], sparse, &error))
                made++;
            else
                job_destroy(jobs[made]);
            error_propagate(refusal, &error);
        }
    return made;
}

void probe_policy(struct findings *found, const struct server_spec *spec) {
    if (spec->pushers == 0) {
        findings_skip(found, "all checks", "no worker pushes to it");
        return;
    }
    log_set_quiet(true); /* notes on a stand-in would only mislead */
    struct job *jobs[MAX_JOBS];
    struct error refusal = {0};
    const size_t count = create_jobs(jobs, &found->arena, spec, &refusal);
    if (count == 0)
        findings_skip(found, "it refuses a small model with few workers", refusal.message);
    const bool whole = spec->policy->as.policy.flags & SSPFW_POLICY_WHOLE_VECTORS;
    for (const struct test *each = tests; count > 0 && each < tests + sizeof tests / sizeof *tests; each++)
        if (!(whole && each->passes == works_in_parts) &&
            !findings_note(found, each->name, run_test(each, jobs, count, &found->fault)))
            break;
    for (size_t i = 0; i < count; i++)
        job_destroy(jobs[i]);
    log_set_quiet(false);
}
