/* The checks of a policy: many trials of stub jobs, with several numbers of workers. */
#include "core/base/log.h"
#include "core/engine/setup/setup.h"
#include "core/probe/checks.h"
#include "core/probe/trial.h"

enum {
    MAX_JOBS = 12,
    MAX_STUB_WORKERS = 32,
    FEW_PUSHES = 9,
    MANY_PUSHES = 70, /* one trial of each job has this many, so that bounds on staleness are reached */
    CHECKPOINTS = 5   /* the mean number in a trial */
};

struct policy_check {
    const char *name;
    bool (*passes)(struct job *job, struct trial_plan plan, struct error *fault);
    uint64_t seeds; /* the number of trials of each job */
    bool departures, invalid;
};

static bool completes(struct job *job, struct trial_plan plan, struct error *fault) {
    struct trial_result result;
    return trial_run(job, &plan, &result, fault);
}

static bool repeats(struct job *job, struct trial_plan plan, struct error *fault) {
    struct trial_result first, second;
    return trial_run(job, &plan, &first, fault) && trial_run(job, &plan, &second, fault) &&
           (first.hash == second.hash ||
            fail(fault,
                 "the same order gives other weights the second time; keep no globals, read no clock, and "
                 "take random numbers from host->seed"));
}

/* Each half gets a new copy of the library, as it would in a process of its own. */
static bool works_in_separate_copies(struct job *job, struct trial_plan plan, struct error *fault) {
    struct server_spec *spec = job->servers;
    const struct plugin *original = spec->policy;
    struct trial_result together, separate;
    if (!trial_run(job, &plan, &together, fault))
        return false;
    spec->policy = loader_open_copy(&job->loader, original, fault);
    spec->worker_policy = loader_open_copy(&job->loader, original, fault);
    struct error trial_error = {0};
    const bool ok =
        spec->policy && spec->worker_policy &&
        ((trial_run(job, &plan, &separate, &trial_error) && separate.hash == together.hash) ||
         fail(fault,
              "with its halves in separate copies of the library, as on MPI, %s; they may share no globals",
              trial_error.status == STATUS_DONE ? "the last weights differ" : trial_error.message));
    spec->policy = spec->worker_policy = original;
    return ok;
}

static bool resumes(struct job *job, struct trial_plan plan, struct error *fault) {
    struct trial_result straight, resumed;
    if (!trial_run(job, &plan, &straight, fault))
        return false;
    plan.checkpoint_every = straight.moves / CHECKPOINTS + 1;
    struct error trial_error = {0};
    return (trial_run(job, &plan, &resumed, &trial_error) && resumed.hash == straight.hash) ||
           fail(fault, "after a resume, %s; state is lost unless it comes from host->keep or server->new_sum",
                trial_error.status == STATUS_DONE ? "the last weights differ" : trial_error.message);
}

/* Odd seeds put all the weights on the second rank, and even seeds half of them on each. */
static bool works_in_parts(struct job *job, struct trial_plan plan, struct error *fault) {
    plan.replicated = true;
    job->servers->rank = plan.seed % 2 ? 1 : NONE;
    const bool ok = completes(job, plan, fault);
    job->servers->rank = NONE;
    return ok;
}

static const char departures[] = "departures";

static const struct policy_check policy_checks[] = {
    {"random orders", completes, 12, false, false},
    {departures, completes, 24, true, false},
    {"invalid pushes", completes, 12, true, true},
    {"repeatable", repeats, 2, true, true},
    {"separate halves", works_in_separate_copies, 1, false, false},
    {"checkpoints", resumes, 4, true, true},
    {"parts of the weights", works_in_parts, 4, true, true},
};

static bool run_check(const struct policy_check *check, struct job *const *jobs, size_t count,
                      struct error *fault) {
    for (size_t i = 0; i < count; i++)
        for (uint64_t seed = 0; seed < check->seeds; seed++) {
            const struct trial_plan plan = {.seed = seed + i * check->seeds,
                                            .pushes = seed == 1 ? MANY_PUSHES : FEW_PUSHES,
                                            .departures = check->departures && seed != 1,
                                            .invalid = check->invalid,
                                            .churn = check->departures};
            const uint32_t workers = jobs[i]->settings.population;
            struct error trial_error = {0};
            if (!check->passes(jobs[i], plan, &trial_error))
                return fail(fault, "with %u worker%s%s: %s", workers, workers == 1 ? "" : "s",
                            jobs[i]->servers->sparse ? " and sparse pushes" : "", trial_error.message);
        }
    return true;
}

/* Returns the number of jobs made. A policy may refuse some numbers of workers; `refusal` gets the first
 * reason. */
static size_t create_jobs(struct job **jobs, struct arena *arena, const struct server_spec *spec,
                          struct error *refusal) {
    const uint32_t workers = spec->chooses ? spec->job->settings.population : spec->pushers;
    const uint32_t configured = workers < MAX_STUB_WORKERS ? workers : MAX_STUB_WORKERS;
    const uint32_t counts[MAX_JOBS / 2] = {configured, 1, 2, 3, 5, 8};
    const int variants = spec->policy->as.policy.flags & SSPFW_POLICY_SPARSE ? 2 : 1;
    size_t count = 0;
    for (int sparse = 0; sparse < variants; sparse++)
        for (size_t i = 0; i < MAX_JOBS / 2; i++) {
            if (i > 0 && counts[i] == configured)
                continue;
            struct error error = {0};
            jobs[count] = arena_alloc(arena, 1, sizeof(struct job));
            if (stub_job_create(jobs[count], spec, counts[i], sparse, &error))
                count++;
            else
                job_destroy(jobs[count]);
            error_propagate(refusal, &error);
        }
    return count;
}

void probe_policy(struct findings *findings, const struct server_spec *spec) {
    if (spec->pushers == 0) {
        findings_skip(findings, "all checks", "no worker pushes to it");
        return;
    }
    log_set_quiet(true); /* notes about a stub job would only mislead */
    struct job *jobs[MAX_JOBS];
    struct error refusal = {0};
    const size_t count = create_jobs(jobs, &findings->arena, spec, &refusal);
    if (count == 0)
        findings_skip(findings, "it refuses a small model with few workers", refusal.message);
    const bool whole = spec->policy->as.policy.flags & SSPFW_POLICY_WHOLE_VECTORS;
    for (const struct policy_check *check = policy_checks;
         count > 0 && check < policy_checks + sizeof policy_checks / sizeof *policy_checks; check++)
        if (!(whole && check->passes == works_in_parts) &&
            !findings_record(findings, spec->chooses && check->name == departures ? "churn" : check->name,
                             run_check(check, jobs, count, &findings->fault)))
            break;
    for (size_t i = 0; i < count; i++)
        job_destroy(jobs[i]);
    log_set_quiet(false);
}
