/* Choosing what the charts of a page show, within its budget of bytes. */
#include "core/report/sections.h"

#include "core/report/axis.h"
#include "core/report/details.h"
#include "core/report/lines.h"
#include "core/report/subjects.h"
#include "core/report/text.h"

#include <math.h>

enum {
    CHART_POINTS = 1400, /* for all the curves of a chart together */
    CURVE_POINTS = 600,
    FEW_RUNS = 6,
    FEW_FURTHER = 3 /* charts; more of them share the points of so many */
};

_Static_assert(SHOWN_METRICS + SHOWN_SERVERS <= MOST_FURTHER_CURVES, "each has a curve");

static const struct {
    enum curve_kind kind;
    const char *heading, *title;
    unsigned flags;
    int worse;
} topics[] = {
    {CURVE_TEST_LOSS, "Test loss", "test loss", AXIS_MAY_BE_LOG, 1},
    {CURVE_ACCURACY, "Test accuracy", "test accuracy", AXIS_PERCENT, -1},
    {CURVE_TRAIN_LOSS, "Training loss", "training loss", AXIS_MAY_BE_LOG, 1},
    {CURVE_NORM, "Norm of the weights", "Euclidean norm", AXIS_MAY_BE_LOG, 0},
};

const char *clock_name(size_t virtual_runs, size_t runs) {
    return virtual_runs == 0 ? "time" : virtual_runs == runs ? "virtual time" : "real or virtual time";
}

/* The runs that the curves show, and what has been read of them. */
struct plotted {
    const struct run_set *set;
    size_t count, virtual_runs;
    const char *time_title;
    struct name_list metrics, servers; /* their curves follow the usual ones, in this order */
    struct run_curves curves[SERIES_STYLES];
};

static struct plotted choose(struct arena *arena, const struct run_set *set) {
    struct plotted all = {.set = set, .count = set->count < SERIES_STYLES ? set->count : SERIES_STYLES};
    for (size_t i = 0; i < all.count; i++)
        all.virtual_runs += set->runs[i].summary.virtual_time;
    all.time_title = arena_printf(arena, "%s (s)", clock_name(all.virtual_runs, all.count));
    all.metrics = subjects_metrics(set, all.count == 1 ? SHOWN_METRICS : all.count <= FEW_RUNS ? 8 : 4);
    all.servers = subjects_servers(set, all.count == 1 ? SHOWN_SERVERS : all.count <= FEW_RUNS ? 4 : 2);
    return all;
}

static bool is_flat_zero(const struct curve *values) {
    for (size_t i = 0; i < values->count; i++)
        if (values->points[i].value != 0)
            return false;
    return true;
}

/* With no dataset, `train_loss` and `weight_norm` are only the first server's. And a worker that has no loss
 * to tell may push 0. */
static void drop_misleading(struct plotted *all, size_t index) {
    const struct run_set *set = all->set;
    const struct run_summary *run = &set->runs[index].summary;
    struct curve *of = all->curves[index].of, *losses = of + CURVE_KINDS + all->metrics.count;
    const bool aimed_at = isfinite(set->target) && !set->target_metric;
    if (run->no_dataset && !aimed_at && (run->named || is_flat_zero(&of[CURVE_TRAIN_LOSS])))
        of[CURVE_TRAIN_LOSS].count = 0;
    if (run->no_dataset && run->server_count > 1)
        of[CURVE_NORM].count = 0;
    for (size_t i = 0; i < all->servers.count; i++)
        if (is_flat_zero(&losses[i]))
            losses[i].count = 0;
}

static bool read_curves(struct page *out, struct plotted *all, struct error *error) {
    const struct run_set *set = all->set;
    struct further_columns further = {0};
    for (size_t i = 0; i < all->metrics.count; i++)
        further.names[further.count++] = all->metrics.names[i];
    for (size_t i = 0; i < all->servers.count; i++)
        further.names[further.count++] = arena_printf(&out->arena, "%s.loss", all->servers.names[i]);
    const size_t room =
        further.count > FEW_FURTHER ? (size_t)CHART_POINTS * FEW_FURTHER / further.count : CHART_POINTS;
    size_t points = 0;
    for (size_t i = 0; i < all->count; i++) {
        struct run_curves *curves = &all->curves[i];
        const size_t limit = room / all->count < CURVE_POINTS ? room / all->count : CURVE_POINTS;
        if (!curves_read(&out->arena, set->runs[i].folder, &further, limit, set->budget, curves, error))
            return false;
        for (size_t kind = 0; kind < CURVE_KINDS + further.count; kind++)
            points += curves->of[kind].count;
        drop_misleading(all, i);
        if (curves->share_read < 1)
            page_note(
                out,
                "The curves of %.100s come from an even %s of its long metrics.csv, and may miss a spike. "
                "`sspfw report` reads all of it.",
                set->runs[i].label, text_percent(&out->arena, curves->share_read));
    }
    if (points == 0)
        page_note(out, "There are no curves, as no evaluation with a finite value was recorded.");
    else if (all->count < set->count)
        page_note(out, "The curves show the first %zu only.", all->count);
    return true;
}

static bool is_alone(const struct plotted *all) {
    return all->count == 1 && isnan(all->set->target);
}

/* Draws one curve of every run. `charts` has all but the series. */
static void write_kind(struct page *out, const struct plotted *all, size_t kind, struct line_charts charts) {
    struct line_series series[SERIES_STYLES];
    for (size_t i = 0; i < all->count; i++) {
        const struct shown_run *run = &all->set->runs[i];
        const bool marked = run->summary.virtual_time && all->virtual_runs < all->count;
        const char *label = marked ? arena_printf(&out->arena, "%s (virtual)", run->label) : run->label;
        series[i] = (struct line_series){is_alone(all) ? NULL : label, all->curves[i].of[kind],
                                         run->summary.diverged};
    }
    charts.time_title = all->time_title;
    charts.series = series;
    charts.count = all->count;
    lines_write(out, &charts);
}

static void write_metrics(struct page *out, const struct plotted *all) {
    for (size_t i = 0; i < all->metrics.count; i++)
        write_kind(
            out, all, CURVE_KINDS + i,
            (struct line_charts){.heading = all->metrics.names[i],
                                 .y_title = all->metrics.names[i],
                                 .target = i == 0 && all->set->target_metric ? all->set->target : NAN});
    if (all->metrics.more)
        page_note(out, "Only the first %zu of the workers' metrics have charts; metrics.csv has them all.",
                  all->metrics.count);
}

static void write_joint_losses(struct page *out, const struct plotted *all) {
    const bool diverged = all->set->runs[0].summary.diverged;
    const struct line_series series[] = {{"test", all->curves->of[CURVE_TEST_LOSS], diverged},
                                         {"training", all->curves->of[CURVE_TRAIN_LOSS], diverged},
                                         {"validation", all->curves->of[CURVE_VALIDATION_LOSS], diverged}};
    lines_write(out, &(struct line_charts){"Loss", "loss", all->time_title, AXIS_MAY_BE_LOG, NAN, series, 3,
                                           0, false});
}

static void write_topics(struct page *out, const struct plotted *all) {
    const struct run_set *set = all->set;
    if (is_alone(all))
        write_joint_losses(out, all);
    for (size_t topic = 0; topic < sizeof topics / sizeof *topics; topic++) {
        const enum curve_kind kind = topics[topic].kind;
        if (!is_alone(all) || (kind != CURVE_TEST_LOSS && kind != CURVE_TRAIN_LOSS))
            write_kind(out, all, kind,
                       (struct line_charts){
                           .heading = topics[topic].heading,
                           .y_title = topics[topic].title,
                           .y_flags = topics[topic].flags,
                           .target = kind == set->target_kind && !set->target_metric ? set->target : NAN,
                           .worse = topics[topic].worse});
    }
}

static void write_server_losses(struct page *out, const struct plotted *all) {
    for (size_t i = 0; i < all->servers.count; i++)
        write_kind(out, all, CURVE_KINDS + all->metrics.count + i,
                   (struct line_charts){
                       .heading = arena_printf(&out->arena, "Loss of server %s", all->servers.names[i]),
                       .y_title = "loss",
                       .y_flags = AXIS_MAY_BE_LOG,
                       .target = NAN});
    if (all->servers.more)
        page_note(out, "Only the first %zu servers have charts of their loss.", all->servers.count);
}

bool sections_write(struct page *out, const struct run_set *set, struct error *error) {
    struct plotted all = choose(&out->arena, set);
    if (!read_curves(out, &all, error))
        return false;
    write_metrics(out, &all);
    write_topics(out, &all);
    if (set->count <= 1)
        return set->count == 0 ||
               details_of_one(out, set->runs, all.curves->of + CURVE_KINDS + all.metrics.count, error);
    write_server_losses(out, &all);
    return details_of_many(out, set, error);
}
