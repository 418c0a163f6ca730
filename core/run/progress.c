/* The progress line. */
#include "core/run/progress.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "core/base/log.h"
#include "core/os/clock.h"

static const double stall_seconds = 10;
static const double terminal_period = 0.2, shortest_plain_period = 2, longest_plain_period = 60;

const char *count_text(char text[static FIGURE_BYTES], double count) {
    static const char *const suffixes[] = {"", "k", "M", "G"};
    size_t power = 0;
    for (; count >= 999.5 && power < 3; power++)
        count /= 1000;
    snprintf(text, FIGURE_BYTES, "%.3g%s", count, suffixes[power]);
    return text;
}

const char *duration_text(char text[static FIGURE_BYTES], double seconds) {
    if (seconds < 0.9995)
        snprintf(text, FIGURE_BYTES, "%.3g ms", seconds * 1e3);
    else if (seconds < 100)
        snprintf(text, FIGURE_BYTES, "%.1f s", seconds);
    else if (seconds < 6000)
        snprintf(text, FIGURE_BYTES, "%.0f min %02.0f s", floor(seconds / 60), floor(fmod(seconds, 60)));
    else
        snprintf(text, FIGURE_BYTES, "%.4g h", seconds / 3600);
    return text;
}

/* Worker plugins may never take a gradient, so where there are only those, it is steps that count. */
static uint64_t work_done(const struct run *run) {
    return run->job->built_in_role ? run->dispatcher.samples : run->dispatcher.steps;
}

struct progress progress_start(const struct run *run) {
    const double now = clock_roughly();
    return (struct progress){.began = now,
                             .next = now + (log_is_terminal() ? terminal_period : shortest_plain_period),
                             .loss = NAN,
                             .first_share = run_share_done(run, run->seconds),
                             .first_done = work_done(run),
                             .steps = run->dispatcher.steps,
                             .quiet_since = run->seconds};
}

bool progress_due(const struct progress *progress) {
    return clock_roughly() >= progress->next;
}

static void watch_for_stall(struct progress *progress, const struct run *run, double now) {
    progress->blocking = (struct id_list){0};
    if (run->dispatcher.steps != progress->steps || run->dispatcher.waiting == 0 || run->virtual_time ||
        run->job->main_server->chooses) {
        progress->quiet_since = now;
        progress->warned = false;
    }
    if (progress->warned || now - progress->quiet_since < stall_seconds)
        return;
    progress->warned = true;
    for (uint32_t index = 0; index < run->job->settings.workers; index++)
        if (!run->dispatcher.workers[index].left && !run->dispatcher.workers[index].waiting)
            id_list_add(&progress->blocking, index);
}

/* Appends a metric if the line then has at most `limit` characters. */
static void append_metric(struct progress *progress, size_t limit, const char *name, double value) {
    const size_t length = strlen(progress->line);
    APPEND(progress->line, "  %s %.4g", name, value);
    if (strlen(progress->line) > limit)
        progress->line[length] = 0;
}

/* Appends the latest evaluation: the score that says the most, and the accuracy if that is the AUC. */
static void append_scores(struct progress *progress, const struct evaluations *evaluations) {
    const struct metrics_row *row = &evaluations->last_row;
    const struct score *auc = score_find(&evaluations->last_test, "auc");
    const struct score *leading = score_find(&evaluations->last_test, "perplexity");
    leading = leading ? leading : score_find(&evaluations->last_test, "rmse");
    if (row->steps == NO_LIMIT)
        return;
    if (leading && isfinite(leading->value))
        APPEND(progress->line, "  test %s %#.4g", score_title(leading->name), leading->value);
    else if (isfinite(row->test_accuracy))
        APPEND(progress->line, "  test accuracy %.1f%%", 100 * row->test_accuracy);
    else if (isfinite(row->test_loss))
        APPEND(progress->line, "  test loss %#.4g", row->test_loss);
    if (auc && isfinite(auc->value))
        APPEND(progress->line, "  AUC %.3f", auc->value);
}

/* Appends as many of the model's and the workers' metrics as fit in 95 characters. */
static void append_metrics(struct progress *progress, const struct run *run) {
    const size_t limit = strlen(progress->line) + 95;
    const struct layout *layout = run->job->main_server->layout;
    for (uint32_t i = 0; i < layout->metric_count; i++) {
        const struct score *score = score_find(&run->evaluations.last_test, layout->metrics[i].name);
        if (score && isfinite(score->value))
            append_metric(progress, limit, score->name, score->value);
    }
    for (uint32_t i = 0; i < run->job->metric_count; i++)
        if (run->dispatcher.metrics[i].count > 0)
            append_metric(progress, limit, run->job->metrics[i].name, run->dispatcher.metrics[i].shown);
}

void progress_read(struct progress *progress, struct run *run, double now) {
    watch_for_stall(progress, run, now);
    progress->steps = run->dispatcher.steps;
    struct loss_totals *losses = &run->server_totals[run->job->main_server->index].since_progress;
    if (losses->steps > 0 && run->job->server_count == 1)
        progress->loss = losses->sum / losses->steps;
    *losses = (struct loss_totals){0};
    const double elapsed = clock_roughly() - progress->began, share = run_share_done(run, now);
    const double speed = run->virtual_time ? (double)(work_done(run) - progress->first_done) / elapsed
                                           : (double)work_done(run) / now;
    char figure[FIGURE_BYTES];
    snprintf(progress->line, sizeof progress->line, "%3.0f%%  %s %s/s", floor(100 * share),
             count_text(figure, speed), run->job->built_in_role ? "samples" : "steps");
    if (run->job->settings.rounds != NO_LIMIT)
        APPEND(progress->line, "  round %" PRIu64 "/%" PRIu64, run->dispatcher.main_server->abi.version,
               run->job->settings.rounds);
    if (isfinite(progress->loss))
        APPEND(progress->line, "  loss %#.4g", progress->loss);
    append_scores(progress, &run->evaluations);
    append_metrics(progress, run);
    if (progress->steps > 0 && share > progress->first_share)
        APPEND(progress->line, "  %s left",
               duration_text(figure, fmax(1, elapsed * (1 - share) / (share - progress->first_share))));
}

void progress_show(struct progress *progress) {
    const double now = clock_roughly();
    const double plain_period =
        fmin(fmax(shortest_plain_period, (now - progress->began) / 4), longest_plain_period);
    if (progress->blocking.count > 0)
        log_warning("the others have been waiting for %s for over %.0f s", id_list_text(&progress->blocking),
                    stall_seconds);
    if (log_is_terminal())
        log_progress(progress->line);
    else
        log_note("%s", progress->line);
    progress->next = now + (log_is_terminal() ? terminal_period : plain_period);
}

void progress_poll(struct progress *progress, struct run *run, double now) {
    if (!progress_due(progress))
        return;
    progress_read(progress, run, now);
    progress_show(progress);
}
