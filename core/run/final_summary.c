/* The few lines that end a run. */
#include "core/run/final_summary.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/compare.h"
#include "core/base/log.h"
#include "core/data/row_format.h"
#include "core/data/survey.h"
#include "core/run/progress.h"

enum {
    MAX_BINS = 8,
    BAR_WIDTH = 36,
    ENOUGH_PUSHES = 10
};
static const double hardly_any = 0.05;

static void warn_of_waste(const struct results *results, const struct run *run, const struct server *server) {
    const struct push_statistics *total = &results->servers[server->spec->index].total;
    struct id_list shut_out = {0};
    for (const struct server_worker *each = server->workers;
         !server->population && each < server->workers + server->abi.workers; each++) {
        const uint64_t judged =
            each->statistics.pushes[VERDICT_ACCEPTED] + each->statistics.pushes[VERDICT_REJECTED];
        if (judged >= ENOUGH_PUSHES &&
            (double)each->statistics.pushes[VERDICT_ACCEPTED] <= hardly_any * (double)judged)
            id_list_add(&shut_out, each->index);
    }
    const bool all_have_all = !run->job->built_in_role || server != run->dispatcher.main_server ||
                              setting(&run->job->settings, "train.partition")->integer == PARTITION_FULL;
    if (shut_out.count > 0)
        log_warning(
            "nearly all pushes of %s%s%s were rejected, so %s %s", id_list_text(&shut_out),
            run->job->has_named_servers ? " to server " : "",
            run->job->has_named_servers ? server->spec->name : "", shut_out.count == 1 ? "its" : "their",
            all_have_all ? "work was wasted"
                         : "rows went unused; with train.partition set to full, every worker has all rows");
    if (total->invalid_steps > 0 && results->status != RUN_DIVERGED)
        log_warning("%" PRIu64 " of %" PRIu64 " steps gave a NaN or an infinity, and %s skipped",
                    total->invalid_steps, server->steps, total->invalid_steps == 1 ? "was" : "were");
}

/* The loss of a model whose outputs are all 0, judged from up to `max_rows` rows. NaN if the model has a loss
 * or rows of its own. */
static double loss_of_guessing(const struct server_spec *spec, uint64_t max_rows, struct arena *arena) {
    const sspfw_data *row_format = spec->model_spec.row_format;
    if (spec->model.callbacks.loss)
        return NAN;
    if (row_format->task == SSPFW_CLASSIFICATION)
        return spec->model.setup.loss == SSPFW_LOSS_MSE ? 1 : log(fmax(2, (double)row_format->outputs));
    if (!spec->uses_dataset)
        return NAN;
    return survey_mean_square_target(&spec->job->dataset, max_rows, arena) * pow(target_scale(row_format), 2);
}

/* A loss can grow enormous and stay finite to the end, and the run then does not count as diverged. */
static void warn_of_loss(const struct results *results, const struct run *run) {
    const double exploded = 20;
    const struct server_spec *spec = run->job->main_server;
    const struct loss_trend *trend = &run->evaluations.trend;
    const double first = run->server_totals[spec->index].first_loss,
                 last = run->evaluations.last_row.train_loss;
    struct arena scratch = {0};
    double guessing = loss_of_guessing(spec, SURVEY_ROWS, &scratch);
    if (last > exploded * guessing) /* the sample may have missed a few huge targets */
        guessing = loss_of_guessing(spec, NO_LIMIT, &scratch);
    const char *finding =
        first > 0 && last > 1000 * first ? arena_printf(&scratch, "grew from %.4g to %.4g", first, last)
        : guessing > 0 && last > exploded * guessing
            ? arena_printf(&scratch, "has exploded: it is %.4g, where guessing gives %.4g", last, guessing)
            : NULL;
    if (finding && results->status != RUN_DIVERGED)
        log_warning(
            "the training loss %s. %sTry a learning rate below %soptimizer.lr = %g, or set train.clip_norm",
            finding, survey_scale_advice(&run->job->dataset, &scratch), spec->prefix, spec->schedule.rate);
    else if (results->status == RUN_COMPLETED && trend_is_falling(trend))
        log_warning("the training loss was still falling at the end, from %.4g to %.4g in the last fifth of "
                    "the run. Try a larger budget under `train`, a learning rate above %soptimizer.lr = %g%s",
                    trend->late.train_loss, last, spec->prefix, spec->schedule.rate,
                    strcmp(spec->optimizer->name, "sgd") == 0 ? ", or `optimizer: {plugin: adam, lr: 0.01}`"
                                                              : "");
    arena_free(&scratch);
}

static double step_seconds(const struct run *run, uint32_t index) {
    return run->workers[index].times.compute_seconds / fmax(1, (double)run->dispatcher.workers[index].steps);
}

/* Sharing a core can make the last worker of a round look twice as slow as the middle one, so it takes more
 * than that. */
static void warn_of_stragglers(const struct results *results, const struct run *run) {
    const double much_waiting = 0.2, much_slower = 2.2;
    const uint32_t workers = run->job->settings.workers;
    if (run->job->settings.built_in_workers < workers || run->job->main_server->chooses ||
        !(results->waiting_share > much_waiting))
        return;
    struct arena scratch = {0};
    double *sorted = arena_alloc(&scratch, workers, sizeof *sorted);
    for (uint32_t index = 0; index < workers; index++)
        sorted[index] = step_seconds(run, index);
    qsort(sorted, workers, sizeof *sorted, compare_doubles);
    const double usual = sorted[(workers - 1) / 2], slowest = sorted[workers - 1];
    arena_free(&scratch);
    struct id_list slow = {0};
    for (uint32_t index = 0; index < workers; index++)
        if (step_seconds(run, index) > much_slower * usual &&
            run->workers[index].times.compute_seconds > 0.1 &&
            run->workers[index].times.wait_seconds < run->workers[index].times.compute_seconds &&
            run->dispatcher.workers[index].steps >= ENOUGH_PUSHES)
            id_list_add(&slow, index);
    if (slow.count > 0 && usual > 0)
        log_warning("%s held the others up, with steps up to %.1f times as long as the usual",
                    id_list_text(&slow), slowest / usual);
}

static void show_scores(const struct results *results, const struct run *run) {
    const struct scores *test = &results->test;
    if (isfinite(test->accuracy) && isfinite(test->auc))
        log_note("test       accuracy %.2f%%, AUC %.4f, loss %.4g", 100 * test->accuracy, test->auc,
                 test->loss);
    else if (isfinite(test->perplexity))
        log_note("test       perplexity %.4g, accuracy %.2f%%, loss %.4g", test->perplexity,
                 100 * test->accuracy, test->loss);
    else if (isfinite(test->accuracy))
        log_note("test       accuracy %.2f%%, loss %.4g", 100 * test->accuracy, test->loss);
    else if (isfinite(test->r2))
        log_note("test       RMSE %.4g, R2 %.4g, loss %.4g", test->rmse, test->r2, test->loss);
    else if (isfinite(test->rmse))
        log_note("test       RMSE %.4g, loss %.4g", test->rmse, test->loss);
    else if (isfinite(test->loss))
        log_note("test       loss %.4g", test->loss);
    else if (isfinite(run->evaluations.last_row.train_loss) && run->job->server_count == 1)
        log_note("training   loss %.4g", run->evaluations.last_row.train_loss);
    const struct layout *layout = run->job->main_server->layout;
    for (uint32_t i = 0; test->rows > 0 && i < layout->metric_count; i++)
        if (!isnan(test->metrics[i]))
            log_note("test       %s %.4g", layout->metrics[i].name, test->metrics[i]);
    for (uint32_t i = 0; i < run->job->metric_count; i++)
        if (run->dispatcher.metrics[i].count > 0)
            log_note("metric     %s %.4g", run->job->metrics[i].name, run->dispatcher.metrics[i].shown);
}

/* The first and the last bin also take the rarest hundredth at each end, so that outliers do not flatten the
 * rest. */
static void show_histogram(const struct histogram_bin *bins, uint32_t count, uint64_t total) {
    uint32_t low = 0, high = count - 1;
    for (uint64_t passed = 0; low < high && (passed += bins[low].pushes) < total / 100;)
        low++;
    for (uint64_t passed = 0; low < high && (passed += bins[high].pushes) < total / 100;)
        high--;
    const bool few = bins[count - 1].staleness - bins[0].staleness < MAX_BINS;
    const uint64_t first = bins[few ? 0 : low].staleness, last = bins[few ? count - 1 : high].staleness;
    const uint64_t width = (last - first) / MAX_BINS + 1, rows = (last - first) / width + 1;
    uint64_t pushes[MAX_BINS] = {0}, tallest = 1;
    for (uint32_t i = 0; i < count; i++) {
        const uint64_t staleness = bins[i].staleness < first  ? first
                                   : bins[i].staleness > last ? last
                                                              : bins[i].staleness;
        uint64_t *bin = &pushes[(staleness - first) / width];
        *bin += bins[i].pushes;
        tallest = *bin > tallest ? *bin : tallest;
    }
    for (uint64_t bin = 0; bin < rows; bin++) {
        const uint64_t from = bin == 0 ? bins[0].staleness : first + bin * width;
        const uint64_t to = bin + 1 == rows ? bins[count - 1].staleness : first + (bin + 1) * width - 1;
        char range[48];
        snprintf(range, sizeof range, from == to ? "%" PRIu64 : "%" PRIu64 "-%" PRIu64, from, to);
        log_note("%17s %5.1f%% %.*s", range, 100 * (double)pushes[bin] / (double)total,
                 (int)round(BAR_WIDTH * (double)pushes[bin] / (double)tallest),
                 "####################################");
    }
}

static void show_staleness(const struct histogram *histogram, const struct server *server, uint64_t pushes) {
    const struct staleness_summary figures = histogram_summary(histogram, server->abi.bound);
    log_note("staleness  mean %.2f, median %g, max %.0f", figures.mean, figures.median, figures.highest);
    struct arena scratch = {0};
    if (server->spec->job->server_count == 1)
        show_histogram(histogram_bins(histogram, &scratch), histogram->used, pushes);
    arena_free(&scratch);
}

/* Why the server's chosen weights were saved, and not its last. */
static const char *reason_chosen(char *text, size_t size, const struct run *run,
                                 const struct server *server) {
    const struct monitor *monitor = &run->monitor;
    if (server != run->dispatcher.main_server || (!monitor->target_reached && monitor->patience == 0))
        return "as a worker saved it";
    if (monitor->target_reached)
        return "which reached the target";
    if (!monitor_stops_on_metric(monitor))
        return "the best on the held-out rows";
    snprintf(text, size, "with the best %s%s, %.4g", score_title(monitor->stopping_criterion.name),
             monitor->stopping_criterion.score != NONE ? " on the held-out rows" : "", monitor->best);
    return text;
}

static void warn_of_missing_values(const struct scores *test, const struct run *run) {
    const struct layout *layout = run->job->main_server->layout;
    for (uint32_t i = 0; isfinite(test->loss) && i < layout->metric_count; i++)
        if (isnan(test->metrics[i]))
            log_warning("the model's metric `%s` has no value; it must write a number to pass->metrics for "
                        "every batch",
                        layout->metrics[i].name);
    const struct criterion *criterion = &run->monitor.stopping_criterion;
    if (monitor_stops_on_metric(&run->monitor) && run->evaluations.count > 0 && !isfinite(run->monitor.best))
        log_warning("early stopping did nothing, as `%s` never had a value%s", criterion->name,
                    criterion->score != NONE && strcmp(criterion->name, "auc") == 0
                        ? "; the held-out rows need both classes, so raise `train.early_stopping.fraction`"
                        : "");
}

static void show_server(const struct results *results, const struct run *run, const struct server *server) {
    const struct server_results *own = &results->servers[server->spec->index];
    const uint64_t *pushes = own->total.pushes;
    const uint64_t total = pushes[VERDICT_ACCEPTED] + pushes[VERDICT_REJECTED] + pushes[VERDICT_INVALID];
    if (run->job->has_named_servers)
        log_note("server     %s, at version %" PRIu64, server->spec->name, server->abi.version);
    char reason[160];
    if (own->is_chosen)
        log_note("kept       version %" PRIu64 " of %" PRIu64 ", %s", own->version, server->abi.version,
                 reason_chosen(reason, sizeof reason, run, server));
    if (total == 0)
        return;
    char invalid[64] = "", waited[64] = "", pushed[FIGURE_BYTES], pulled[FIGURE_BYTES];
    if (pushes[VERDICT_INVALID] > 0)
        snprintf(invalid, sizeof invalid, ", %" PRIu64 " invalid", pushes[VERDICT_INVALID]);
    if (isfinite(results->waiting_share) && run->job->server_count == 1 && !server->population)
        snprintf(waited, sizeof waited, "; workers waited %.0f%% of the time", 100 * results->waiting_share);
    log_note("pushes     %" PRIu64 " accepted, %" PRIu64 " rejected%s%s", pushes[VERDICT_ACCEPTED],
             pushes[VERDICT_REJECTED], invalid, waited);
    if (server->population)
        log_note("rounds     %" PRIu64 ", with %u of %u workers; turns abandoned or lost offline: %" PRIu64,
                 server->abi.version, server->population->count, server->abi.workers,
                 server->population->abandoned);
    if (run->job->settings.compression != COMPRESSION_NONE || run->remote || server->population)
        log_note("bytes      %s pushed, %s pulled", count_text(pushed, (double)own->total.bytes_pushed),
                 count_text(pulled, (double)own->total.bytes_pulled));
    show_staleness(&own->total.staleness, server, total);
    warn_of_waste(results, run, server);
}

void final_summary_show(const struct results *results, const struct run *run) {
    const struct job *job = run->job;
    const struct dispatcher *dispatcher = &run->dispatcher;
    char duration[FIGURE_BYTES], speed[FIGURE_BYTES];
    const uint64_t done = job->built_in_role ? dispatcher->samples : dispatcher->steps;
    log_note("%-10s %" PRIu64 " step%s in %s%s, %s %s/s", run_status_names[results->status],
             dispatcher->steps, dispatcher->steps == 1 ? "" : "s", duration_text(duration, run->seconds),
             run->virtual_time ? " of virtual time" : "",
             count_text(speed, done ? (double)done / run->seconds : 0),
             job->built_in_role ? "samples" : "steps");
    if (dispatcher->steps == 0)
        return;
    show_scores(results, run);
    for (const struct queue *each = dispatcher->queues; each < dispatcher->queues + job->queue_count; each++)
        log_note("queue      %s: %" PRIu64 " records put, %" PRIu64 " taken, %" PRIu64 " dropped",
                 each->spec->name, each->put, each->taken, each->dropped);
    for (uint32_t i = 0; i < job->server_count; i++)
        show_server(results, run, &dispatcher->servers[i]);
    if (job->built_in_role)
        warn_of_loss(results, run);
    warn_of_missing_values(&results->test, run);
    warn_of_stragglers(results, run);
}
