/* Chooses and draws a page's curves, within its budget of points. */
#include "core/report/sections.h"

#include "core/model/score_list.h"
#include "core/report/bands.h"
#include "core/report/chart.h"
#include "core/report/text.h"

#include <math.h>
#include <string.h>

enum {
    CHART_POINTS = 1400, /* the most points in all the curves of a chart together */
    CURVE_POINTS = 600,
    SEED_POINTS = 2000, /* the most points read of each curve that is averaged into another */
    FEW_RUNS = 6,
    FEW_EXTRA_CHARTS = 3 /* beyond this many charts of extra columns, they share that many charts' points */
};

_Static_assert(SHOWN_METRICS + SHOWN_SERVERS + SHOWN_SCORES + 1 <= MAX_LISTED_NAMES,
               "each needs a curve, and so does the validation score");

/* The runs that the curves show, and what has been read of them. */
struct plot_data {
    const struct run_set *set;
    size_t count, virtual_runs;
    const char *time_title;
    bool has_bands, has_rounds, has_bytes;
    struct name_list metrics, servers, scores; /* their curves follow the standard ones, in this order */
    const char *validation_score; /* of a single run that stopped early by it; its curve is the last */
    struct run_curves curves[SERIES_STYLES];
};

struct name_list metrics_to_plot(const struct run_set *set, size_t limit) {
    struct name_list list = {0};
    if (set->target_metric)
        name_list_add(&list, set->target_metric, limit);
    for (const struct report_run *run = set->runs; run < set->runs + set->count; run++)
        for (size_t i = 0; i < run->summary.metric_count; i++)
            if (run->summary.metrics[i].count > 0)
                name_list_add(&list, run->summary.metrics[i].name, limit);
    return list;
}

struct name_list scores_to_show(const struct run_set *set, size_t limit) {
    struct name_list list = {0};
    if (set->target_score)
        name_list_add(&list, set->target_score, limit);
    for (const struct report_run *run = set->runs; run < set->runs + set->count; run++)
        for (size_t i = 0; i < run->summary.score_count; i++)
            if (score_is_extra(run->summary.scores[i].name))
                name_list_add(&list, run->summary.scores[i].name, limit);
    return list;
}

/* R² gets no chart unless it is aimed at, since its curve is that of the RMSE turned over. */
static struct name_list scores_to_plot(const struct plot_data *data, size_t limit) {
    struct name_list list = {0};
    const struct name_list scores = scores_to_show(data->set, MAX_LISTED_NAMES);
    if (data->validation_score && score_is_extra(data->validation_score))
        name_list_add(&list, data->validation_score, limit);
    for (size_t i = 0; i < scores.count; i++)
        if (strcmp(scores.names[i], "r2") != 0 || scores.names[i] == data->set->target_score)
            name_list_add(&list, scores.names[i], limit);
    return list;
}

static bool is_single_run(const struct plot_data *data) {
    return data->count == 1 && isnan(data->set->target);
}

static struct name_list servers_to_plot(const struct run_set *set, size_t limit) {
    struct name_list list = {0};
    for (const struct report_run *run = set->runs; run < set->runs + set->count; run++)
        for (size_t i = 0; run->summary.named_servers && i < run->summary.server_count; i++)
            name_list_add(&list, run->summary.servers[i].name, limit);
    return list;
}

static struct plot_data choose_series(struct arena *arena, const struct run_set *set) {
    struct plot_data data = {.set = set, .count = set->count < SERIES_STYLES ? set->count : SERIES_STYLES};
    data.has_bytes = true;
    for (const struct report_run *run = set->runs; run < set->runs + data.count; run++) {
        data.virtual_runs += run->summary.virtual_time;
        data.has_bands |= run->other_seed_count > 0;
        /* Where each step makes a version, a chart against rounds would repeat the one against steps. */
        data.has_rounds |= run->summary.servers->version < run->summary.steps;
        data.has_bytes &= !run_metric(&run->summary, "bytes_sent"); /* a plugin's metric takes that column */
    }
    data.time_title = arena_printf(arena, "%s (s)", clock_name(data.virtual_runs, data.count));
    data.metrics = metrics_to_plot(set, data.count == 1 ? SHOWN_METRICS : data.count <= FEW_RUNS ? 8 : 4);
    data.servers = servers_to_plot(set, data.count == 1 ? SHOWN_SERVERS : data.count <= FEW_RUNS ? 4 : 2);
    const char *stopping = is_single_run(&data) ? set->runs->summary.stopping_metric : NULL;
    data.validation_score = stopping && !run_metric(&set->runs->summary, stopping) ? stopping : NULL;
    data.scores = scores_to_plot(&data, data.count == 1 ? SHOWN_SCORES : data.count <= FEW_RUNS ? 4 : 2);
    return data;
}

static bool is_flat_zero(const struct curve *curve) {
    for (size_t i = 0; i < curve->count; i++)
        if (curve->points[i].value != 0)
            return false;
    return true;
}

/* With no dataset, `train_loss` and `weight_norm` describe only the first server. A loss that is always 0
 * comes from workers that report none. */
static void drop_misleading(struct plot_data *data, size_t index) {
    const struct run_set *set = data->set;
    const struct run_summary *run = &set->runs[index].summary;
    struct curve *curves = data->curves[index].columns, *losses = curves + CURVE_KINDS + data->metrics.count;
    const bool is_target = isfinite(set->target) && !set->target_metric;
    if (run->no_dataset && !is_target && (run->named_servers || is_flat_zero(&curves[CURVE_TRAIN_LOSS])))
        curves[CURVE_TRAIN_LOSS].count = 0;
    if (run->no_dataset && run->server_count > 1)
        curves[CURVE_NORM].count = 0;
    for (size_t i = 0; i < data->servers.count; i++)
        if (is_flat_zero(&losses[i]))
            losses[i].count = 0;
}

static void add_other_seeds(struct page *page, const struct report_run *run, const struct name_list *extra,
                            size_t limit, struct run_curves *curves) {
    for (size_t seed = 0; seed < run->other_seed_count; seed++) {
        struct arena scratch = {0};
        struct run_curves other;
        curves_read(&scratch, run->other_seeds[seed], extra, SEED_POINTS, UINT64_MAX, &other, page->error);
        for (size_t kind = 0; kind < CURVE_KINDS + extra->count; kind++)
            curve_add_seed(&page->arena, &curves->columns[kind], &other.columns[kind], limit);
        arena_free(&scratch);
    }
}

static void read_curves(struct page *page, struct plot_data *data) {
    const struct run_set *set = data->set;
    struct name_list extra = data->metrics;
    for (size_t i = 0; i < data->servers.count; i++)
        extra.names[extra.count++] = arena_printf(&page->arena, "%s.loss", data->servers.names[i]);
    for (size_t i = 0; i < data->scores.count; i++)
        extra.names[extra.count++] = arena_printf(&page->arena, "test_%s", data->scores.names[i]);
    if (data->validation_score)
        extra.names[extra.count++] = arena_printf(&page->arena, "validation_%s", data->validation_score);
    const size_t most = data->has_bands ? CHART_POINTS / 2 : CHART_POINTS;
    const size_t chart_points = extra.count > FEW_EXTRA_CHARTS ? most * FEW_EXTRA_CHARTS / extra.count : most;
    size_t points = 0;
    for (size_t i = 0; i < data->count; i++) {
        struct run_curves *curves = &data->curves[i];
        const size_t limit =
            chart_points / data->count < CURVE_POINTS ? chart_points / data->count : CURVE_POINTS;
        curves_read(&page->arena, set->runs[i].folder, &extra, limit, set->budget, curves, page->error);
        add_other_seeds(page, &set->runs[i], &extra, limit, curves);
        for (size_t kind = 0; kind < CURVE_KINDS + extra.count; kind++)
            points += curves->columns[kind].count;
        drop_misleading(data, i);
        if (curves->share_read < 1)
            page_note(
                page,
                "The curves of %.100s come from an even %s of its long metrics.csv, and may miss a spike. "
                "`sspfw report` reads all of it.",
                set->runs[i].label, text_percent(&page->arena, curves->share_read));
    }
    if (points == 0)
        page_note(page, "There are no curves, as no evaluation with a finite value was recorded.");
    else if (data->count < set->count)
        page_note(page, "The curves show the first %zu only.", data->count);
}

/* To keep a page small, only its main curves are drawn against rounds and bytes: the loss, the accuracy, the
 * first further score and the first metric. */
static void write_lines(struct page *page, const struct plot_data *data, size_t kind,
                        struct line_charts charts) {
    const size_t first_score = CURVE_KINDS + data->metrics.count + data->servers.count;
    const bool is_main = kind == CURVE_TEST_LOSS || kind == CURVE_ACCURACY || kind == first_score ||
                         (kind == CURVE_KINDS && data->metrics.count > 0) ||
                         (kind == CURVE_TRAIN_LOSS && data->curves->columns[CURVE_TEST_LOSS].count == 0);
    charts.by_rounds = is_main && data->has_rounds;
    charts.by_bytes = is_main && data->has_bytes;
    lines_write(page, &charts);
}

/* Draws one column of every run. `charts` comes without its series. */
static void write_column(struct page *page, const struct plot_data *data, size_t kind,
                         struct line_charts charts) {
    struct line_series series[SERIES_STYLES];
    for (size_t i = 0; i < data->count; i++) {
        const struct report_run *run = &data->set->runs[i];
        const bool needs_suffix = run->summary.virtual_time && data->virtual_runs < data->count;
        const char *label =
            needs_suffix ? arena_printf(&page->arena, "%s (virtual)", run->label) : run->label;
        series[i] = (struct line_series){is_single_run(data) ? NULL : label, data->curves[i].columns[kind],
                                         run->summary.diverged};
    }
    charts.time_title = data->time_title;
    charts.series = series;
    charts.count = data->count;
    write_lines(page, data, kind, charts);
}

static void write_metrics(struct page *page, const struct plot_data *data) {
    for (size_t i = 0; i < data->metrics.count; i++)
        write_column(
            page, data, CURVE_KINDS + i,
            (struct line_charts){.heading = data->metrics.names[i],
                                 .y_title = data->metrics.names[i],
                                 .target = i == 0 && data->set->target_metric ? data->set->target : NAN});
    if (data->metrics.truncated)
        page_note(page, "Only the first %zu metrics have charts; metrics.csv has them all.",
                  data->metrics.count);
}

static void write_standard_column(struct page *page, const struct plot_data *data, enum curve_kind kind,
                                  const char *heading, const char *y_title) {
    const struct run_set *set = data->set;
    write_column(
        page, data, kind,
        (struct line_charts){.heading = heading,
                             .y_title = y_title,
                             .y_flags = kind == CURVE_ACCURACY ? AXIS_PERCENT : AXIS_MAY_BE_LOG,
                             .target = kind == set->target_kind && !set->target_metric && !set->target_score
                                           ? set->target
                                           : NAN,
                             .worse = kind == CURVE_ACCURACY ? -1 : kind != CURVE_NORM});
}

/* Draws the test and the validation curves of the score that a single run stopped early by. */
static void write_stopping_score(struct page *page, const struct plot_data *data, size_t test_curve) {
    const struct curve *columns = data->curves->columns;
    const size_t last = CURVE_KINDS + data->metrics.count + data->servers.count + data->scores.count;
    const bool diverged = data->set->runs[0].summary.diverged;
    /* The empty series keeps the colours as they are in the chart of the losses. */
    const struct line_series series[] = {{"test", columns[test_curve], diverged},
                                         {"training", {0}, diverged},
                                         {"validation", columns[last], diverged}};
    const char *title = test_curve == CURVE_ACCURACY ? "Accuracy" : text_score(data->validation_score);
    write_lines(page, data, test_curve,
                (struct line_charts){title, text_score(data->validation_score), data->time_title,
                                     test_curve == CURVE_ACCURACY ? AXIS_PERCENT : 0, NAN, series,
                                     .count = 3});
}

static void write_scores(struct page *page, const struct plot_data *data) {
    if (data->validation_score && !score_is_extra(data->validation_score))
        write_stopping_score(page, data, CURVE_ACCURACY);
    else
        write_standard_column(page, data, CURVE_ACCURACY, "Test accuracy", "test accuracy");
    for (size_t i = 0; i < data->scores.count; i++) {
        const char *name = data->scores.names[i], *title = text_score(name);
        const size_t kind = CURVE_KINDS + data->metrics.count + data->servers.count + i;
        const bool is_error = strcmp(name, "rmse") == 0 || strcmp(name, "perplexity") == 0;
        if (name == data->validation_score)
            write_stopping_score(page, data, kind);
        else
            write_column(
                page, data, kind,
                (struct line_charts){.heading = arena_printf(&page->arena, "Test %s", title),
                                     .y_title = arena_printf(&page->arena, "test %s", title),
                                     .y_flags = is_error ? AXIS_MAY_BE_LOG : 0,
                                     .target = name == data->set->target_score ? data->set->target : NAN,
                                     .worse = is_error});
    }
    if (data->scores.truncated)
        page_note(page, "Only the first %zu further scores have charts; metrics.csv has them all.",
                  data->scores.count);
}

/* A single run has all its losses on one chart, and a comparison has a chart for each loss. */
static void write_standard_charts(struct page *page, const struct plot_data *data) {
    if (is_single_run(data)) {
        const struct curve *columns = data->curves->columns;
        const bool diverged = data->set->runs[0].summary.diverged;
        const struct line_series series[] = {{"test", columns[CURVE_TEST_LOSS], diverged},
                                             {"training", columns[CURVE_TRAIN_LOSS], diverged},
                                             {"validation", columns[CURVE_VALIDATION_LOSS], diverged}};
        write_lines(
            page, data, CURVE_TEST_LOSS,
            (struct line_charts){"Loss", "loss", data->time_title, AXIS_MAY_BE_LOG, NAN, series, .count = 3});
    } else {
        write_standard_column(page, data, CURVE_TEST_LOSS, "Test loss", "test loss");
    }
    write_scores(page, data);
    if (!is_single_run(data))
        write_standard_column(page, data, CURVE_TRAIN_LOSS, "Training loss", "training loss");
    write_standard_column(page, data, CURVE_NORM, "Norm of the weights", "Euclidean norm");
}

static void write_server_losses(struct page *page, const struct plot_data *data) {
    for (size_t i = 0; i < data->servers.count; i++)
        write_column(page, data, CURVE_KINDS + data->metrics.count + i,
                     (struct line_charts){
                         .heading = arena_printf(&page->arena, "Loss of server %s", data->servers.names[i]),
                         .y_title = "loss",
                         .y_flags = AXIS_MAY_BE_LOG,
                         .target = NAN});
    if (data->servers.truncated)
        page_note(page, "Only the first %zu servers have charts of their loss.", data->servers.count);
}

/* With roles, the metrics are what the run is for. Without, they are a policy's, and matter less than the
 * loss. */
static bool metrics_come_first(const struct run_set *set) {
    for (const struct report_run *run = set->runs; run < set->runs + set->count; run++)
        if (run->summary.role_count > 0)
            return true;
    return set->target_metric != NULL;
}

void sections_write(struct page *page, const struct run_set *set) {
    struct plot_data data = choose_series(&page->arena, set);
    read_curves(page, &data);
    const bool metrics_first = metrics_come_first(set);
    if (metrics_first)
        write_metrics(page, &data);
    write_standard_charts(page, &data);
    if (!metrics_first)
        write_metrics(page, &data);
    if (set->count == 1) {
        run_details_write(page, set->runs, data.curves->columns + CURVE_KINDS + data.metrics.count);
    } else if (set->count > 1) {
        write_server_losses(page, &data);
        comparison_details_write(page, set);
    }
}
