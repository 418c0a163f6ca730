/* The checks of worker plugins: the start of the real run, three times in the same order. */
#include "core/probe/kinds.h"
#include "core/probe/trial.h"

enum {
    MAX_MOVES = 5000,
    CHECKPOINTS = 8 /* on average */
};
static const double seconds = 0.5;

static bool ends_alike(const struct job *work, const struct trial *plan, uint64_t hash, const char *message,
                       struct error *fault) {
    struct trial_result result;
    return trial_run(work, plan, &result, fault) && (result.hash == hash || fail(fault, "%s", message));
}

static void name_subject(struct findings *found, const struct job *work) {
    const char *names = "";
    for (const struct role_spec *role = work->roles; role < work->roles + work->role_count; role++)
        if (role->plugin) {
            findings_begin(found, role->plugin, arena_printf(&found->arena, "roles.%s", role->name));
            names = arena_printf(&found->arena, "%s%s%s", names, *names ? ", " : "", found->subject);
        }
    found->subject = names;
}

void probe_workers(struct findings *found, const struct job *work) {
    struct error *fault = &found->fault;
    name_subject(found, work);
    if (found->faults > 0) {
        findings_skip(found, "all checks", "mend the other plugins first");
        return;
    }
    struct trial_result first;
    if (!findings_note(
            found, "a short run",
            trial_run(work, &(struct trial){.moves = MAX_MOVES, .seconds = seconds}, &first, fault)))
        return;
    struct trial plan = {.moves = first.moves};
    if (!findings_note(
            found, "repeatable",
            ends_alike(work, &plan, first.hash,
                       "the same order gives other weights or metrics the second time; keep no globals, "
                       "read no clock, and take random numbers from step->random",
                       fault)))
        return;
    plan.checkpoint_every = first.moves / CHECKPOINTS + 1;
    findings_note(found, "checkpoints",
                  ends_alike(work, &plan, first.hash,
                             "a resumed run ends with other weights or metrics; take all that changes from "
                             "host->keep, or save it in `archive`",
                             fault));
}
