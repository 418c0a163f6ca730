/* The checks of worker plugins: the start of the real run, three times in the same order. */
#include "core/probe/checks.h"
#include "core/probe/trial.h"

enum {
    MAX_MOVES = 5000,
    CHECKPOINTS = 8 /* the mean number in a trial */
};
static const double seconds = 0.5;

static const char not_repeatable[] =
    "the same order gives other weights or metrics the second time; keep no globals, "
    "read no clock, and take random numbers from step->random";
static const char not_resumable[] =
    "a resumed run ends with other weights or metrics; take all that changes from "
    "host->keep, or save it in `archive`";

static bool expect_hash(const struct job *job, const struct trial_plan *plan, uint64_t hash,
                        const char *message, struct error *fault) {
    struct trial_result result;
    return trial_run(job, plan, &result, fault) && (result.hash == hash || fail(fault, "%s", message));
}

static void begin_findings(struct findings *findings, const struct job *job) {
    const char *names = "";
    for (const struct role_spec *role = job->roles; role < job->roles + job->role_count; role++)
        if (role->plugin) {
            findings_begin(findings, role->plugin, arena_printf(&findings->arena, "roles.%s", role->name));
            names = arena_printf(&findings->arena, "%s%s%s", names, *names ? ", " : "", findings->subject);
        }
    findings->subject = names;
}

void probe_workers(struct findings *findings, const struct job *job) {
    struct error *fault = &findings->fault;
    begin_findings(findings, job);
    if (findings->faults > 0) {
        findings_skip(findings, "all checks", "mend the other plugins first");
        return;
    }
    struct trial_result first;
    const struct trial_plan timed = {.moves = MAX_MOVES, .seconds = seconds};
    if (!findings_record(findings, "a short run", trial_run(job, &timed, &first, fault)))
        return;
    const struct trial_plan repeated = {.moves = first.moves};
    const struct trial_plan resumed = {.moves = first.moves,
                                       .checkpoint_every = first.moves / CHECKPOINTS + 1};
    if (findings_record(findings, "repeatable",
                        expect_hash(job, &repeated, first.hash, not_repeatable, fault)))
        findings_record(findings, "checkpoints",
                        expect_hash(job, &resumed, first.hash, not_resumable, fault));
}
