/* Writes a sweep's result files and its page. */
#include "core/sweep/results.h"

#include "core/model/score_list.h"
#include "core/report/sections.h"
#include "core/report/text.h"
#include "core/store/folder.h"
#include "core/sweep/folder.h"

#include <math.h>

static void write_overview(struct page *page, const struct ranking *ranking, bool links) {
    struct arena *arena = &page->arena;
    const struct sweep_plan *plan = ranking->plan;
    fprintf(page->stream, "<p>A sweep of %s with %s each</p>",
            text_amount(arena, (double)plan->count, "combination"),
            text_amount(arena, (double)plan->seed_count, "seed"));
    fputs("<h2>Ranking</h2>", page->stream);
    const struct table table = ranking_table(arena, ranking, LISTED_RUNS, links);
    table_write_html(page->stream, &table);
    page_note(
        page, "%s %sFinal metrics leave out seeds that diverged. results.csv has every combination%s.",
        ranking_method(arena, ranking),
        plan->target_kind == TARGET_NONE
            ? ""
            : arena_printf(arena, "The %s and steps to the target are those of the seeds that reached it. ",
                           ranking->clock),
        table.rows == LISTED_RUNS ? arena_printf(arena, ", and this table the first %d", LISTED_RUNS) : "");
    bars_write(page, ranking);
}

/* Chooses one run more than the charts have room for, so that they say when some are left out. */
static bool choose_runs(struct arena *arena, const struct ranking *ranking, struct run_set *set,
                        struct error *error) {
    const struct sweep_plan *plan = ranking->plan;
    struct report_run *runs = arena_alloc(arena, SERIES_STYLES + 1, sizeof *runs);
    const struct target *target = &plan->target;
    const bool on_workers = plan->target_kind == TARGET_METRIC && !ranking->target_is_score;
    *set = (struct run_set){
        .runs = runs,
        .budget = UINT64_MAX,
        .target = plan->target_kind == TARGET_NONE ? NAN : target->level,
        .target_metric = on_workers ? target->name : NULL,
        .target_score = ranking->target_is_score && score_is_extra(target->name) ? target->name : NULL,
        .target_kind = target->rising                          ? CURVE_ACCURACY
                       : ranking->final_loss == STAT_TEST_LOSS ? CURVE_TEST_LOSS
                                                               : CURVE_TRAIN_LOSS};
    for (size_t i = 0; i < plan->count && set->count <= SERIES_STYLES; i++) {
        const struct aggregate *aggregate = &ranking->aggregates[i];
        if (!aggregate->is_best || !aggregate->has_median)
            continue;
        struct report_run *run = &runs[set->count++];
        run->label = aggregate->combination->label;
        run->folder = ranking_median_folder(arena, ranking, aggregate);
        if (!run_summary_read(arena, run->folder, &run->summary, error))
            return false;
    }
    return true;
}

bool sweep_report_write(const struct ranking *ranking, const char *path, struct error *error) {
    struct page page = {.error = error};
    struct run_set set;
    const char *destination = path ? path : arena_printf(&page.arena, "%s/" REPORT_FILE, ranking->folder);
    if (choose_runs(&page.arena, ranking, &set, error) &&
        page_open(&page, destination, ranking->plan->name)) {
        write_overview(&page, ranking, !path);
        if (ranking->plan->seed_count > 1)
            page_note(&page, "From here on, each combination is shown by the run of its median seed.");
        sections_write(&page, &set);
        fputs("<h2>Config</h2>", page.stream);
        page_element(&page, "pre", config_as_text(&page.arena, ranking->plan->config), CONFIG_BYTES);
    }
    return page_close(&page);
}

static bool write_csv(const char *folder, const char *name, struct table table, struct error *error) {
    struct output_file file;
    if (!output_open(&file, arena_printf(table.arena, "%s/%s", folder, name), true, error))
        return false;
    table_write_csv(file.stream, &table);
    return output_close(&file, error);
}

static bool print_ranking(struct arena *arena, const struct ranking *ranking, struct error *error) {
    const struct table table = ranking_table(arena, ranking, SIZE_MAX, false);
    terminal_text(
        stdout, arena_printf(arena, "%s. %s", ranking_title(arena, ranking), ranking_method(arena, ranking)));
    fputs("\n\n", stdout);
    table_write_text(stdout, &table);
    return stdout_flush(error);
}

bool sweep_results_write(const struct ranking *ranking, struct error *error) {
    struct arena arena = {0};
    /* The files come first: printing ends the program if the reader of a pipe has gone. */
    const bool written =
        write_csv(ranking->folder, SWEEP_RESULTS, combinations_table(&arena, ranking), error) &&
        write_csv(ranking->folder, SWEEP_RUNS, runs_table(&arena, ranking), error) &&
        bars_write_svg(ranking, arena_printf(&arena, "%s/" SWEEP_PLOT, ranking->folder), error) &&
        sweep_report_write(ranking, NULL, error);
    const bool printed = print_ranking(&arena, ranking, error);
    arena_free(&arena);
    return written && printed;
}
