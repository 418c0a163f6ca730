/* The progress line. */
#include "core/exec/progress.h"

#include "core/base/log.h"
#include "core/exec/clock.h"

#include <math.h>
#include <string.h>

static const double stall_seconds = 10;
static const double terminal_period = 0.2, shortest_plain_period = 2, longest_plain_period = 60;

const char *count_text(char text[static FIGURE_BYTES], double count) {
    static const char *const suffixes[] = {"", "k", "M", "G"};
    size_t step = 0;
    for (; count >= 999.5 && step < 3; step++)
        count /= 1000;
    snprintf(text, FIGURE_BYTES, "%.3g%s", count, suffixes[step]);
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

static double share_done(const struct run *all, double now) {
    return fmin(
        1, fmax((double)all->post.steps / (double)all->work->planned_steps, now / all->work->set.seconds));
}

/* Worker plugins may never take a gradient, so where there are only those, it is steps that count. */
static uint64_t work_done(const struct run *all) {
    return all->work->built_in ? all->post.samples : all->post.steps;
}

struct progress progress_start(const struct run *all) {
    const double now = clock_roughly();
    const bool terminal = log_is_terminal();
    return (struct progress){.terminal = terminal,
                             .began = now,
                             .next = now + (terminal ? terminal_period : shortest_plain_period),
                             .loss = NAN,
                             .first_share = share_done(all, all->seconds),
                             .unit = all->work->built_in ? "samples" : "steps",
                             .first_done = work_done(all),
                             .steps = all->post.steps,
                             .quiet_since = all->seconds};
}

bool progress_due(const struct progress *shown) {
    return clock_roughly() >= shown->next;
}

static void watch_for_stall(struct progress *shown, const struct run *all, double now) {
    shown->awaited = (struct roster){0};
    if (all->post.steps != shown->steps || all->post.waiting == 0 || all->virtual_time) {
        shown->quiet_since = now;
        shown->warned = false;
    }
    if (shown->warned || now - shown->quiet_since < stall_seconds)
        return;
    shown->warned = true;
    for (uint32_t index = 0; index < all->work->set.workers; index++)
        if (!all->post.desks[index].left && !all->post.desks[index].waiting)
            roster_add(&shown->awaited, index);
}

static void read_metrics(struct progress *shown, const struct run *all) {
    char *at = shown->metrics;
    *at = 0;
    for (uint32_t i = 0; i < all->work->metric_count; i++) {
        const size_t space = (size_t)(shown->metrics + sizeof shown->metrics - at);
        if (all->post.gauges[i].count == 0)
            continue;
        const int length =
            snprintf(at, space, "  %s %.4g", all->work->metrics[i].name, all->post.gauges[i].shown);
        at += (size_t)length < space ? length : 0;
        *at = 0;
    }
}

void progress_read(struct progress *shown, struct run *all, double now) {
    const bool evaluated = all->last_row.steps != NO_LIMIT;
    watch_for_stall(shown, all, now);
    shown->steps = all->post.steps;
    shown->share = share_done(all, now);
    shown->speed = all->virtual_time
                       ? (double)(work_done(all) - shown->first_done) / (clock_roughly() - shown->began)
                       : (double)work_done(all) / now;
    struct loss_window *losses = &all->ledgers[all->work->main->index].since_progress;
    if (losses->steps > 0 && all->work->server_count == 1)
        shown->loss = losses->sum / losses->steps;
    *losses = (struct loss_window){0};
    read_metrics(shown, all);
    shown->test_loss = evaluated ? all->last_row.test_loss : (double)NAN;
    shown->test_accuracy = evaluated ? all->last_row.test_accuracy : (double)NAN;
}

void progress_show(struct progress *shown) {
    const double now = clock_roughly(), elapsed = now - shown->began;
    char line[256 + sizeof shown->metrics], figure[FIGURE_BYTES];
    char *at = line;
    const char *end = line + sizeof line;
    at += snprintf(at, (size_t)(end - at), "%3.0f%%  %s %s/s", floor(100 * shown->share),
                   count_text(figure, shown->speed), shown->unit);
    if (isfinite(shown->loss))
        at += snprintf(at, (size_t)(end - at), "  loss %#.4g", shown->loss);
    if (isfinite(shown->test_accuracy))
        at += snprintf(at, (size_t)(end - at), "  test accuracy %.1f%%", 100 * shown->test_accuracy);
    else if (isfinite(shown->test_loss))
        at += snprintf(at, (size_t)(end - at), "  test loss %#.4g", shown->test_loss);
    at = stpcpy(at, shown->metrics);
    if (shown->steps > 0 && shown->share > shown->first_share)
        snprintf(at, (size_t)(end - at), "  %s left",
                 duration_text(figure,
                               fmax(1, elapsed * (1 - shown->share) / (shown->share - shown->first_share))));
    if (shown->awaited.count > 0)
        log_warning("the others have been waiting for %s for over %.0f s", roster_text(&shown->awaited),
                    stall_seconds);
    if (shown->terminal)
        log_progress(line);
    else
        log_note("%s", line);
    shown->next =
        now + (shown->terminal ? terminal_period
                               : fmin(fmax(shortest_plain_period, elapsed / 4), longest_plain_period));
}

void progress_poll(struct progress *shown, struct run *all, double now) {
    if (!progress_due(shown))
        return;
    progress_read(shown, all, now);
    progress_show(shown);
}
