/* A run's results: so far, and at its end, with the last evaluation, the weights files and the summary. */
#include "core/run/results.h"

#include <inttypes.h>
#include <math.h>

#include "core/base/hash.h"
#include "core/base/log.h"
#include "core/data/survey.h"
#include "core/engine/checkpoint/trained.h"
#include "core/os/interrupt.h"
#include "core/run/evaluation.h"
#include "core/run/shards.h"
#include "core/store/json.h"

static void add_up(struct results *results, const struct run *run, struct arena *arena) {
    results->servers = arena_alloc(arena, run->job->server_count, sizeof(struct server_results));
    results->server_count = run->job->server_count;
    for (uint32_t i = 0; i < results->server_count; i++)
        results->servers[i] =
            (struct server_results){.version = run->dispatcher.servers[i].abi.version,
                                    .weight_norm = NAN,
                                    .shape = {NAN, NAN},
                                    .total = server_statistics(&run->dispatcher.servers[i])};
    double waiting = 0, computing = 0;
    for (uint32_t index = 0; index < run->job->settings.workers; index++) {
        waiting += run->workers[index].times.wait_seconds;
        computing += run->workers[index].times.compute_seconds;
    }
    /* In a replay, workers wait only for their turn in the log. */
    results->waiting_share =
        run->replayed_end == RUN_STATUSES ? waiting / (waiting + computing) : (double)NAN;
}

static enum run_status final_status(const struct run *run) {
    const struct dispatcher *dispatcher = &run->dispatcher;
    if (run->error.status != STATUS_DONE)
        return RUN_FAILED;
    if (dispatcher_diverged_server(dispatcher))
        return RUN_DIVERGED;
    if (interrupt_signal() || !run_is_over(run) || run->replayed_end == RUN_INTERRUPTED)
        return RUN_INTERRUPTED;
    const bool converged =
        run_ended_early(run) ||
        (dispatcher->converged > 0 && dispatcher->converged == run->job->settings.built_in_workers);
    return converged ? RUN_CONVERGED : RUN_COMPLETED;
}

static void explain_divergence(struct results *results, struct run *run) {
    const struct server *server = dispatcher_diverged_server(&run->dispatcher);
    const struct server_spec *spec = server->spec;
    const char *cause = divergence_text(&server->divergence, &run->arena);
    snprintf(results->message, sizeof results->message,
             "the run diverged%s: %s. %sTry a learning rate below %soptimizer.lr = %g, or set "
             "train.clip_norm. The "
             "saved weights are those of version %" PRIu64 ", which are finite",
             run->job->has_named_servers ? arena_printf(&run->arena, " at server `%s`", spec->name) : "",
             cause, spec->uses_dataset ? survey_scale_advice(&run->job->dataset, &run->arena) : "",
             spec->prefix, spec->schedule.rate, results->servers[spec->index].version);
}

/* The last row of metrics.csv. */
static void evaluate_last(struct results *results, struct run *run) {
    const struct server *server = run->dispatcher.main_server;
    const bool last_is_finite = server->divergence.last_finite_version == server->abi.version;
    const bool new_row = run->evaluations.last_row.steps != run->dispatcher.steps ||
                         run->evaluations.last_row.version != server->abi.version;
    if (results->status == RUN_INTERRUPTED && run->evaluations.count < run->evaluations.limit)
        run->evaluations.limit = run->evaluations.count;
    if (run->error.status == STATUS_DONE && run_test(run, true, &results->test) && last_is_finite && new_row)
        run_record_metrics(run, run->seconds, &results->test,
                           run->evaluations.count < run->evaluations.limit &&
                               !dispatcher_diverged_server(&run->dispatcher));
}

/* Leaves the server with its last finite values. False if some of them are on a rank that has been lost. */
static bool go_back_to_finite(struct run *run, struct server *server) {
    const bool checked = shards_check(run, server);
    return (checked && !server->changed && server->divergence.last_finite_version == server->abi.version) ||
           shards_command(run, server, SHARD_RESTORE_FINITE, NULL);
}

static bool save_weights(struct results *results, struct run *run, struct server *server,
                         struct run_folder *folder) {
    const struct server_spec *spec = server->spec;
    struct shard_report report = {0};
    if (server->has_chosen && !run->keep_last && !shards_command(run, server, SHARD_RESTORE_CHOSEN, &report))
        return false;
    const struct shards_reader shards = shards_reader(run, server);
    struct server_results *own = &results->servers[spec->index];
    own->is_chosen = report.changed > 0;
    own->version = own->is_chosen ? server->chosen_version : server->divergence.last_finite_version;
    own->weight_norm = shards_norm(run, server);
    own->shape = weight_shape_of(spec->layout, &shards.reader);
    if (own->is_chosen && server == run->dispatcher.main_server) {
        results->test = scores_none();
        if (run->error.status == STATUS_DONE)
            run_test(run, true, &results->test);
    }
    const uint64_t hash = values_hash(&shards.reader, spec->layout);
    results->weights_hash = hash_bytes(&hash, sizeof hash, results->weights_hash);
    return trained_save(spec, &shards.reader, own->version, results->status == RUN_DIVERGED,
                        folder_file(folder, folder_weights_name(folder, spec->name)), &run->error);
}

void results_write(struct results *results, struct run *run, struct run_folder *folder) {
    struct error *error = &run->error;
    struct server *const servers = run->dispatcher.servers, *const after = servers + run->job->server_count;
    log_progress(NULL);
    bool *has_weights = arena_alloc(&run->arena, run->job->server_count, sizeof *has_weights);
    for (struct server *server = servers; server < after; server++) {
        if (error->status == STATUS_DONE && run_is_over(run))
            shards_command(run, server, SHARD_FINISH, NULL);
        has_weights[server - servers] = go_back_to_finite(run, server);
    }
    *results = (struct results){.status = final_status(run), .test = scores_none(), .saved = true};
    add_up(results, run, &run->arena);
    evaluate_last(results, run);
    for (struct server *server = servers; server < after; server++)
        results->saved =
            has_weights[server - servers] && save_weights(results, run, server, folder) && results->saved;
    if (interrupt_signal() && results->status < RUN_INTERRUPTED)
        results->status = RUN_INTERRUPTED;
    const struct event end = {.kind = EVENT_END,
                              .status = error->status == STATUS_DONE ? results->status : RUN_FAILED,
                              .evaluations = run->evaluations.limit,
                              .weights_hash = results->weights_hash};
    recorder_event(&run->recorder, &end, error);
    recorder_finish(&run->recorder, error);
    if (results->status == RUN_DIVERGED)
        explain_divergence(results, run);
    if (error->status != STATUS_DONE) {
        results->status = RUN_FAILED;
        snprintf(results->message, sizeof results->message, "%s", error->message);
    }
    const bool removed =
        folder_remove(folder, UNFINISHED_SUMMARY_FILE, error); /* or it would hide the next */
    results->summarized =
        summary_write(summary_describe(results, run, run->seconds), folder_file(folder, SUMMARY_FILE), error);
    if (!removed || !results->summarized || !folder_remove(folder, PREVIOUS_SUMMARY_FILE, error))
        results->status = RUN_FAILED;
}

/* It reads no weights: that takes long for a large model, and other ranks may hold them. */
json_t *results_so_far(struct run *run, double now) {
    struct arena scratch = {0};
    struct results results = {.test = scores_none()};
    const struct evaluations *evaluations = &run->evaluations;
    add_up(&results, run, &scratch);
    for (uint32_t i = 0; i < results.server_count; i++) {
        const struct server *server = &run->dispatcher.servers[i];
        const bool evaluated =
            server == run->dispatcher.main_server && evaluations->last_row.steps != NO_LIMIT;
        results.servers[i].weight_norm = evaluated ? evaluations->last_row.weight_norm : (double)NAN;
    }
    json_t *summary = summary_describe(&results, run, now);
    json_object_set_new(summary, "status", json_string(UNFINISHED_STATUS));
    json_object_set_new(summary, "share_done", json_figure(run_share_done(run, now)));
    char date[32];
    json_object_set_new(summary, "taken_at",
                        clock_date_text(date, sizeof date) ? json_string(date) : json_null());
    json_object_set_new(summary, "test", run_last_scores(run));
    results_free(&results);
    arena_free(&scratch);
    return summary;
}

void results_free(struct results *results) {
    for (uint32_t i = 0; i < results->server_count; i++)
        histogram_free(&results->servers[i].total.staleness);
}
