/* The lines that a run prints before it trains. */
#include <inttypes.h>

#include "core/base/log.h"
#include "core/data/survey.h"
#include "core/run/progress.h"
#include "core/run/session.h"
#include "core/store/json.h"

static const char *plural(uint64_t count) {
    return count == 1 ? "" : "s";
}

/* Mending a plugin is a good reason to resume, and the bundled ones keep their meaning. */
static void warn_of_changes(struct session *session) {
    const struct job *job = session->run->job;
    const json_t *hashes = json_object_get(session->checkpoint.metadata, "plugins");
    for (const struct plugin *plugin = job->loader.plugins; plugin; plugin = plugin->next) {
        const json_t *then = json_object_get(hashes, path_stem(&session->arena, plugin->path));
        if (!plugin->bundled && then && !json_hash_is(then, plugin->hash))
            log_once(true, arena_printf(&session->arena, "%s has changed since the checkpoint was made",
                                        plugin->path));
    }
    for (uint32_t i = 0; i < job->server_count; i++)
        sources_warn_if_changed(job->servers[i].model.sources, hashes, "the checkpoint was made");
    if (session->resumption.budget_changed && (job->budget.planned_steps <= session->run->dispatcher.steps ||
                                               job->settings.seconds <= session->run->seconds ||
                                               server_has_last_version(session->run->dispatcher.main_server)))
        log_warning(
            "the budget is not the checkpoint's, and is already spent; to go on, resume with a larger one");
}

static void warn_of_ended_schedule(const struct session *session, const struct server_spec *spec) {
    const struct schedule *schedule = &spec->schedule;
    const uint64_t planned = schedule->counts_rounds ? job_rounds(spec) : session->job.budget.planned_steps;
    if (spec->pushers == 0)
        return;
    if (schedule->type == SCHEDULE_TABLE && schedule_rate(schedule, planned - 1, planned - 1) == 0)
        log_warning(
            "`%sschedule.points` ends at a rate of 0, so the steps after its last point change nothing; "
            "to train further, start a new run from this one's weights with `train.init`",
            spec->prefix);
    if ((schedule->type != SCHEDULE_LINEAR && schedule->type != SCHEDULE_COSINE) ||
        (double)planned <= schedule->steps)
        return;
    char wanted[32] = "STEPS";
    if (planned != NO_LIMIT && spec->pushers == session->job.settings.workers)
        snprintf(wanted, sizeof wanted, "%" PRIu64, planned);
    log_warning("the `%s` schedule keeps its length, so from %s %.0f on the rate is %g; to stretch it over "
                "the new budget, resume with --set %sschedule.steps=%s",
                section_value(spec->section, "schedule")->text, schedule->counts_rounds ? "round" : "step",
                schedule->steps, schedule->final, spec->prefix, wanted);
}

static void warn_of_uneven_classes(const struct job *job) {
    struct row_set shares[SAMPLED_WORKERS];
    for (uint32_t worker = 0; worker < SAMPLED_WORKERS && worker < job->partition.workers; worker++)
        shares[worker] = partition_rows(&job->partition, worker);
    if (job->settings.built_in_workers > 1 &&
        setting(&job->settings, "train.partition")->integer == PARTITION_SPLIT &&
        job->dataset.row_format.task == SSPFW_CLASSIFICATION &&
        survey_classes_differ(&job->dataset, shares, job->partition.workers))
        log_warning("the workers get very different classes, because `split` deals out the rows in turn and "
                    "their order has a pattern; set `partition: random` under `train`");
}

void session_announce(struct session *session) {
    struct run *run = session->run;
    const struct job *job = run->job;
    const struct settings *settings = &job->settings;
    const char *where = arena_printf(&session->arena, "on %u thread%s", run->threads, plural(run->threads));
    if (job->environment.ranks > 0)
        where = arena_printf(&session->arena, "and %u server%s on %u ranks", job->serving_ranks,
                             plural(job->serving_ranks), job->environment.ranks);
    else if (setting(settings, "executor")->integer == EXECUTOR_SIM)
        where = "in the simulator";
    else if (run->executor && strcmp(run->executor, "serve") == 0)
        where = "on the processes that join";
    if (settings->workers < settings->population)
        where = arena_printf(&session->arena, "(%u at a time) %s", settings->workers, where);
    if (job->has_named_servers)
        log_note("%s: %u worker%s %s", settings->name, settings->workers, plural(settings->workers), where);
    for (const struct server_spec *spec = job->servers; spec < job->servers + job->server_count; spec++) {
        char figure[FIGURE_BYTES];
        const char *what =
            arena_printf(&session->arena, "%s with %s weights, %s", spec->model_spec.plugin->name,
                         count_text(figure, (double)spec->layout->parameters), spec->policy->name);
        if (job->has_named_servers)
            log_note("  %s: %s", spec->name, what);
        else
            log_note("%s: %s, %u worker%s %s", settings->name, what, settings->population,
                     plural(settings->population), where);
    }
    if (session->checkpoint.loading)
        log_note("resuming at version %" PRIu64 ", after %" PRIu64 " steps",
                 run->dispatcher.main_server->abi.version, run->dispatcher.steps);
    if (session->checkpoint.loading)
        warn_of_changes(session);
    for (uint32_t i = 0; session->resumption.budget_changed && i < job->server_count; i++)
        warn_of_ended_schedule(session, &job->servers[i]);
    warn_of_uneven_classes(job);
    loader_warn_of_stale(&job->loader);
    if (session->resumption.workers_changed)
        log_warning("the checkpoint has %u worker%s, and this run %u. The server's state is kept, the "
                    "workers start afresh, and the remaining budget is divided among them",
                    session->resumption.old_workers, plural(session->resumption.old_workers),
                    settings->workers);
}
