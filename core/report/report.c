/* Writes the page of one run, and the page that compares several. */
#include "core/report/report.h"

#include "core/base/log.h"
#include "core/report/plots.h"
#include "core/report/table.h"
#include "core/report/text.h"

#include <math.h>
#include <string.h>

enum {
    SAMPLE_BYTES = 12 << 20, /* how much of its metrics.csv a run reads as it ends */
    LEADING_METRICS = 4      /* how many metrics have their last value at the top of the page */
};

static const char *last_value(struct arena *arena, const struct run_summary *run, const char *name) {
    const struct metric_summary *metric = run_metric(run, name);
    return metric ? text_number(arena, metric->last) : NULL;
}

static const char *score_value(struct arena *arena, const struct run_summary *run, const char *name) {
    const struct score_summary *score = run_score(run, name);
    return score ? text_number(arena, score->value) : NULL;
}

static const char *score_label(struct arena *arena, const char *name) {
    return arena_printf(arena, "test %.100s", text_score(name));
}

/* With named servers and no dataset, the run's loss is only its first server's, and is left out. */
static const char *training_loss(struct arena *arena, const struct run_summary *run) {
    return run->named_servers && run->no_dataset ? NULL : text_number(arena, run->train_loss);
}

/* How far an unfinished run had come: "version 1,200, after 42.0% of its budget, at 2025-01-31 12:00:00 UTC".
 */
static const char *extent_text(struct arena *arena, const struct run_summary *run) {
    const char *version = run->server_count == 1 ? text_count(arena, run->servers->version) : NULL;
    const char *steps = text_count(arena, run->steps), *share = text_percent(arena, run->share_done);
    if (!steps || !share || !run->taken_at)
        return NULL;
    return arena_printf(arena, "%s %s, after %s of its budget, at %.40s", version ? "version" : "step",
                        version ? version : steps, share, run->taken_at);
}

static const char *unfinished_text(struct arena *arena, const struct run_summary *run, const char *subject) {
    const char *extent = extent_text(arena, run);
    return arena_printf(
        arena, "%.200s is unfinished: it is still going, or was killed. %s", subject,
        extent ? arena_printf(
                     arena, "Its totals are from %s, and its scores from the evaluation before that.", extent)
               : "It has recorded no totals so far.");
}

static void write_headline(struct page *page, const struct run_summary *run, const struct name_list *metrics,
                           const struct name_list *scores) {
    struct arena *arena = &page->arena;
    page_element(page, "p",
                 run->config_only
                     ? run->status
                     : arena_printf(arena, "%.40s · policy %.200s · %s · executor %.40s · seed %s",
                                    run->status, run->policy, text_amount(arena, run->workers, "worker"),
                                    run->executor, run->seed),
                 MESSAGE_BYTES);
    if (run->virtual_time)
        page_note(page, "This run was simulated: its gradients are real, and all its times are virtual.");
    if (run->unfinished)
        page_element(page, "p class=alert", unfinished_text(arena, run, "This run"), MESSAGE_BYTES);
    if (run->message)
        page_element(page, "p class=alert", run->message, MESSAGE_BYTES);
    fputs("<dl>", page->stream);
    for (size_t i = 0; run->role_count > 0 && i < metrics->count; i++)
        page_tile(page, arena_printf(arena, "last %s", metrics->names[i]),
                  last_value(arena, run, metrics->names[i]));
    page_tile(page, "test accuracy", text_percent(arena, run->accuracy));
    for (size_t i = 0; i < scores->count; i++)
        page_tile(page, score_label(arena, scores->names[i]), score_value(arena, run, scores->names[i]));
    page_tile(page, "test loss", text_number(arena, run->test_loss));
    if (isnan(run->test_loss))
        page_tile(page, "training loss", training_loss(arena, run));
    page_tile(page, run->virtual_time ? "virtual time (s)" : "time (s)", text_number(arena, run->seconds));
    page_tile(page, "steps", text_count(arena, run->steps));
    if (run->no_dataset)
        page_tile(page, run->virtual_time ? "steps / virtual s" : "steps / s",
                  text_number(arena, run->steps / run->seconds));
    else
        page_tile(page, run->virtual_time ? "samples / virtual s" : "samples / s",
                  text_number(arena, run->samples_per_second));
    page_tile(page, "mean staleness", text_number(arena, run->staleness));
    page_tile(page, "time spent waiting", text_percent(arena, run->waiting_share));
    page_tile(page, "steps rejected", text_percent(arena, run->rejected_share));
    fputs("</dl>\n", page->stream);
}

static void write_comparison(struct page *page, const struct run_set *set, size_t requested,
                             const struct name_list *metrics, const struct name_list *scores) {
    struct arena *arena = &page->arena;
    struct table table = {.arena = arena};
    for (size_t i = 0; i < set->count; i++) {
        const struct run_summary *run = &set->runs[i].summary;
        const char *seconds = text_number(arena, run->seconds);
        table_text(&table, "run", set->runs[i].label);
        table_text(&table, "status", run->status);
        table_text(&table, "policy", run->policy);
        table_number(&table, "workers", text_count(arena, run->workers));
        table_number(&table, "time (s)", run->virtual_time ? NULL : seconds);
        table_number(&table, "virtual time (s)", run->virtual_time ? seconds : NULL);
        table_number(&table, "steps", text_count(arena, run->steps));
        for (size_t k = 0; k < metrics->count; k++)
            table_number(&table, arena_printf(arena, "last %s", metrics->names[k]),
                         last_value(arena, run, metrics->names[k]));
        table_number(&table, "training loss", training_loss(arena, run));
        table_number(&table, "test loss", text_number(arena, run->test_loss));
        table_number(&table, "test accuracy", text_percent(arena, run->accuracy));
        for (size_t k = 0; k < scores->count; k++)
            table_number(&table, score_label(arena, scores->names[k]),
                         score_value(arena, run, scores->names[k]));
        table_number(&table, "weight norm", text_number(arena, run->weight_norm));
        table_number(&table, "mean staleness", text_number(arena, run->staleness));
        table_number(&table, "waiting", text_percent(arena, run->waiting_share));
        table_number(&table, "rejected", text_percent(arena, run->rejected_share));
        table_end_row(&table);
    }
    table_write_html(page->stream, &table);
    for (const struct report_run *run = set->runs; run < set->runs + set->count; run++)
        if (run->summary.unfinished)
            page_note(page, "%s", unfinished_text(arena, &run->summary, run->label));
    if (requested > set->count)
        page_note(page, "Only the first %zu of the %zu runs are listed.", set->count, requested);
}

/* The last `parts` components of a path. */
static const char *path_tail(const char *path, size_t parts) {
    const char *start = path + strlen(path);
    while (start > path && (start[-1] != '/' || --parts > 0))
        start--;
    return start;
}

/* Labels each run with as little of its path as tells it from the others. */
static void label_runs(struct arena *arena, struct report_run *runs, size_t count) {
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

static bool read_runs(struct arena *arena, struct report_run *runs, size_t count, struct error *error) {
    for (size_t i = 0; i < count; i++)
        if (!run_summary_read_latest(arena, runs[i].folder, &runs[i].summary, error))
            return false;
    label_runs(arena, runs, count);
    return true;
}

/* `requested` counts the runs that the set has no room for too. */
static bool write_page(struct page *page, const struct run_set *set, size_t requested, const char *path) {
    const struct run_summary *first = &set->runs->summary;
    const char *title = requested > 1       ? arena_printf(&page->arena, "Comparison of %zu runs", requested)
                        : first->unfinished ? arena_printf(&page->arena, "%s (unfinished)", first->name)
                                            : first->name;
    if (page_open(page, path, title)) {
        const struct name_list metrics = metrics_to_plot(set, LEADING_METRICS);
        const struct name_list scores = scores_to_show(set, SHOWN_SCORES);
        if (requested == 1)
            write_headline(page, first, &metrics, &scores);
        else
            write_comparison(page, set, requested, &metrics, &scores);
        sections_write(page, set);
        config_section_write(page, set);
    }
    return page_close(page);
}

bool report_write(const char *folder, const char *path, struct error *error) {
    /* The run's own failure may be in `error` already, and that is no reason to drop its report. */
    struct error report_error = {0};
    struct arena arena = {0};
    struct report_run run = {.folder = folder};
    if (read_runs(&arena, &run, 1, &report_error))
        write_page(
            &(struct page){.error = &report_error, .holds_lock = true, .is_interim = run.summary.unfinished},
            &(struct run_set){&run, 1, SAMPLE_BYTES, .target = NAN}, 1, path);
    arena_free(&arena);
    return error_propagate(error, &report_error);
}

bool report_write_in_full(struct report_run *runs, size_t count, const char *path, struct error *error) {
    if (count == 0)
        return refuse(error, "there is no finished run to report on");
    struct arena arena = {0};
    const struct run_set set = {runs, count < LISTED_RUNS ? count : LISTED_RUNS, UINT64_MAX, .target = NAN};
    bool written = read_runs(&arena, runs, set.count, error) &&
                   write_page(&(struct page){.error = error}, &set, count, path);
    /* If the run has ended meanwhile, this page may have replaced its final one. */
    if (written && count == 1 && runs->summary.unfinished && run_has_ended(&arena, runs->folder))
        written =
            read_runs(&arena, runs, 1, error) && write_page(&(struct page){.error = error}, &set, 1, path);
    for (size_t i = 0; written && i < set.count; i++)
        if (runs[i].summary.unfinished)
            log_note("%s", unfinished_text(&arena, &runs[i].summary, runs[i].folder));
    arena_free(&arena);
    return written;
}
