/* Draws when each process of a served run came and went, and which of them hosted each worker. */
#include "core/report/process_history.h"

#include "core/report/table.h"
#include "core/report/text.h"
#include "core/store/folder.h"

#include <math.h>
#include <string.h>

enum {
    SHOWN_PROCESSES = 120,
    PROCESS_COLOURS = 6, /* the seventh colour of series is that of the markers */
    TRACK_PIXELS = 18,
    CHART_PIXELS = 600, /* tracks get thinner to fit in this height */
    NARROWEST_BAR = 4,  /* in canvas units, as are the next two */
    BAR_GAP = 2,
    DIGIT_WIDTH = 36
};

static const struct {
    const char *words, *marker;
} departures[] = {[DEPARTURE_NONE] = {NULL, NULL},
                  [DEPARTURE_LEFT] = {"left", "m0"},
                  [DEPARTURE_LOST] = {"lost", "end"},
                  [DEPARTURE_SERVER_STOPPED] = {"the server stopped", "m2"}};

struct process_charts {
    struct page *page;
    struct process_history history;
    double present_until; /* the end of a process that has not departed */
    uint64_t stride;      /* one process in so many is shown */
    struct axis time;
};

/* A worker's time with one host, in canvas units. */
struct bar {
    long left, right;
    const struct process_record *process;
};

static int colour_of(const struct process_record *process) {
    return (int)fmod(process->number + PROCESS_COLOURS - 1, PROCESS_COLOURS);
}

static int digits_of(double number) {
    return (int)log10(fmax(number, 1)) + 1;
}

static void write_legend(const struct process_charts *charts) {
    struct page *page = charts->page;
    bool occurs[sizeof departures / sizeof *departures] = {0};
    for (uint64_t i = 0; i < charts->history.count; i += charts->stride)
        occurs[charts->history.processes[i].departure] = true;
    legend_open(page);
    legend_entry(page,
                 "<path class=\"bar s0\" d=\"M0 0h17v12H0z\"/><path class=\"bar s1\" d=\"M17 0h17v12H17z\"/>",
                 "a process, from when it joined");
    for (enum departure departure = DEPARTURE_LEFT; departure <= DEPARTURE_SERVER_STOPPED; departure++)
        if (occurs[departure])
            legend_entry(page,
                         arena_printf(&page->arena, "<use class=\"ink\" href=\"#%s\" x=\"24\" y=\"6\"/>",
                                      departures[departure].marker),
                         departures[departure].words);
    legend_close(page);
}

/* Tracks that are thinner than a line of text are labelled at intervals. */
static void draw_process(const struct chart *chart, const struct process_charts *charts, int track,
                         int pixels) {
    FILE *stream = chart->page->stream;
    const struct process_record *process = &charts->history.processes[(uint64_t)track * charts->stride];
    const double left = chart_percent(chart, process->joined),
                 right = chart_percent(chart, fmin(process->ended, charts->present_until));
    const int middle = track * pixels + pixels / 2, label_interval = pixels >= 13 ? 1 : 5;
    fprintf(stream,
            "<line class=\"lane s%d\" stroke-width=\"%d\" x1=\"%.4g%%\" x2=\"%.4g%%\" y1=\"%d\" y2=\"%d\"/>",
            colour_of(process), 2 * pixels / 3, left, fmax(right, left + 0.2), middle, middle);
    if (process->departure != DEPARTURE_NONE)
        fprintf(stream, "<use class=\"ink\" href=\"#%s\" x=\"%.4g%%\" y=\"%d\"/>",
                departures[process->departure].marker, right, middle);
    if ((track + 1) % label_interval == 0)
        fprintf(stream, "<text class=\"end\" x=\"-7\" y=\"%d\">%.0f</text>", middle + 4, process->number);
}

static void draw_processes(const struct process_charts *charts) {
    const struct process_history *history = &charts->history;
    const int tracks = (int)((history->count - 1) / charts->stride) + 1;
    const int pixels = (int)fmin(TRACK_PIXELS, floor((double)CHART_PIXELS / tracks));
    const struct chart chart = {.page = charts->page,
                                .height = tracks * pixels + 2,
                                .x = charts->time,
                                .label_pixels = 8 * digits_of(history->processes[history->count - 1].number),
                                .title = "When each process was there",
                                .name = "processes",
                                .has_legend = true};
    chart_open(&chart, chart.title, false);
    chart_x_axis(&chart);
    chart_y_title(&chart, "process");
    for (int track = 0; track < tracks; track++)
        draw_process(&chart, charts, track, pixels);
    chart_close(&chart);
}

/* A bar is at least NARROWEST_BAR wide, and hides what then falls within it. That bounds the number of bars.
 */
static size_t find_bars(struct bar *bars, const struct chart *chart, const struct process_charts *charts,
                        const struct host_assignments *list) {
    size_t count = 0;
    for (uint64_t i = 0; i < list->count; i++) {
        const struct process_record *process = &charts->history.processes[list->items[i].process];
        const double next = i + 1 < list->count ? list->items[i + 1].start : charts->present_until;
        const long start = canvas_x(chart, list->items[i].start),
                   end = canvas_x(chart, fmin(next, process->ended));
        const long left = count > 0 && bars[count - 1].right > start ? bars[count - 1].right : start;
        if (end > left)
            bars[count++] =
                (struct bar){left, end > left + NARROWEST_BAR ? end : left + NARROWEST_BAR, process};
    }
    return count;
}

static void draw_hosts_of_worker(const struct chart *chart, const struct process_charts *charts, int worker) {
    FILE *stream = chart->page->stream;
    const struct host_assignments *list = &charts->history.workers[worker];
    struct bar *bars = arena_alloc(&chart->page->arena, list->count, sizeof *bars);
    const size_t count = find_bars(bars, chart, charts, list);
    const int middle = worker * TRACK_PIXELS + TRACK_PIXELS / 2;
    fprintf(stream, "<text class=\"end\" x=\"-7\" y=\"%d\">%d</text>", middle + 4, worker);
    canvas_open(chart, 1);
    for (int colour = 0; colour < PROCESS_COLOURS; colour++) {
        fprintf(stream, "<path class=\"lane pale s%d\" stroke-width=\"%d\" d=\"", colour, TRACK_PIXELS - 3);
        for (const struct bar *bar = bars; bar < bars + count; bar++)
            if (colour_of(bar->process) == colour)
                fprintf(stream, "M%ld %dh%ld", bar->left, middle, bar->right - bar->left - BAR_GAP);
        fputs("\"/>", stream);
    }
    canvas_close(chart);
    for (const struct bar *bar = bars; bar < bars + count; bar++)
        if (bar->right - bar->left >= (long)DIGIT_WIDTH * digits_of(bar->process->number))
            fprintf(stream, "<text class=\"cell\" x=\"%.4g%%\" y=\"%d\">%.0f</text>",
                    50.0 * (double)(bar->left + bar->right) / CANVAS_WIDTH, middle + 4, bar->process->number);
}

static void draw_hosts(const struct process_charts *charts, double all_workers) {
    struct page *page = charts->page;
    int workers = TIMELINE_WORKERS;
    while (workers > 0 && charts->history.workers[workers - 1].count == 0)
        workers--;
    if (workers == 0)
        return;
    const struct chart chart = {.page = page,
                                .height = workers * TRACK_PIXELS + 2,
                                .x = charts->time,
                                .title = "Which process hosted each worker",
                                .name = "hosts"};
    page_element(page, "h3", chart.title, LABEL_BYTES);
    chart_open(&chart, chart.title, false);
    chart_x_axis(&chart);
    chart_y_title(&chart, "worker");
    for (int worker = 0; worker < workers; worker++)
        draw_hosts_of_worker(&chart, charts, worker);
    chart_close(&chart);
    page_note(page, "A bar has the colour of its process and, if there is room, its number.%s",
              all_workers > workers ? arena_printf(&page->arena, " The first %d of %s are shown.", workers,
                                                   text_amount(&page->arena, all_workers, "worker"))
                                    : "");
}

static void write_table(const struct process_charts *charts) {
    struct page *page = charts->page;
    struct table table = {.arena = &page->arena};
    for (uint64_t i = 0; i < charts->history.count; i += charts->stride) {
        const struct process_record *process = &charts->history.processes[i];
        table_number(&table, "process", text_count(&page->arena, process->number));
        table_text(&table, "name", process->name);
        table_number(&table, "joined (s)", text_number(&page->arena, process->joined));
        table_number(&table, "ended (s)", text_number(&page->arena, process->ended));
        table_text(&table, "how", departures[process->departure].words);
        table_text(&table, "reason", process->reason);
        table_end_row(&table);
    }
    fputs("<details><summary>Table of processes</summary>", page->stream);
    table_write_html(page->stream, &table);
    fputs("</details>\n", page->stream);
}

static void write_totals(struct page *page, const struct process_summary *totals) {
    fputs("<dl>", page->stream);
    page_tile(page, "processes joined", text_count(&page->arena, totals->joined));
    page_tile(page, "left", text_count(&page->arena, totals->left));
    page_tile(page, "lost", text_count(&page->arena, totals->lost));
    page_tile(page, "steps repeated", text_count(&page->arena, totals->steps_repeated));
    fputs("</dl>\n", page->stream);
}

/* The file of an unfinished run may be ahead of its summary. If the run went on under another executor, the
 * file does not say when its last processes ended. */
static void fit_to_run(struct process_charts *charts, const struct run_summary *run, bool is_whole) {
    const double end = fmax(run->seconds, charts->history.last_time);
    struct extent extent = {0};
    extent_add(&extent, end);
    charts->time = axis_fit("time (s)", extent, AXIS_FROM_ZERO | AXIS_TIGHT);
    charts->present_until = is_whole && strcmp(run->executor, "serve") == 0 ? end : charts->history.last_time;
    charts->stride = (charts->history.count - 1) / SHOWN_PROCESSES + 1;
}

void processes_draw(struct page *page, const char *folder, const struct run_summary *run) {
    const char *path = arena_printf(&page->arena, "%s/" PROCESSES_FILE, folder);
    if (!path_exists(path) && isnan(run->processes.joined))
        return;
    fputs("<h2>Processes</h2>", page->stream);
    write_totals(page, &run->processes);
    struct process_charts charts = {.page = page};
    struct error fault = {0};
    if (!process_history_read(&charts.history, &page->arena, path, &fault))
        page_element(
            page, "p class=alert",
            arena_printf(&page->arena, "%s: %s",
                         charts.history.count ? "The charts stop at a faulty row" : "There are no charts",
                         fault.message),
            MESSAGE_BYTES);
    else if (charts.history.count == 0)
        page_note(page, "No process has joined.");
    if (charts.history.count == 0)
        return;
    fit_to_run(&charts, run, fault.status == STATUS_DONE);
    write_legend(&charts);
    draw_processes(&charts);
    if (charts.stride > 1)
        page_note(page, "One process in %s is shown; " PROCESSES_FILE " has them all.",
                  text_count(&page->arena, (double)charts.stride));
    draw_hosts(&charts, run->workers);
    write_table(&charts);
}
