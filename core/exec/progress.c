/* The progress line. */
#include "core/exec/progress.h"

#include "core/base/log.h"
#include "core/exec/clock.h"
#include "core/exec/interrupt.h"

#include <math.h>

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

progress progress_start(void) {
    const double now = clock_roughly();
    const bool terminal = log_is_terminal();
    return (progress){.terminal = terminal,
                      .began = now,
                      .next = now + (terminal ? terminal_period : shortest_plain_period),
                      .loss = NAN};
}

bool progress_due(const progress *shown) {
    return clock_roughly() >= shown->next;
}

void progress_read(progress *shown, run *all, double now) {
    const job *work = all->work;
    const bool evaluated = all->last_row.steps != NO_LIMIT;
    shown->steps = all->hub.steps;
    shown->share =
        fmin(1, fmax((double)all->hub.steps / (double)work->planned_steps, now / work->set.seconds));
    shown->speed = (double)all->hub.samples / (all->virtual_time ? clock_roughly() - shown->began : now);
    if (all->since_progress.steps > 0)
        shown->loss = all->since_progress.sum / all->since_progress.steps;
    all->since_progress = (loss_window){0};
    shown->test_loss = evaluated ? all->last_row.test_loss : (double)NAN;
    shown->test_accuracy = evaluated ? all->last_row.test_accuracy : (double)NAN;
}

void progress_show(progress *shown) {
    const double now = clock_roughly(), elapsed = now - shown->began;
    char line[256], figure[FIGURE_BYTES];
    char *at = line;
    const char *end = line + sizeof line;
    at += snprintf(at, (size_t)(end - at), "%3.0f%%  %s samples/s", floor(100 * shown->share),
                   count_text(figure, shown->speed));
    if (isfinite(shown->loss))
        at += snprintf(at, (size_t)(end - at), "  loss %#.4g", shown->loss);
    if (isfinite(shown->test_accuracy))
        at += snprintf(at, (size_t)(end - at), "  test accuracy %.1f%%", 100 * shown->test_accuracy);
    else if (isfinite(shown->test_loss))
        at += snprintf(at, (size_t)(end - at), "  test loss %#.4g", shown->test_loss);
    if (shown->steps > 0 && shown->share > 0)
        snprintf(at, (size_t)(end - at), "  %s left",
                 duration_text(figure, fmax(1, elapsed / shown->share - elapsed)));
    if (shown->terminal)
        log_progress(line);
    else
        log_note("%s", line);
    shown->next =
        now + (shown->terminal ? terminal_period
                               : fmin(fmax(shortest_plain_period, elapsed / 4), longest_plain_period));
}

void progress_poll(progress *shown, run *all, double now) {
    if (interrupt_signal())
        all->stopping = true;
    if (!progress_due(shown))
        return;
    progress_read(shown, all, now);
    progress_show(shown);
}
