/* The files that a sweep leaves, and its page. */
#include "core/sweep/publish.h"

#include "core/report/sections.h"
#include "core/report/text.h"
#include "core/store/folder.h"
#include "core/sweep/bars.h"
#include "core/sweep/folder.h"
#include "core/sweep/listing.h"

#include <math.h>

static void write_overview(page *out, const ranking *results, bool links) {
    arena *memory = &out->memory;
    const sweep_plan *plan = results->plan;
    fprintf(out->stream, "<p>A sweep of %s with %s each</p>",
            text_amount(memory, (double)plan->count, "combination"),
            text_amount(memory, (double)plan->seed_count, "seed"));
    fputs("<h2>Ranking</h2>", out->stream);
    const table grid = listing_for_people(memory, results, LISTED_RUNS, links);
    table_write_html(out->stream, &grid);
    page_note(
        out, "%s %sFinal metrics leave out seeds that diverged. results.csv has every combination%s.",
        listing_method(memory, results),
        plan->goal == TARGET_NONE
            ? ""
            : arena_format(memory, "The %s and steps to the target are those of the seeds that reached it. ",
                           results->clock),
        grid.rows == LISTED_RUNS ? arena_format(memory, ", and this table the first %d", LISTED_RUNS) : "");
    bars_write(out, results);
}

/* One more than the charts have room for, so that they say when some are left out. */
static bool choose_runs(arena *memory, const ranking *results, run_set *set, failure *error) {
    const sweep_plan *plan = results->plan;
    shown_run *runs = arena_take(memory, SERIES_STYLES + 1, sizeof *runs);
    *set = (run_set){.runs = runs,
                     .budget = UINT64_MAX,
                     .target = plan->goal == TARGET_NONE ? NAN : plan->target,
                     .target_metric = plan->metric,
                     .target_kind = plan->goal == TARGET_ACCURACY             ? CURVE_ACCURACY
                                    : results->final_loss == FIGURE_TEST_LOSS ? CURVE_TEST_LOSS
                                                                              : CURVE_TRAIN_LOSS};
    for (size_t i = 0; i < plan->count && set->count <= SERIES_STYLES; i++) {
        const standing *entry = &results->standings[i];
        if (!entry->is_best || !entry->has_median)
            continue;
        shown_run *run = &runs[set->count++];
        run->label = entry->of->label;
        run->folder = ranking_median_folder(memory, results, entry);
        if (!run_summary_read(memory, run->folder, &run->summary, error))
            return false;
    }
    return true;
}

static bool write_page(page *out, const ranking *results, const char *path, failure *error) {
    run_set set;
    if (!choose_runs(&out->memory, results, &set, error) ||
        !page_open(out, path ? path : arena_format(&out->memory, "%s/" REPORT_FILE, results->folder),
                   results->plan->name, error))
        return false;
    write_overview(out, results, !path);
    if (results->plan->seed_count > 1)
        page_note(out, "From here on, each combination is shown by the run of its median seed.");
    if (!sections_write(out, &set, error))
        return false;
    fputs("<h2>Config</h2>", out->stream);
    markup_element(out->stream, "pre", config_as_text(&out->memory, results->plan->config), CONFIG_BYTES);
    return true;
}

bool publish_report(const ranking *results, const char *path, failure *error) {
    page out = {0};
    write_page(&out, results, path, error);
    return page_close(&out, error);
}

static bool write_csv(const ranking *results, const char *name, table (*make)(arena *, const ranking *),
                      failure *error) {
    arena memory = {0};
    output file;
    const bool opened =
        output_open(&file, arena_format(&memory, "%s/%s", results->folder, name), true, error);
    if (opened) {
        const table grid = make(&memory, results);
        table_write_csv(file.stream, &grid);
    }
    arena_free(&memory);
    return opened && output_close(&file, error);
}

static bool print_ranking(arena *memory, const ranking *results, failure *error) {
    const table grid = listing_for_people(memory, results, SIZE_MAX, false);
    terminal_text(stdout, arena_format(memory, "%s. %s", listing_title(memory, results),
                                       listing_method(memory, results)));
    fputs("\n\n", stdout);
    table_write_text(stdout, &grid);
    return stdout_flush(error);
}

bool publish_results(const ranking *results, failure *error) {
    arena memory = {0};
    /* The files come first: printing ends the program if the reader of a pipe has gone. */
    const bool written =
        write_csv(results, SWEEP_RESULTS, listing_by_combination, error) &&
        write_csv(results, SWEEP_RUNS, listing_by_run, error) &&
        bars_write_picture(results, arena_format(&memory, "%s/" SWEEP_PLOT, results->folder), error) &&
        publish_report(results, NULL, error);
    const bool printed = print_ranking(&memory, results, error);
    arena_free(&memory);
    return written && printed;
}
