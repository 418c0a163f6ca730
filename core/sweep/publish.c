/* The files that a sweep leaves, and its page. */
#include "core/sweep/publish.h"

#include "core/report/sections.h"
#include "core/report/text.h"
#include "core/store/folder.h"
#include "core/sweep/bars.h"
#include "core/sweep/folder.h"
#include "core/sweep/listing.h"

#include <math.h>

static void write_overview(struct page *out, const struct ranking *results, bool links) {
    struct arena *arena = &out->arena;
    const struct sweep_plan *plan = results->plan;
    fprintf(out->stream, "<p>A sweep of %s with %s each</p>",
            text_amount(arena, (double)plan->count, "combination"),
            text_amount(arena, (double)plan->seed_count, "seed"));
    fputs("<h2>Ranking</h2>", out->stream);
    const struct table grid = listing_for_people(arena, results, LISTED_RUNS, links);
    table_write_html(out->stream, &grid);
    page_note(
        out, "%s %sFinal metrics leave out seeds that diverged. results.csv has every combination%s.",
        listing_method(arena, results),
        plan->goal == TARGET_NONE
            ? ""
            : arena_printf(arena, "The %s and steps to the target are those of the seeds that reached it. ",
                           results->clock),
        grid.rows == LISTED_RUNS ? arena_printf(arena, ", and this table the first %d", LISTED_RUNS) : "");
    bars_write(out, results);
}

/* One more than the charts have room for, so that they say when some are left out. */
static bool choose_runs(struct arena *arena, const struct ranking *results, struct run_set *set,
                        struct error *error) {
    const struct sweep_plan *plan = results->plan;
    struct shown_run *runs = arena_alloc(arena, SERIES_STYLES + 1, sizeof *runs);
    *set = (struct run_set){.runs = runs,
                            .budget = UINT64_MAX,
                            .target = plan->goal == TARGET_NONE ? NAN : plan->target,
                            .target_metric = plan->metric,
                            .target_kind = plan->goal == TARGET_ACCURACY             ? CURVE_ACCURACY
                                           : results->final_loss == FIGURE_TEST_LOSS ? CURVE_TEST_LOSS
                                                                                     : CURVE_TRAIN_LOSS};
    for (size_t i = 0; i < plan->count && set->count <= SERIES_STYLES; i++) {
        const struct standing *entry = &results->standings[i];
        if (!entry->is_best || !entry->has_median)
            continue;
        struct shown_run *run = &runs[set->count++];
        run->label = entry->of->label;
        run->folder = ranking_median_folder(arena, results, entry);
        if (!run_summary_read(arena, run->folder, &run->summary, error))
            return false;
    }
    return true;
}

static bool write_page(struct page *out, const struct ranking *results, const char *path,
                       struct error *error) {
    struct run_set set;
    if (!choose_runs(&out->arena, results, &set, error) ||
        !page_open(out, path ? path : arena_printf(&out->arena, "%s/" REPORT_FILE, results->folder),
                   results->plan->name, error))
        return false;
    write_overview(out, results, !path);
    if (results->plan->seed_count > 1)
        page_note(out, "From here on, each combination is shown by the run of its median seed.");
    if (!sections_write(out, &set, error))
        return false;
    fputs("<h2>Config</h2>", out->stream);
    markup_element(out->stream, "pre", config_as_text(&out->arena, results->plan->config), CONFIG_BYTES);
    return true;
}

bool publish_report(const struct ranking *results, const char *path, struct error *error) {
    struct page out = {0};
    write_page(&out, results, path, error);
    return page_close(&out, error);
}

static bool write_csv(const struct ranking *results, const char *name,
                      struct table (*make)(struct arena *, const struct ranking *), struct error *error) {
    struct arena arena = {0};
    struct output_file file;
    const bool opened = output_open(&file, arena_printf(&arena, "%s/%s", results->folder, name), true, error);
    if (opened) {
        const struct table grid = make(&arena, results);
        table_write_csv(file.stream, &grid);
    }
    arena_free(&arena);
    return opened && output_close(&file, error);
}

static bool print_ranking(struct arena *arena, const struct ranking *results, struct error *error) {
    const struct table grid = listing_for_people(arena, results, SIZE_MAX, false);
    terminal_text(
        stdout, arena_printf(arena, "%s. %s", listing_title(arena, results), listing_method(arena, results)));
    fputs("\n\n", stdout);
    table_write_text(stdout, &grid);
    return stdout_flush(error);
}

bool publish_results(const struct ranking *results, struct error *error) {
    struct arena arena = {0};
    /* The files come first: printing ends the program if the reader of a pipe has gone. */
    const bool written =
        write_csv(results, SWEEP_RESULTS, listing_by_combination, error) &&
        write_csv(results, SWEEP_RUNS, listing_by_run, error) &&
        bars_write_picture(results, arena_printf(&arena, "%s/" SWEEP_PLOT, results->folder), error) &&
        publish_report(results, NULL, error);
    const bool printed = print_ranking(&arena, results, error);
    arena_free(&arena);
    return written && printed;
}
