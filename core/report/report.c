/* The page of one run, and the page that compares several. */
#include "core/report/report.h"

#include "core/report/configs.h"
#include "core/report/subjects.h"
#include "core/report/table.h"
#include "core/report/text.h"

#include <math.h>
#include <string.h>

enum {
    QUICK_BYTES = 12 << 20,
    LEADING_METRICS = 4 /* whose last values stand at the top */
};

static const char *last_title(struct arena *arena, const char *metric) {
    return arena_printf(arena, "last %s", metric);
}

static const char *last_value(struct arena *arena, const struct run_summary *run, const char *name) {
    const struct metric_summary *metric = run_metric(run, name);
    return metric ? text_number(arena, metric->last) : NULL;
}

/* With no dataset, that of the whole run is only its first server's. */
static const char *training_loss(struct arena *arena, const struct run_summary *run) {
    return run->named && run->no_dataset ? NULL : text_number(arena, run->train_loss);
}

static void write_headline(struct page *out, const struct run_summary *run, const struct name_list *metrics) {
    struct arena *arena = &out->arena;
    markup_element(out->stream, "p",
                   arena_printf(arena, "%.40s · policy %.200s · %s · executor %.40s · seed %s", run->status,
                                run->policy, text_amount(arena, run->workers, "worker"), run->executor,
                                run->seed),
                   MESSAGE_BYTES);
    if (run->virtual_time)
        page_note(out, "This run was simulated: its gradients are real, and all its times are virtual.");
    if (run->message) {
        fputs("<p class=alert>", out->stream);
        markup_text(out->stream, run->message, MESSAGE_BYTES);
        fputs("</p>", out->stream);
    }
    fputs("<dl>", out->stream);
    for (size_t i = 0; i < metrics->count; i++)
        page_figure(out, last_title(arena, metrics->names[i]), last_value(arena, run, metrics->names[i]));
    page_figure(out, "test accuracy", text_percent(arena, run->accuracy));
    page_figure(out, "test AUC", text_number(arena, run->auc));
    page_figure(out, "test R²", text_number(arena, run->r2));
    page_figure(out, "test loss", text_number(arena, run->test_loss));
    if (isnan(run->test_loss))
        page_figure(out, "training loss", training_loss(arena, run));
    page_figure(out, run->virtual_time ? "virtual time (s)" : "time (s)", text_number(arena, run->seconds));
    page_figure(out, "steps", text_count(arena, run->steps));
    if (run->no_dataset)
        page_figure(out, run->virtual_time ? "steps / virtual s" : "steps / s",
                    text_number(arena, run->steps / run->seconds));
    else
        page_figure(out, run->virtual_time ? "samples / virtual s" : "samples / s",
                    text_number(arena, run->samples_per_second));
    page_figure(out, "mean staleness", text_number(arena, run->staleness));
    page_figure(out, "time spent waiting", text_percent(arena, run->waiting_share));
    page_figure(out, "steps rejected", text_percent(arena, run->rejected_share));
    fputs("</dl>\n", out->stream);
}

static void write_comparison(struct page *out, const struct run_set *set, size_t asked,
                             const struct name_list *metrics) {
    struct arena *arena = &out->arena;
    struct table grid = {.arena = arena};
    for (size_t i = 0; i < set->count; i++) {
        const struct run_summary *run = &set->runs[i].summary;
        const char *seconds = text_number(arena, run->seconds);
        table_text(&grid, "run", set->runs[i].label);
        table_text(&grid, "status", run->status);
        table_text(&grid, "policy", run->policy);
        table_number(&grid, "workers", text_count(arena, run->workers));
        table_number(&grid, "time (s)", run->virtual_time ? NULL : seconds);
        table_number(&grid, "virtual time (s)", run->virtual_time ? seconds : NULL);
        table_number(&grid, "steps", text_count(arena, run->steps));
        for (size_t k = 0; k < metrics->count; k++)
            table_number(&grid, last_title(arena, metrics->names[k]),
                         last_value(arena, run, metrics->names[k]));
        table_number(&grid, "training loss", training_loss(arena, run));
        table_number(&grid, "test loss", text_number(arena, run->test_loss));
        table_number(&grid, "test accuracy", text_percent(arena, run->accuracy));
        table_number(&grid, "weight norm", text_number(arena, run->weight_norm));
        table_number(&grid, "mean staleness", text_number(arena, run->staleness));
        table_number(&grid, "waiting", text_percent(arena, run->waiting_share));
        table_number(&grid, "rejected", text_percent(arena, run->rejected_share));
        table_end_row(&grid);
    }
    table_write_html(out->stream, &grid);
    if (asked > set->count)
        page_note(out, "Only the first %zu of the %zu runs are listed.", set->count, asked);
}

/* The last `parts` parts of a path. */
static const char *path_tail(const char *path, size_t parts) {
    const char *start = path + strlen(path);
    while (start > path && (start[-1] != '/' || --parts > 0))
        start--;
    return start;
}

/* Labels each run with as little of its path as tells it from the others. */
static void label_runs(struct arena *arena, struct shown_run *runs, size_t count) {
    char *paths[LISTED_RUNS];
    for (size_t i = 0; i < count; i++) {
        paths[i] = path_absolute(arena, NULL, runs[i].folder);
        for (size_t end = strlen(paths[i]); end > 1 && paths[i][end - 1] == '/'; end--)
            paths[i][end - 1] = '\0';
    }
    for (size_t i = 0; i < count; i++) {
        size_t parts = 1;
        for (size_t other = 0; other < count; other++)
            while (strcmp(paths[i], paths[other]) != 0 &&
                   strcmp(path_tail(paths[i], parts), path_tail(paths[other], parts)) == 0)
                parts++;
        if (!runs[i].label)
            runs[i].label = path_tail(paths[i], parts);
    }
}

static bool write_page(struct page *out, const struct run_set *set, size_t asked, const char *path,
                       struct error *error) {
    const char *title =
        asked == 1 ? set->runs[0].summary.name : arena_printf(&out->arena, "Comparison of %zu runs", asked);
    if (!page_open(out, path, title, error))
        return false;
    const struct name_list metrics = subjects_metrics(set, LEADING_METRICS);
    if (asked == 1)
        write_headline(out, &set->runs[0].summary, &metrics);
    else
        write_comparison(out, set, asked, &metrics);
    if (!sections_write(out, set, error))
        return false;
    configs_section(out, set);
    return true;
}

static bool write_report(const char *const *folders, const char *const *labels, size_t count, uint64_t budget,
                         const char *path, struct error *error) {
    if (count == 0)
        return refuse(error, "there is no finished run to report on");
    struct page out = {0};
    const size_t listed = count < LISTED_RUNS ? count : LISTED_RUNS;
    struct shown_run *runs = arena_alloc(&out.arena, listed, sizeof *runs);
    bool readable = true;
    for (size_t i = 0; i < listed && readable; i++) {
        runs[i] = (struct shown_run){.folder = folders[i], .label = labels ? labels[i] : NULL};
        readable = run_summary_read(&out.arena, folders[i], &runs[i].summary, error);
    }
    if (readable) {
        label_runs(&out.arena, runs, listed);
        write_page(&out, &(struct run_set){.runs = runs, .count = listed, .budget = budget, .target = NAN},
                   count, path, error);
    }
    return page_close(&out, error);
}

bool report_write(const char *const *folders, size_t count, const char *path, struct error *error) {
    /* The run's own failure may be in `error` already, and that is no reason to drop its report. */
    struct error problem = {0};
    write_report(folders, NULL, count, QUICK_BYTES, path, &problem);
    return error_propagate(error, &problem);
}

bool report_write_in_full(const char *const *folders, const char *const *labels, size_t count,
                          const char *path, struct error *error) {
    return write_report(folders, labels, count, UINT64_MAX, path, error);
}
