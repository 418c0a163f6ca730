/* Choosing what the charts of a page show, within its budget of bytes. */
#include "core/report/sections.h"

#include "core/report/axis.h"
#include "core/report/lines.h"
#include "core/report/staleness.h"
#include "core/report/text.h"
#include "core/report/timeline.h"

#include <math.h>

enum {
    CHART_POINTS = 1400, /* for all the curves of a chart together */
    CURVE_POINTS = 600
};

static const struct {
    curve_kind kind;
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

static void write_losses(page *out, const run_curves *curves, bool diverged, const char *time_title) {
    const line_series series[] = {{"test", curves->of[CURVE_TEST_LOSS], diverged},
                                  {"training", curves->of[CURVE_TRAIN_LOSS], diverged},
                                  {"validation", curves->of[CURVE_VALIDATION_LOSS], diverged}};
    lines_write(out, &(line_charts){"Loss", "loss", time_title, AXIS_MAY_BE_LOG, NAN, series, 3, 0});
}

static void write_topics(page *out, const run_set *set, const run_curves *curves, size_t count) {
    size_t virtual_runs = 0;
    for (size_t i = 0; i < count; i++)
        virtual_runs += set->runs[i].summary.virtual_time;
    const char *time_title = arena_format(&out->memory, "%s (s)", clock_name(virtual_runs, count));
    const bool joint_losses = count == 1 && isnan(set->target);
    if (joint_losses)
        write_losses(out, curves, set->runs[0].summary.diverged, time_title);
    for (size_t topic = 0; topic < sizeof topics / sizeof *topics; topic++) {
        const curve_kind kind = topics[topic].kind;
        if (joint_losses && (kind == CURVE_TEST_LOSS || kind == CURVE_TRAIN_LOSS))
            continue;
        line_series series[SERIES_STYLES];
        for (size_t i = 0; i < count; i++) {
            const shown_run *run = &set->runs[i];
            const bool marked = run->summary.virtual_time && virtual_runs < count;
            series[i] =
                (line_series){marked ? arena_format(&out->memory, "%s (virtual)", run->label) : run->label,
                              curves[i].of[kind], run->summary.diverged};
        }
        if (joint_losses)
            series[0].label = NULL;
        lines_write(out, &(line_charts){topics[topic].heading, topics[topic].title, time_title,
                                        topics[topic].flags, kind == set->target_kind ? set->target : NAN,
                                        series, count, topics[topic].worse});
    }
}

bool curves_section(page *out, const run_set *set, failure *error) {
    const size_t count = set->count < SERIES_STYLES ? set->count : SERIES_STYLES;
    run_curves curves[SERIES_STYLES];
    size_t points = 0;
    for (size_t i = 0; i < count; i++) {
        const size_t limit = CHART_POINTS / count < CURVE_POINTS ? CHART_POINTS / count : CURVE_POINTS;
        if (!curves_read(&out->memory, set->runs[i].folder, limit, set->budget, &curves[i], error))
            return false;
        for (size_t kind = 0; kind < CURVE_KINDS; kind++)
            points += curves[i].of[kind].count;
        if (curves[i].share_read < 1)
            page_note(
                out,
                "The curves of %.100s come from an even %s of its long metrics.csv, and may miss a spike. "
                "`sspfw report` reads all of it.",
                set->runs[i].label, text_percent(&out->memory, curves[i].share_read));
    }
    if (points == 0)
        page_note(out, "There are no curves, as no evaluation with a finite value was recorded.");
    else if (count < set->count)
        page_note(out, "The curves show the first %zu only.", count);
    write_topics(out, set, curves, count);
    return true;
}

static bool write_lone_run(page *out, const shown_run *run, failure *error) {
    fputs("<h2>Staleness and workers</h2>", out->stream);
    histogram_write(out, &run->summary, 180);
    workers_write(out, &run->summary, 32);
    fputs("<h2>Timeline</h2>", out->stream);
    timeline_legend(out);
    return timeline_write(out, run->folder, &run->summary, TIMELINE_WORKERS, 36, error);
}

static bool write_one_of_many(page *out, const shown_run *run, failure *error) {
    markup_element(out->stream, "h3", run->label, LABEL_BYTES);
    fputs("<div class=pair><div>", out->stream);
    if (!timeline_write(out, run->folder, &run->summary, 8, 24, error))
        return false;
    fputs("</div><div>", out->stream);
    histogram_write(out, &run->summary, 146);
    fputs("</div></div><details><summary>Table of workers</summary>", out->stream);
    workers_write(out, &run->summary, 16);
    fputs("</details>\n", out->stream);
    return true;
}

bool workers_section(page *out, const run_set *set, failure *error) {
    if (set->count <= 1)
        return set->count == 0 || write_lone_run(out, set->runs, error);
    fputs("<h2>Timelines and staleness</h2>", out->stream);
    timeline_legend(out);
    if (set->count > DETAILED_RUNS)
        page_note(out, "The first %d only. Each run's folder has a report of its own.", DETAILED_RUNS);
    for (size_t i = 0; i < set->count && i < DETAILED_RUNS; i++)
        if (!write_one_of_many(out, &set->runs[i], error))
            return false;
    return true;
}
