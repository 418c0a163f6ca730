/* The checks of worker plugins: the start of the real run, three times in the same order. */
#include "core/probe/checks.h"
#include "core/probe/trial.h"

enum {
    MIN_MOVES = 100,
    MAX_MOVES = 5000,
    WORK = 1 << 30, /* the most weights times rows times moves, between those limits */
    CHECKPOINTS = 8 /* the mean number in a trial */
};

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

static uint64_t count_moves(const struct job *job) {
    uint64_t cost = 1;
    for (const struct server_spec *spec = job->servers; spec < job->servers + job->server_count; spec++)
        cost += spec->layout->weights *
                (1 + spec->max_plugin_rows + (spec == job->main_server ? job->batch_rows : 0));
    const uint64_t moves = WORK / cost;
    return moves < MIN_MOVES ? MIN_MOVES : moves > MAX_MOVES ? MAX_MOVES : moves;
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
    const struct trial_plan plan = {.moves = count_moves(job)};
    if (!findings_record(findings, "a short run", trial_run(job, &plan, &first, fault)))
        return;
    const struct trial_plan repeated = {.moves = first.moves};
    const struct trial_plan resumed = {.moves = first.moves,
                                       .checkpoint_every = first.moves / CHECKPOINTS + 1};
    if (findings_record(findings, "repeatable",
                        expect_hash(job, &repeated, first.hash, not_repeatable, fault)))
        findings_record(findings, "checkpoints",
                        expect_hash(job, &resumed, first.hash, not_resumable, fault));
}
