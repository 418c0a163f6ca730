/* Draws when each worker computed and when it waited, from the start of trace.csv. */
#include "core/report/chart.h"

#include "core/report/rows.h"
#include "core/report/text.h"
#include "core/store/folder.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_ROWS = 200000, /* the most rows read from the trace */
    TRACK_PIXELS = 18,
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
enum bar_style {
    BAR_EVEN,
    BAR_ODD,
    BAR_WASTED
};

struct push {
    double started, finished;
    size_t track;
    enum bar_style style;
};

/* The part of the trace that is drawn. Each worker shown has a horizontal track. */
struct window {
    size_t tracks;
    bool from_trace; /* the tracks are of the first workers to push, and not of the lowest numbers */
    size_t workers[TIMELINE_WORKERS];       /* each track's worker, in ascending order */
    const char *roles[TIMELINE_WORKERS];    /* the role's name for its first track, and otherwise NULL */
    int middles[TIMELINE_WORKERS];          /* each track's centre line, in pixels from the top */
    double last_finished[TIMELINE_WORKERS]; /* when the last push read for each track finished */
    size_t accepted[TIMELINE_WORKERS];
    struct push *pushes;
    size_t count;
    double end; /* in seconds since training began */
};

/* The lowest-numbered worker from `first` on that pushes to some server, or NULL. */
static const struct worker_summary *next_pusher(const struct run_summary *summary, size_t first) {
    const struct worker_summary *found = NULL;
    for (size_t server = 0; server < summary->server_count; server++)
        for (size_t i = 0; i < summary->servers[server].per_worker_count; i++) {
            const struct worker_summary *worker = &summary->servers[server].per_worker[i];
            if (worker->index >= first && (!found || worker->index < found->index))
                found = worker;
        }
    return found;
}

static void add_track(struct window *window, size_t worker, const char *role) {
    const int above = window->tracks ? window->middles[window->tracks - 1] : -TRACK_PIXELS / 2;
    window->workers[window->tracks] = worker;
    window->roles[window->tracks] = role;
    window->middles[window->tracks++] = above + (role ? 2 : 1) * TRACK_PIXELS;
}

static void choose_tracks(struct window *window, const struct run_summary *summary, size_t max_tracks) {
    if (summary->role_count == 0) {
        while (window->tracks < (size_t)fmax(1, fmin(summary->workers, (double)max_tracks)))
            add_track(window, window->tracks, NULL);
        return;
    }
    const char *role = NULL;
    for (const struct worker_summary *next = next_pusher(summary, 0); next && window->tracks < max_tracks;
         next = next_pusher(summary, next->index + 1)) {
        add_track(window, next->index, next->role == role ? NULL : next->role);
        role = next->role;
    }
}

/* Returns the number of tracks for a worker that is not shown. */
static size_t track_of(const struct window *window, double worker) {
    size_t track = 0;
    while (track < window->tracks && (double)window->workers[track] != worker)
        track++;
    return track;
}

/* Whether some workers that choose_tracks would take may never have pushed, as when a policy samples them. */
static bool is_population(const struct run_summary *summary, size_t max_tracks) {
    const struct server_summary *server = summary->servers;
    for (size_t i = 0; summary->role_count == 0 && i < max_tracks && max_tracks < server->per_worker_count;
         i++)
        if (server->per_worker[i].steps == 0)
            return true;
    return server->percentiles != NULL;
}

static int compare_workers(const void *a, const void *b) {
    return (*(const size_t *)a > *(const size_t *)b) - (*(const size_t *)a < *(const size_t *)b);
}

static bool choose_first_pushers(struct window *window, const char *path, size_t max_tracks,
                                 struct error *error) {
    struct row_reader reader;
    rows_open(&reader, path, columns, COLUMN_COUNT, error);
    for (size_t row = 0; row < MAX_ROWS && window->tracks < max_tracks && rows_next(&reader); row++) {
        const double worker = rows_number(&reader, COLUMN_WORKER);
        if (worker >= 0 && worker <= UINT32_MAX && track_of(window, floor(worker)) == window->tracks)
            add_track(window, (size_t)worker, NULL);
    }
    qsort(window->workers, window->tracks, sizeof *window->workers, compare_workers);
    return rows_close(&reader);
}

static bool all_tracks_complete(const struct window *window) {
    for (size_t track = 0; track < window->tracks; track++)
        if (window->last_finished[track] < window->end)
            return false;
    return true;
}

/* The first `wanted` pushes fix the end of the window. Later rows supply the work then under way. */
static bool read_window(const char *path, struct window *window, size_t wanted, size_t capacity,
                        struct error *error) {
    struct row_reader reader;
    rows_open(&reader, path, columns, COLUMN_COUNT, error);
    for (size_t row = 0, last_row = MAX_ROWS;
         row < last_row && window->count < capacity && rows_next(&reader); row++) {
        const size_t track = track_of(window, rows_number(&reader, COLUMN_WORKER));
        if (track == window->tracks)
            continue;
        struct push push = {rows_number(&reader, COLUMN_STARTED), rows_number(&reader, COLUMN_FINISHED),
                            track, BAR_WASTED};
        if (!(push.started >= 0 && push.started <= push.finished && isfinite(push.finished)))
            continue;
        if (strcmp(rows_text(&reader, COLUMN_VERDICT), "accepted") == 0)
            push.style = window->accepted[push.track]++ % 2 ? BAR_ODD : BAR_EVEN;
        window->last_finished[push.track] = push.finished;
        if (window->count < wanted) {
            window->end = fmax(window->end, push.finished);
            if (window->count + 1 == wanted && 20 * row < last_row)
                last_row = 20 * row;
        } else if (push.started >= window->end) {
            if (all_tracks_complete(window))
                break;
            continue;
        }
        window->pushes[window->count++] = push;
    }
    return rows_close(&reader);
}

/* Waiting is one thin line for each worker, which its bars then cover. */
static void draw_waiting(const struct chart *chart, const struct window *window, double unit) {
    fputs("<path class=\"lane faint\" stroke-width=\"2\" d=\"", chart->page->stream);
    for (size_t track = 0; track < window->tracks; track++)
        fprintf(chart->page->stream, "M0 %dH%ld", window->middles[track],
                canvas_x(chart, window->last_finished[track] / unit));
    fputs("\"/>", chart->page->stream);
}

static void draw_pushes(const struct chart *chart, const struct window *window, double unit,
                        enum bar_style style) {
    static const char *const attributes[] = {"class=\"lane s0\"", "class=\"lane s5\"", "class=\"wasted s1\""};
    FILE *stream = chart->page->stream;
    fprintf(stream, "<path %s stroke-width=\"%d\" d=\"", attributes[style], BAR_PIXELS);
    for (size_t i = 0; i < window->count; i++) {
        const struct push *push = &window->pushes[i];
        if (push->style != style)
            continue;
        const long left = canvas_x(chart, push->started / unit),
                   exact = canvas_x(chart, push->finished / unit) - left;
        const long width = exact > 2 ? exact : 2;
        if (style == BAR_WASTED)
            fprintf(stream, "M%ld %dh%ldv%dH%ldz", left, window->middles[push->track] - BAR_PIXELS / 2 + 1,
                    width, BAR_PIXELS - 2, left);
        else
            fprintf(stream, "M%ld %dh%ld", left, window->middles[push->track], width);
    }
    fputs("\"/>", stream);
}

static void label_tracks(FILE *stream, const struct window *window) {
    for (size_t track = 0; track < window->tracks; track++) {
        fprintf(stream, "<text class=\"end\" x=\"-7\" y=\"%d\">%zu</text>", window->middles[track] + 4,
                window->workers[track]);
        if (!window->roles[track])
            continue;
        fprintf(stream, "<g class=\"halo\"><text class=\"name\" x=\"4\" y=\"%d\">",
                window->middles[track] - TRACK_PIXELS + 6);
        markup_text(stream, window->roles[track], LABEL_BYTES);
        fputs("</text></g>", stream);
    }
}

static void draw_window(struct page *page, const struct window *window, const struct run_summary *summary) {
    const double unit = window->end < 1e-3 ? 1e-6 : window->end < 1 ? 1e-3 : 1;
    const char *unit_name = unit == 1 ? "s" : unit == 1e-3 ? "ms" : "µs";
    struct extent extent = {0};
    extent_add(&extent, window->end / unit);
    const char *title =
        arena_printf(&page->arena, "%stime (%s)", summary->virtual_time ? "virtual " : "", unit_name);
    const struct chart chart = {.page = page,
                                .height = window->middles[window->tracks - 1] + TRACK_PIXELS / 2 + 2,
                                .x = axis_fit(title, extent, AXIS_FROM_ZERO | AXIS_TIGHT),
                                .label_pixels =
                                    8 * (int)log10(10 * (double)window->workers[window->tracks - 1] + 10),
                                .title = "Timeline",
                                .name = "timeline",
                                .has_legend = true};
    chart_open(&chart, summary->role_count ? "Timeline of pushes" : "Timeline of computing and waiting",
               false);
    chart_x_axis(&chart);
    chart_y_title(&chart, "worker");
    label_tracks(page->stream, window);
    canvas_open(&chart, 1);
    if (summary->role_count == 0 && !window->from_trace)
        draw_waiting(&chart, window, unit);
    for (enum bar_style style = BAR_EVEN; style <= BAR_WASTED; style++)
        draw_pushes(&chart, window, unit, style);
    canvas_close(&chart);
    chart_close(&chart);
}

static const char *describe_tracks(struct arena *arena, const struct window *window,
                                   const struct run_summary *summary) {
    const char *total = text_amount(arena, summary->workers, "worker");
    if (!(summary->workers > (double)window->tracks))
        return total;
    if (window->from_trace)
        return arena_printf(arena, "the first %zu to push, of %s", window->tracks, total);
    if (summary->role_count == 0)
        return arena_printf(arena, "the first %zu of %s", window->tracks, total);
    return next_pusher(summary, window->workers[window->tracks - 1] + 1)
               ? arena_printf(arena, "the first %zu that push, of %s", window->tracks, total)
               : arena_printf(arena, "%zu of %s; the others do not push", window->tracks, total);
}

void timeline_write(struct page *page, const char *folder, const struct run_summary *summary, size_t workers,
                    size_t pushes) {
    const char *path = arena_printf(&page->arena, "%s/" TRACE_FILE, folder);
    struct window window = {.from_trace = is_population(summary, workers) && path_exists(path)};
    if (!window.from_trace)
        choose_tracks(&window, summary, workers);
    else if (!choose_first_pushers(&window, path, workers, page->error))
        return;
    const size_t wanted = window.tracks * pushes, capacity = 2 * wanted;
    window.pushes = arena_alloc(&page->arena, capacity, sizeof(struct push));
    if (path_exists(path) && !read_window(path, &window, wanted, capacity, page->error))
        return;
    if (window.count == 0) {
        page_note(page, "There is no timeline, as %s.",
                  path_exists(path) ? "trace.csv has no pushes to show"
                                    : "the run has no trace.csv (`output.trace`)");
        return;
    }
    draw_window(page, &window, summary);
    page_note(page, "The first %s s of %s s, for %s.", text_number(&page->arena, window.end),
              text_number(&page->arena, fmax(summary->seconds, window.end)),
              describe_tracks(&page->arena, &window, summary));
}

void timeline_legend(struct page *page, bool without_roles, bool with_roles) {
    legend_open(page);
    legend_entry(page,
                 "<path class=\"bar s0\" d=\"M0 0h17v12H0z\"/><path class=\"bar s5\" d=\"M17 0h17v12H17z\"/>",
                 "computing, a bar to a push");
    legend_entry(page, "<path class=\"wasted s1\" d=\"M1 1h32v10H1z\"/>",
                 "computing, then rejected or invalid");
    if (without_roles)
        legend_entry(page, "<path class=\"lane faint\" stroke-width=\"2\" d=\"M0 6h34\"/>", "waiting");
    legend_close(page);
    if (with_roles)
        page_note(
            page,
            "With roles, a bar is only the work between a push and the worker's request before it. In a gap "
            "the worker may have waited, pulled, used a queue, or taken steps that pushed nothing.");
}
