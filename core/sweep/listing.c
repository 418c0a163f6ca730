/* Laying out results. */
#include "core/sweep/listing.h"

#include "core/report/text.h"
#include "core/store/folder.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>

static const struct {
    const char *column, *title;
    bool is_share;
} figures[FIGURE_KINDS] = {
    [FIGURE_TIME_TO_TARGET] = {"time_to_target", "time to target (s)", false},
    [FIGURE_STEPS_TO_TARGET] = {"steps_to_target", "steps to target", false},
    [FIGURE_METRIC] = {"final_metric", "final metric", false},
    [FIGURE_TRAIN_LOSS] = {"train_loss", "training loss", false},
    [FIGURE_TEST_LOSS] = {"test_loss", "test loss", false},
    [FIGURE_ACCURACY] = {"test_accuracy", "accuracy (%)", true},
    [FIGURE_NORM] = {"weight_norm", "weight norm", false},
    [FIGURE_SECONDS] = {"train_seconds", "time (s)", false},
    [FIGURE_STALENESS] = {"staleness", "staleness", false},
    [FIGURE_WAITING] = {"waiting_share", "waiting (%)", true},
    [FIGURE_REJECTED] = {"rejected_share", "rejected (%)", true},
};

const char *interval_text(struct arena *arena, struct interval value, enum figure kind) {
    if (!isfinite(value.mean))
        return NULL;
    const double scale = figures[kind].is_share ? 100 : 1, mean = scale * value.mean;
    const double margin = scale * value.margin, size = fmax(fabs(mean), margin);
    const bool alone = !isfinite(margin) || size == 0;
    if (!figures[kind].is_share && size > 0 && (size < 1e-3 || size >= 1e7))
        return arena_printf(arena, alone ? "%.2e" : "%.2e ± %.1e", mean, margin);
    if (kind == FIGURE_STEPS_TO_TARGET || size >= 1000)
        return arena_printf(arena, alone ? "%s" : "%s ± %s", text_count(arena, mean),
                            text_count(arena, margin));
    /* Three significant digits, and the margin to the same place. */
    const int places = figures[kind].is_share ? 1 : size == 0 ? 0 : 2 - (int)floor(log10(size));
    return arena_printf(arena, alone ? "%.*f" : "%.*f ± %.*f", places, mean, places, margin);
}

const char *mishaps_text(struct arena *arena, const struct standing *entry) {
    static const char *const words[FATE_KINDS] = {NULL, "diverged", "failed", "unfinished"};
    const char *text = NULL;
    for (size_t end = FATE_DIVERGED; end < FATE_KINDS; end++)
        if (entry->ended[end])
            text = arena_printf(arena, "%s%s%zu %s", text ? text : "", text ? ", " : "", entry->ended[end],
                                words[end]);
    return text;
}

const char *listing_title(struct arena *arena, const struct ranking *results) {
    const struct sweep_plan *plan = results->plan;
    const char *loss = results->final_loss == FIGURE_TEST_LOSS ? "test loss" : "training loss";
    if (plan->goal == TARGET_NONE)
        return arena_printf(arena, "Final %s", loss);
    char *title =
        plan->goal == TARGET_METRIC
            ? arena_printf(arena, "%s to %s of at %s %g", results->clock, plan->metric,
                           plan->rising ? "least" : "most", plan->target)
        : plan->goal == TARGET_ACCURACY
            ? arena_printf(arena, "%s to a test accuracy of %g%%", results->clock, 100 * plan->target)
            : arena_printf(arena, "%s to a %s of %g", results->clock, loss, plan->target);
    title[0] = (char)toupper((unsigned char)title[0]);
    return title;
}

const char *listing_method(struct arena *arena, const struct ranking *results) {
    const struct sweep_plan *plan = results->plan;
    const char *seeds = plan->seed_count == 1
                            ? "One seed, so no intervals"
                            : arena_printf(arena, "Means of %zu seeds with 95%% intervals", plan->seed_count);
    return plan->best_of ? arena_printf(arena, "%s; each at its best %s.", seeds, plan->best_of)
                         : arena_printf(arena, "%s.", seeds);
}

static void add_for_people(struct table *grid, const struct ranking *results, const struct standing *entry,
                           bool links) {
    struct arena *arena = grid->arena;
    const struct sweep_plan *plan = results->plan;
    const bool has_target = plan->goal != TARGET_NONE;
    table_number(grid, "#", arena_printf(arena, "%zu", grid->rows + 1));
    struct table_cell *label = table_text(grid, "combination", entry->of->label);
    if (links && entry->has_median)
        label->link = arena_printf(arena, "%s/" REPORT_FILE, plan_run_folder(arena, plan, entry->median_run));
    table_number(grid, "reached",
                 has_target ? arena_printf(arena, "%zu/%zu", entry->reached, plan->seed_count) : NULL);
    for (enum figure kind = 0; kind < FIGURE_KINDS; kind++) {
        const char *title = figures[kind].title, *text = interval_text(arena, entry->figures[kind], kind);
        if (kind == FIGURE_TIME_TO_TARGET && has_target && entry->reached == 0 && entry->has_median)
            text = "never";
        if (kind == FIGURE_SECONDS)
            title = arena_printf(arena, "%s (s)", results->clock);
        if (kind == FIGURE_METRIC && plan->metric)
            title = arena_printf(arena, "last %s", plan->metric);
        const bool spare = (kind == FIGURE_TRAIN_LOSS && (results->final_loss != kind || plan->metric)) ||
                           (kind == FIGURE_SECONDS && has_target);
        table_number(grid, title, spare ? NULL : text);
    }
    table_text(grid, "seeds lost", mishaps_text(arena, entry));
    table_end_row(grid);
}

struct table listing_for_people(struct arena *arena, const struct ranking *results, size_t limit,
                                bool links) {
    struct table grid = {.arena = arena};
    for (size_t i = 0; i < results->plan->count && grid.rows < limit; i++)
        if (results->standings[i].is_best)
            add_for_people(&grid, results, &results->standings[i], links);
    return grid;
}

static void add_exact(struct table *grid, const char *title, double value) {
    table_number(grid, title, isfinite(value) ? arena_printf(grid->arena, "%.10g", value) : NULL);
}

static void add_settings(struct table *grid, const struct sweep_plan *plan, const struct combination *of) {
    table_text(grid, "combination", of->label);
    if (of->case_label)
        table_text(grid, "case", of->case_label);
    for (size_t key = 0; key < plan->key_count; key++)
        table_text(grid, plan->grid->items[key]->name, of->values[key]);
}

static bool has_column(const struct sweep_plan *plan, size_t kind) {
    return kind != FIGURE_METRIC || plan->metric;
}

static const char *truth(bool value) {
    return value ? "true" : "false";
}

struct table listing_by_combination(struct arena *arena, const struct ranking *results) {
    const struct sweep_plan *plan = results->plan;
    const char *margin_columns[FIGURE_KINDS];
    for (size_t kind = 0; kind < FIGURE_KINDS; kind++)
        margin_columns[kind] = arena_printf(arena, "%s_ci95", figures[kind].column);
    struct table grid = {.arena = arena};
    for (size_t i = 0; i < plan->count; i++) {
        const struct standing *entry = &results->standings[i];
        add_exact(&grid, "rank", (double)(i + 1));
        table_text(&grid, "best", truth(entry->is_best));
        add_settings(&grid, plan, entry->of);
        add_exact(&grid, "seeds", (double)plan->seed_count);
        add_exact(&grid, "reached", plan->goal == TARGET_NONE ? NAN : (double)entry->reached);
        add_exact(&grid, "diverged", (double)entry->ended[FATE_DIVERGED]);
        add_exact(&grid, "failed", (double)(entry->ended[FATE_FAILED] + entry->ended[FATE_UNFINISHED]));
        table_text(&grid, "virtual_time",
                   entry->has_median ? truth(results->outcomes[entry->median_run].virtual_time) : NULL);
        for (size_t kind = 0; kind < FIGURE_KINDS; kind++) {
            if (!has_column(plan, kind))
                continue;
            add_exact(&grid, figures[kind].column, entry->figures[kind].mean);
            add_exact(&grid, margin_columns[kind], entry->figures[kind].margin);
        }
        table_end_row(&grid);
    }
    return grid;
}

struct table listing_by_run(struct arena *arena, const struct ranking *results) {
    const struct sweep_plan *plan = results->plan;
    struct table grid = {.arena = arena};
    for (size_t run = 0; run < plan_runs(plan); run++) {
        const struct outcome *result = &results->outcomes[run];
        add_settings(&grid, plan, &plan->combinations[run / plan->seed_count]);
        table_number(&grid, "seed", arena_printf(arena, "%" PRId64, plan->seeds[run % plan->seed_count]));
        table_text(&grid, "status", result->status);
        table_text(&grid, "reached", plan->goal == TARGET_NONE ? NULL : truth(result->reached));
        table_text(&grid, "virtual_time", outcome_is_finished(result) ? truth(result->virtual_time) : NULL);
        for (size_t kind = 0; kind < FIGURE_KINDS; kind++)
            if (has_column(plan, kind))
                add_exact(&grid, figures[kind].column, result->figures[kind]);
        table_text(&grid, "folder", plan_run_folder(arena, plan, run));
        table_text(&grid, "message", result->message);
        table_end_row(&grid);
    }
    return grid;
}
