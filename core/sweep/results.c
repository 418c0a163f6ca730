/* Writes a sweep's result files and its page. */
#include "core/sweep/results.h"

#include "core/model/score_list.h"
#include "core/report/plots.h"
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
    const struct table differences = differences_table(arena, ranking, LISTED_RUNS);
    if (differences.rows > 0) {
        fputs("<h2>Differences from the baseline</h2>", page->stream);
        table_write_html(page->stream, &differences);
        page_note(page, "%s results.csv has them for every figure.", differences_method(ranking));
    }
    bars_write(page, ranking);
    const struct table further = further_table(arena, ranking, SERIES_STYLES);
    fputs("<h2>Further figures</h2>", page->stream);
    table_write_html(page->stream, &further);
    page_note(page, "Up to %d combinations and %d figures; results.csv has them all.", SERIES_STYLES,
              FURTHER_FIGURES);
}

/* A median run that diverged is drawn alone, and any other seed that diverged is left out. */
static void list_other_seeds(struct arena *arena, const struct ranking *ranking,
                             const struct aggregate *aggregate, struct report_run *run) {
    const size_t seeds = ranking->plan->seed_count, first = (size_t)(aggregate->outcomes - ranking->outcomes);
    run->other_seeds = arena_alloc(arena, seeds, sizeof *run->other_seeds);
    for (size_t other = first; !run->summary.diverged && other < first + seeds; other++)
        if (other != aggregate->median_run && ranking->outcomes[other].kind == OUTCOME_OK)
            run->other_seeds[run->other_seed_count++] =
                arena_printf(arena, "%s/%s", ranking->folder, plan_run_folder(arena, ranking->plan, other));
}

/* Chooses one run more than the charts have room for, so that they say when some are left out. */
static bool choose_runs(struct arena *arena, const struct ranking *ranking, struct run_set *set,
                        struct error *error) {
    const struct sweep_plan *plan = ranking->plan;
    struct report_run *runs = arena_alloc(arena, SERIES_STYLES + 1, sizeof *runs);
    const struct target *target = &plan->target;
    *set = (struct run_set){
        .runs = runs,
        .budget = UINT64_MAX,
        .target = plan->target_kind == TARGET_NONE ? NAN : target->level,
        .target_metric = target_is_on_workers(ranking) ? target->name : NULL,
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
        list_other_seeds(arena, ranking, aggregate, run);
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
            page_note(&page, "A curve is the mean of the seeds that did not diverge, in which one that has "
                             "ended keeps its last value. "
                             "If the median seed diverged, it is drawn alone. With early stopping, the table "
                             "has the scores of the best weights, and a curve ends at those of the last. "
                             "After the curves, each combination is shown by the run of its median seed.");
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
    const struct table differences = differences_table(arena, ranking, SIZE_MAX);
    if (differences.rows > 0) {
        printf("\nDifferences from the baseline. %s\n\n", differences_method(ranking));
        table_write_text(stdout, &differences);
    }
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
