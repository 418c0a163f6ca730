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
enum look {
    LOOK_EVEN,
    LOOK_ODD,
    LOOK_WASTED
};

struct push {
    double started, finished;
    size_t lane;
    enum look shown_as;
};

struct window {
    size_t lanes;
    size_t workers[TIMELINE_WORKERS];    /* of each lane, ascending */
    const char *roles[TIMELINE_WORKERS]; /* the name above a role's first lane, or NULL */
    int middles[TIMELINE_WORKERS];       /* in pixels */
    struct push *pushes;
    size_t count;
    double end;                       /* of the window */
    double reached[TIMELINE_WORKERS]; /* how far each worker's doings are known */
    size_t counts[TIMELINE_WORKERS];
};

/* The worker with the lowest number from `least` on that pushes to some server, or NULL. */
static const struct worker_summary *next_pusher(const struct run_summary *summary, size_t least) {
    const struct worker_summary *found = NULL;
    for (const struct server_summary *server = summary->servers;
         server < summary->servers + summary->server_count; server++)
        for (size_t i = 0; i < server->per_worker_count; i++)
            if (server->per_worker[i].index >= least &&
                (!found || server->per_worker[i].index < found->index))
                found = &server->per_worker[i];
    return found;
}

static void add_lane(struct window *view, size_t worker, const char *role) {
    const int above = view->lanes ? view->middles[view->lanes - 1] : -LANE_PIXELS / 2;
    view->workers[view->lanes] = worker;
    view->roles[view->lanes] = role;
    view->middles[view->lanes++] = above + (role ? 2 : 1) * LANE_PIXELS;
}

static void choose_lanes(struct window *view, const struct run_summary *summary, size_t most) {
    if (summary->role_count == 0) {
        while (view->lanes < (size_t)fmax(1, fmin(summary->workers, (double)most)))
            add_lane(view, view->lanes, NULL);
        return;
    }
    const char *role = NULL;
    for (const struct worker_summary *next = next_pusher(summary, 0); next && view->lanes < most;
         next = next_pusher(summary, next->index + 1)) {
        add_lane(view, next->index, next->role == role ? NULL : next->role);
        role = next->role;
    }
}

/* The number of lanes if it has none. */
static size_t lane_of(const struct window *view, double worker) {
    size_t lane = 0;
    while (lane < view->lanes && (double)view->workers[lane] != worker)
        lane++;
    return lane;
}

static bool all_reach_the_end(const struct window *view) {
    for (size_t lane = 0; lane < view->lanes; lane++)
        if (view->reached[lane] < view->end)
            return false;
    return true;
}

/* The first `wanted` pushes fix the end of the window. Later rows supply the work then under way. */
static bool read_window(const char *path, struct window *view, size_t wanted, size_t capacity,
                        struct error *error) {
    struct rows file;
    rows_open(&file, path, columns, COLUMN_COUNT, error);
    for (size_t row = 0, last_row = MOST_ROWS; row < last_row && view->count < capacity && rows_next(&file);
         row++) {
        const size_t lane = lane_of(view, rows_number(&file, COLUMN_WORKER));
        if (lane == view->lanes)
            continue;
        struct push next = {rows_number(&file, COLUMN_STARTED), rows_number(&file, COLUMN_FINISHED), lane,
                            LOOK_WASTED};
        if (!(next.started >= 0 && next.started <= next.finished && isfinite(next.finished)))
            continue;
        if (strcmp(rows_text(&file, COLUMN_VERDICT), "accepted") == 0)
            next.shown_as = view->counts[next.lane]++ % 2 ? LOOK_ODD : LOOK_EVEN;
        view->reached[next.lane] = next.finished;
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

/* Waiting is one thin line for each worker, which its bars then cover. */
static void draw_waiting(const struct chart *plot, const struct window *view, double unit) {
    fputs("<path class=\"lane faint\" stroke-width=\"2\" d=\"", plot->out->stream);
    for (size_t lane = 0; lane < view->lanes; lane++)
        fprintf(plot->out->stream, "M0 %dH%ld", view->middles[lane],
                canvas_x(plot, view->reached[lane] / unit));
    fputs("\"/>", plot->out->stream);
}

static void draw_pushes(const struct chart *plot, const struct window *view, double unit, enum look which) {
    static const char *const attributes[] = {"class=\"lane s0\"", "class=\"lane s5\"", "class=\"wasted s1\""};
    FILE *stream = plot->out->stream;
    fprintf(stream, "<path %s stroke-width=\"%d\" d=\"", attributes[which], BAR_PIXELS);
    for (size_t i = 0; i < view->count; i++) {
        const struct push *bar = &view->pushes[i];
        if (bar->shown_as != which)
            continue;
        const long left = canvas_x(plot, bar->started / unit),
                   exact = canvas_x(plot, bar->finished / unit) - left;
        const long width = exact > 2 ? exact : 2;
        if (which == LOOK_WASTED)
            fprintf(stream, "M%ld %dh%ldv%dH%ldz", left, view->middles[bar->lane] - BAR_PIXELS / 2 + 1, width,
                    BAR_PIXELS - 2, left);
        else
            fprintf(stream, "M%ld %dh%ld", left, view->middles[bar->lane], width);
    }
    fputs("\"/>", stream);
}

static void label_lanes(FILE *stream, const struct window *view) {
    for (size_t lane = 0; lane < view->lanes; lane++) {
        fprintf(stream, "<text class=\"end\" x=\"-7\" y=\"%d\">%zu</text>", view->middles[lane] + 4,
                view->workers[lane]);
        if (!view->roles[lane])
            continue;
        fprintf(stream, "<g class=\"halo\"><text class=\"name\" x=\"4\" y=\"%d\">",
                view->middles[lane] - LANE_PIXELS + 6);
        markup_text(stream, view->roles[lane], LABEL_BYTES);
        fputs("</text></g>", stream);
    }
}

static void draw_window(struct page *out, const struct window *view, const struct run_summary *summary) {
    const double unit = view->end < 1e-3 ? 1e-6 : view->end < 1 ? 1e-3 : 1;
    const char *unit_name = unit == 1 ? "s" : unit == 1e-3 ? "ms" : "µs";
    struct extent times = {0};
    extent_add(&times, view->end / unit);
    const char *title =
        arena_printf(&out->arena, "%stime (%s)", summary->virtual_time ? "virtual " : "", unit_name);
    const struct chart plot = {.out = out,
                               .height = view->middles[view->lanes - 1] + LANE_PIXELS / 2 + 2,
                               .x = axis_fit(title, times, AXIS_FROM_ZERO | AXIS_TIGHT)};
    chart_open(&plot, summary->role_count ? "Timeline of pushes" : "Timeline of computing and waiting",
               false);
    chart_x_axis(&plot);
    chart_y_title(&plot, "worker");
    label_lanes(out->stream, view);
    canvas_open(&plot, 1);
    if (summary->role_count == 0)
        draw_waiting(&plot, view, unit);
    for (enum look which = LOOK_EVEN; which <= LOOK_WASTED; which++)
        draw_pushes(&plot, view, unit, which);
    canvas_close(&plot);
    chart_close(&plot);
}

static const char *describe_lanes(struct arena *arena, const struct window *view,
                                  const struct run_summary *summary) {
    const char *all = text_amount(arena, summary->workers, "worker");
    if (!(summary->workers > (double)view->lanes))
        return all;
    if (summary->role_count == 0)
        return arena_printf(arena, "the first %zu of %s", view->lanes, all);
    return next_pusher(summary, view->workers[view->lanes - 1] + 1)
               ? arena_printf(arena, "the first %zu that push, of %s", view->lanes, all)
               : arena_printf(arena, "%zu of %s; the others do not push", view->lanes, all);
}

bool timeline_write(struct page *out, const char *folder, const struct run_summary *summary, size_t workers,
                    size_t pushes, struct error *error) {
    const char *path = arena_printf(&out->arena, "%s/" TRACE_FILE, folder);
    struct window view = {0};
    choose_lanes(&view, summary, workers);
    const size_t wanted = view.lanes * pushes, capacity = 2 * wanted;
    view.pushes = arena_alloc(&out->arena, capacity, sizeof(struct push));
    if (path_exists(path) && !read_window(path, &view, wanted, capacity, error))
        return false;
    if (view.count == 0) {
        page_note(out, "There is no timeline, as %s.",
                  path_exists(path) ? "trace.csv has no pushes to show"
                                    : "the run has no trace.csv (`output.trace`)");
        return true;
    }
    draw_window(out, &view, summary);
    page_note(out, "The first %s s of %s s, for %s.", text_number(&out->arena, view.end),
              text_number(&out->arena, fmax(summary->seconds, view.end)),
              describe_lanes(&out->arena, &view, summary));
    return true;
}

void timeline_legend(struct page *out, bool plain, bool roles) {
    fputs("<ul class=legend>", out->stream);
    legend_entry(out,
                 "<path class=\"bar s0\" d=\"M0 0h17v12H0z\"/><path class=\"bar s5\" d=\"M17 0h17v12H17z\"/>",
                 "computing, a bar to a push");
    legend_entry(out, "<path class=\"wasted s1\" d=\"M1 1h32v10H1z\"/>",
                 "computing, then rejected or invalid");
    if (plain)
        legend_entry(out, "<path class=\"lane faint\" stroke-width=2 d=\"M0 6h34\"/>", "waiting");
    fputs("</ul>\n", out->stream);
    if (roles)
        page_note(
            out,
            "With roles, a bar is only the work between a push and the worker's request before it. In a gap "
            "the worker may have waited, pulled, used a queue, or taken steps that pushed nothing.");
}
