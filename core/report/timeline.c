/* Reading a window of the trace, and drawing it. */
#include "core/report/timeline.h"

#include "core/report/chart.h"
#include "core/report/rows.h"
#include "core/report/text.h"
#include "core/store/folder.h"

#include <math.h>
#include <string.h>

enum {
    MOST_ROWS = 200000, /* read from the trace, however many workers there are */
    LANE_PIXELS = 18,
    BAR_PIXELS = 12
};

enum {
    COLUMN_WORKER,
    COLUMN_VERDICT,
    COLUMN_STARTED,
    COLUMN_FINISHED,
    COLUMN_COUNT
};

static const char *const columns[] = {"worker", "verdict", "started", "finished", NULL};

/* Accepted pushes alternate between two shades, so that one can be told from the next. */
typedef enum {
    LOOK_EVEN,
    LOOK_ODD,
    LOOK_WASTED
} look;

typedef struct {
    double started, finished;
    size_t worker;
    look shown_as;
} push;

typedef struct {
    size_t workers;
    push *pushes;
    size_t count;
    double end;                       /* of the window */
    double reached[TIMELINE_WORKERS]; /* how far each worker's doings are known */
    size_t counts[TIMELINE_WORKERS];
} window;

static bool all_reach_the_end(const window *view) {
    for (size_t worker = 0; worker < view->workers; worker++)
        if (view->reached[worker] < view->end)
            return false;
    return true;
}

/* The first `wanted` pushes fix the end of the window. Later rows supply the work then under way. */
static bool read_window(const char *path, window *view, size_t wanted, size_t capacity, failure *error) {
    rows file;
    rows_open(&file, path, columns, COLUMN_COUNT, error);
    for (size_t row = 0, last_row = MOST_ROWS; row < last_row && view->count < capacity && rows_next(&file);
         row++) {
        const double worker = rows_number(&file, COLUMN_WORKER);
        if (!(worker >= 0 && worker < (double)view->workers))
            continue;
        push next = {rows_number(&file, COLUMN_STARTED), rows_number(&file, COLUMN_FINISHED), (size_t)worker,
                     LOOK_WASTED};
        if (!(next.started >= 0 && next.started <= next.finished && isfinite(next.finished)))
            continue;
        if (strcmp(rows_text(&file, COLUMN_VERDICT), "accepted") == 0)
            next.shown_as = view->counts[next.worker]++ % 2 ? LOOK_ODD : LOOK_EVEN;
        view->reached[next.worker] = next.finished;
        if (view->count < wanted) {
            view->end = fmax(view->end, next.finished);
            if (view->count + 1 == wanted && 20 * row < last_row)
                last_row = 20 * row;
        } else if (next.started >= view->end) {
            if (all_reach_the_end(view))
                break;
            continue;
        }
        view->pushes[view->count++] = next;
    }
    return rows_close(&file);
}

static int lane_middle(size_t worker) {
    return LANE_PIXELS * (int)worker + LANE_PIXELS / 2;
}

/* Waiting is one thin line for each worker, which its bars then cover. */
static void draw_waiting(const chart *plot, const window *view, double unit) {
    fputs("<path class=\"lane faint\" stroke-width=\"2\" d=\"", plot->out->stream);
    for (size_t worker = 0; worker < view->workers; worker++)
        fprintf(plot->out->stream, "M0 %dH%ld", lane_middle(worker),
                canvas_x(plot, view->reached[worker] / unit));
    fputs("\"/>", plot->out->stream);
}

static void draw_pushes(const chart *plot, const window *view, double unit, look which) {
    static const char *const attributes[] = {"class=\"lane s0\"", "class=\"lane s5\"", "class=\"wasted s1\""};
    FILE *stream = plot->out->stream;
    fprintf(stream, "<path %s stroke-width=\"%d\" d=\"", attributes[which], BAR_PIXELS);
    for (size_t i = 0; i < view->count; i++) {
        const push *bar = &view->pushes[i];
        if (bar->shown_as != which)
            continue;
        const long left = canvas_x(plot, bar->started / unit),
                   exact = canvas_x(plot, bar->finished / unit) - left;
        const long width = exact > 2 ? exact : 2;
        if (which == LOOK_WASTED)
            fprintf(stream, "M%ld %dh%ldv%dH%ldz", left, lane_middle(bar->worker) - BAR_PIXELS / 2 + 1, width,
                    BAR_PIXELS - 2, left);
        else
            fprintf(stream, "M%ld %dh%ld", left, lane_middle(bar->worker), width);
    }
    fputs("\"/>", stream);
}

static void draw_window(page *out, const window *view, bool virtual_time) {
    const double unit = view->end < 1e-3 ? 1e-6 : view->end < 1 ? 1e-3 : 1;
    const char *unit_name = unit == 1 ? "s" : unit == 1e-3 ? "ms" : "µs";
    extent times = {0};
    extent_add(&times, view->end / unit);
    const char *title = arena_format(&out->memory, "%stime (%s)", virtual_time ? "virtual " : "", unit_name);
    const chart plot = {.out = out,
                        .height = LANE_PIXELS * (int)view->workers + 2,
                        .x = axis_fit(title, times, AXIS_FROM_ZERO | AXIS_TIGHT)};
    chart_open(&plot, "Timeline of computing and waiting", false);
    chart_x_axis(&plot);
    chart_y_title(&plot, "worker");
    for (size_t worker = 0; worker < view->workers; worker++)
        fprintf(out->stream, "<text class=\"end\" x=\"-7\" y=\"%d\">%zu</text>", lane_middle(worker) + 4,
                worker);
    canvas_open(&plot, 1);
    draw_waiting(&plot, view, unit);
    for (look which = LOOK_EVEN; which <= LOOK_WASTED; which++)
        draw_pushes(&plot, view, unit, which);
    canvas_close(&plot);
    chart_close(&plot);
}

bool timeline_write(page *out, const char *folder, const run_summary *summary, size_t workers, size_t pushes,
                    failure *error) {
    const char *path = arena_format(&out->memory, "%s/" TRACE_FILE, folder);
    window view = {.workers = (size_t)fmax(1, fmin(summary->workers, (double)workers))};
    const size_t wanted = view.workers * pushes, capacity = 2 * wanted;
    view.pushes = arena_take(&out->memory, capacity, sizeof(push));
    if (path_exists(path) && !read_window(path, &view, wanted, capacity, error))
        return false;
    if (view.count == 0) {
        page_note(out, "There is no timeline, as %s.",
                  path_exists(path) ? "trace.csv has no pushes to show"
                                    : "the run has no trace.csv (`output.trace`)");
        return true;
    }
    draw_window(out, &view, summary->virtual_time);
    const char *all = text_amount(&out->memory, summary->workers, "worker");
    page_note(out, "The first %s s of %s s, for %s.", text_number(&out->memory, view.end),
              text_number(&out->memory, fmax(summary->seconds, view.end)),
              summary->workers > (double)view.workers
                  ? arena_format(&out->memory, "the first %zu of %s", view.workers, all)
                  : all);
    return true;
}

void timeline_legend(page *out) {
    fputs("<ul class=legend>", out->stream);
    legend_entry(out,
                 "<path class=\"bar s0\" d=\"M0 0h17v12H0z\"/><path class=\"bar s5\" d=\"M17 0h17v12H17z\"/>",
                 "computing, a bar to a push");
    legend_entry(out, "<path class=\"wasted s1\" d=\"M1 1h32v10H1z\"/>",
                 "computing, then rejected or invalid");
    legend_entry(out, "<path class=\"lane faint\" stroke-width=2 d=\"M0 6h34\"/>", "waiting");
    fputs("</ul>\n", out->stream);
}
