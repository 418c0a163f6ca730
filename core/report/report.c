/* The page of one run, and the page that compares several. */
#include "core/report/report.h"

#include "core/report/configs.h"
#include "core/report/table.h"
#include "core/report/text.h"

#include <math.h>
#include <string.h>

enum {
    QUICK_BYTES = 12 << 20
};

static void write_figure(page *out, const char *title, const char *value) {
    if (value)
        fprintf(out->stream, "<div><dt>%s</dt><dd>%s</dd></div>", title, value);
}

static void write_headline(page *out, const run_summary *run) {
    arena *memory = &out->memory;
    markup_element(out->stream, "p",
                   arena_format(memory, "%.40s · policy %.200s · %s · executor %.40s · seed %s", run->status,
                                run->policy, text_amount(memory, run->workers, "worker"), run->executor,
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
    write_figure(out, "test accuracy", text_percent(memory, run->accuracy));
    write_figure(out, "test AUC", text_number(memory, run->auc));
    write_figure(out, "test R²", text_number(memory, run->r2));
    write_figure(out, "test loss", text_number(memory, run->test_loss));
    if (isnan(run->test_loss))
        write_figure(out, "training loss", text_number(memory, run->train_loss));
    write_figure(out, run->virtual_time ? "virtual time (s)" : "time (s)", text_number(memory, run->seconds));
    write_figure(out, "steps", text_count(memory, run->steps));
    write_figure(out, run->virtual_time ? "samples / virtual s" : "samples / s",
                 text_number(memory, run->samples_per_second));
    write_figure(out, "mean staleness", text_number(memory, run->staleness));
    write_figure(out, "time spent waiting", text_percent(memory, run->waiting_share));
    write_figure(out, "steps rejected", text_percent(memory, run->rejected_share));
    fputs("</dl>\n", out->stream);
}

static void write_comparison(page *out, const run_set *set, size_t asked) {
    arena *memory = &out->memory;
    table grid = {.memory = memory};
    for (size_t i = 0; i < set->count; i++) {
        const run_summary *run = &set->runs[i].summary;
        const char *seconds = text_number(memory, run->seconds);
        table_text(&grid, "run", set->runs[i].label);
        table_text(&grid, "status", run->status);
        table_text(&grid, "policy", run->policy);
        table_number(&grid, "workers", text_count(memory, run->workers));
        table_number(&grid, "time (s)", run->virtual_time ? NULL : seconds);
        table_number(&grid, "virtual time (s)", run->virtual_time ? seconds : NULL);
        table_number(&grid, "steps", text_count(memory, run->steps));
        table_number(&grid, "training loss", text_number(memory, run->train_loss));
        table_number(&grid, "test loss", text_number(memory, run->test_loss));
        table_number(&grid, "test accuracy", text_percent(memory, run->accuracy));
        table_number(&grid, "weight norm", text_number(memory, run->weight_norm));
        table_number(&grid, "mean staleness", text_number(memory, run->staleness));
        table_number(&grid, "waiting", text_percent(memory, run->waiting_share));
        table_number(&grid, "rejected", text_percent(memory, run->rejected_share));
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
static void label_runs(arena *memory, shown_run *runs, size_t count) {
    char *paths[LISTED_RUNS];
    for (size_t i = 0; i < count; i++) {
        paths[i] = path_absolute(memory, NULL, runs[i].folder);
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

static bool write_page(page *out, const run_set *set, size_t asked, const char *path, failure *error) {
    const char *title =
        asked == 1 ? set->runs[0].summary.name : arena_format(&out->memory, "Comparison of %zu runs", asked);
    if (!page_open(out, path, title, error))
        return false;
    if (asked == 1)
        write_headline(out, &set->runs[0].summary);
    else
        write_comparison(out, set, asked);
    if (!curves_section(out, set, error) || !workers_section(out, set, error))
        return false;
    configs_section(out, set);
    return true;
}

static bool write_report(const char *const *folders, const char *const *labels, size_t count, uint64_t budget,
                         const char *path, failure *error) {
    if (count == 0)
        return refuse(error, "there is no finished run to report on");
    page out = {0};
    const size_t listed = count < LISTED_RUNS ? count : LISTED_RUNS;
    shown_run *runs = arena_take(&out.memory, listed, sizeof *runs);
    bool readable = true;
    for (size_t i = 0; i < listed && readable; i++) {
        runs[i] = (shown_run){.folder = folders[i], .label = labels ? labels[i] : NULL};
        readable = run_summary_read(&out.memory, folders[i], &runs[i].summary, error);
    }
    if (readable) {
        label_runs(&out.memory, runs, listed);
        write_page(&out, &(run_set){.runs = runs, .count = listed, .budget = budget, .target = NAN}, count,
                   path, error);
    }
    return page_close(&out, error);
}

bool report_write(const char *const *folders, size_t count, const char *path, failure *error) {
    /* The run's own failure may be in `error` already, and that is no reason to drop its report. */
    failure problem = {0};
    write_report(folders, NULL, count, QUICK_BYTES, path, &problem);
    return failure_pass(error, &problem);
}

bool report_write_in_full(const char *const *folders, const char *const *labels, size_t count,
                          const char *path, failure *error) {
    return write_report(folders, labels, count, UINT64_MAX, path, error);
}
