/* Ranking combinations. */
#include "core/sweep/ranking.h"

#include "core/report/sections.h"

#include <math.h>
#include <stdlib.h>

/* Lower first, and NaN last. */
static int compare_numbers(double a, double b) {
    return isnan(a) || isnan(b) ? (isnan(a) != 0) - (isnan(b) != 0) : (a > b) - (a < b);
}

static int compare_standings(const void *left, const void *right) {
    const struct standing *a = left, *b = right;
    const double keys[][2] = {
        {(double)b->reached, (double)a->reached},
        {(double)b->ended[FATE_SOUND], (double)a->ended[FATE_SOUND]},
        {a->figures[FIGURE_TIME_TO_TARGET].mean, b->figures[FIGURE_TIME_TO_TARGET].mean},
        {a->score, b->score},
        {(double)a->median_run, (double)b->median_run}};
    int order = 0;
    for (size_t i = 0; i < sizeof keys / sizeof *keys && order == 0; i++)
        order = compare_numbers(keys[i][0], keys[i][1]);
    return order;
}

/* Sums up `seeds` runs, starting at `first`. */
static struct standing sum_up(const struct ranking *table, size_t first, size_t seeds) {
    const struct sweep_plan *plan = table->plan;
    struct standing entry = {.of = &plan->combinations[first / plan->seed_count],
                             .outcomes = &table->outcomes[first],
                             .median_run = first};
    for (size_t seed = 0; seed < seeds; seed++) {
        entry.reached += entry.outcomes[seed].reached;
        entry.ended[entry.outcomes[seed].end]++;
    }
    double values[MOST_SEEDS];
    for (size_t kind = 0; kind < FIGURE_KINDS; kind++) {
        for (size_t seed = 0; seed < seeds; seed++)
            values[seed] = entry.outcomes[seed].figures[kind];
        entry.figures[kind] = interval_of(values, seeds);
    }
    entry.score = (plan->rising ? -1 : 1) * entry.figures[table->final].mean;
    return entry;
}

/* Seeds are ranked as combinations are. Of two in the middle, the worse one stands for all. */
static void find_median(const struct ranking *table, struct standing *entry, struct standing *scratch) {
    size_t finished = 0;
    for (size_t seed = 0; seed < table->plan->seed_count; seed++)
        if (outcome_is_finished(&entry->outcomes[seed]))
            scratch[finished++] = sum_up(table, entry->median_run + seed, 1);
    qsort(scratch, finished, sizeof *scratch, compare_standings);
    entry->has_median = finished > 0;
    if (entry->has_median)
        entry->median_run = scratch[finished / 2].median_run;
}

struct ranking ranking_make(struct arena *arena, const struct sweep_plan *plan, const char *folder,
                            const struct outcome *outcomes) {
    struct ranking table = {.plan = plan,
                            .folder = folder,
                            .outcomes = outcomes,
                            .standings = arena_alloc(arena, plan->count, sizeof(struct standing)),
                            .final_loss = FIGURE_TRAIN_LOSS};
    size_t finished = 0, virtual_runs = 0;
    for (size_t run = 0; run < plan_runs(plan); run++) {
        finished += outcome_is_finished(&outcomes[run]);
        virtual_runs += outcome_is_finished(&outcomes[run]) && outcomes[run].virtual_time;
        if (isfinite(outcomes[run].figures[FIGURE_TEST_LOSS]))
            table.final_loss = FIGURE_TEST_LOSS;
    }
    table.final = plan->goal == TARGET_METRIC     ? FIGURE_METRIC
                  : plan->goal == TARGET_ACCURACY ? FIGURE_ACCURACY
                                                  : table.final_loss;
    table.clock = clock_name(virtual_runs, finished);

    struct standing *scratch = arena_alloc(arena, plan->seed_count, sizeof *scratch);
    for (size_t i = 0; i < plan->count; i++) {
        table.standings[i] = sum_up(&table, i * plan->seed_count, plan->seed_count);
        find_median(&table, &table.standings[i], scratch);
    }
    qsort(table.standings, plan->count, sizeof(struct standing), compare_standings);

    bool *has_best = arena_alloc(arena, plan->count, sizeof *has_best);
    for (size_t i = 0; i < plan->count; i++) {
        table.standings[i].is_best = !has_best[table.standings[i].of->family];
        has_best[table.standings[i].of->family] = true;
    }
    return table;
}

const char *ranking_median_folder(struct arena *arena, const struct ranking *results,
                                  const struct standing *entry) {
    return arena_printf(arena, "%s/%s", results->folder,
                        plan_run_folder(arena, results->plan, entry->median_run));
}
