/* Aggregates each combination over its seeds, and ranks the combinations. */
#include "core/sweep/ranking.h"
#include "core/report/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Sorts in ascending order, with NaN last. */
static int compare_numbers(double a, double b) {
    return isnan(a) || isnan(b) ? (isnan(a) != 0) - (isnan(b) != 0) : (a > b) - (a < b);
}

static int compare_aggregates(const void *left, const void *right) {
    const struct aggregate *a = left, *b = right;
    const double keys[][2] = {{(double)b->reached, (double)a->reached},
                              {(double)b->outcome_counts[OUTCOME_OK], (double)a->outcome_counts[OUTCOME_OK]},
                              {a->stats[STAT_TIME_TO_TARGET].mean, b->stats[STAT_TIME_TO_TARGET].mean},
                              {a->score, b->score},
                              {(double)a->median_run, (double)b->median_run}};
    int order = 0;
    for (size_t i = 0; i < sizeof keys / sizeof *keys && order == 0; i++)
        order = compare_numbers(keys[i][0], keys[i][1]);
    return order;
}

/* Aggregates `seeds` runs, starting at run number `first`. */
static struct aggregate aggregate_runs(const struct ranking *ranking, size_t first, size_t seeds) {
    const struct sweep_plan *plan = ranking->plan;
    struct aggregate aggregate = {.combination = &plan->combinations[first / plan->seed_count],
                                  .outcomes = &ranking->outcomes[first],
                                  .median_run = first};
    for (size_t seed = 0; seed < seeds; seed++) {
        aggregate.reached += aggregate.outcomes[seed].reached;
        aggregate.outcome_counts[aggregate.outcomes[seed].kind]++;
    }
    double values[MAX_SEEDS];
    for (size_t stat = 0; stat < STAT_COUNT; stat++) {
        for (size_t seed = 0; seed < seeds; seed++)
            values[seed] = aggregate.outcomes[seed].stats[stat];
        aggregate.stats[stat] = interval_of(values, seeds);
    }
    aggregate.score = (plan->target.rising ? -1 : 1) * aggregate.stats[ranking->final_stat].mean;
    return aggregate;
}

struct interval ranking_mean(const struct ranking *ranking, const struct aggregate *aggregate,
                             const struct figure *figure) {
    double values[MAX_SEEDS];
    for (size_t seed = 0; seed < ranking->plan->seed_count; seed++)
        values[seed] = outcome_figure(&aggregate->outcomes[seed], figure);
    return interval_of(values, ranking->plan->seed_count);
}

struct interval ranking_difference(const struct ranking *ranking, const struct aggregate *aggregate,
                                   const struct figure *figure) {
    double values[MAX_SEEDS];
    for (size_t seed = 0; seed < ranking->plan->seed_count; seed++)
        values[seed] = outcome_figure(&aggregate->outcomes[seed], figure) -
                       outcome_figure(&aggregate->baseline->outcomes[seed], figure);
    return interval_of(values, ranking->plan->seed_count);
}

static void add_figure(struct arena *arena, struct ranking *ranking, struct figure figure) {
    for (size_t i = 0; figure.name && i < ranking->figure_count; i++)
        if (ranking->figures[i].kind == figure.kind && strcmp(ranking->figures[i].name, figure.name) == 0)
            return;
    ranking->figures = arena_grow(arena, ranking->figures, &ranking->figure_capacity,
                                  ranking->figure_count + 1, sizeof figure);
    ranking->figures[ranking->figure_count++] = figure;
}

/* Adds the scores that any run has, or else the metrics. */
static void add_named_figures(struct arena *arena, struct ranking *ranking, bool scores) {
    for (const struct outcome *run = ranking->outcomes; run < ranking->outcomes + plan_runs(ranking->plan);
         run++)
        for (size_t i = 0; i < run->named_count; i++)
            if ((run->named[i].kind == FIGURE_SCORE) == scores)
                add_figure(arena, ranking,
                           (struct figure){run->named[i].kind, STAT_METRIC, run->named[i].name});
}

static void list_figures(struct arena *arena, struct ranking *ranking) {
    for (enum statistic stat = 0; stat < STAT_COUNT; stat++) {
        if (stat == STAT_ROUNDS_TO_TARGET)
            add_named_figures(arena, ranking, true);
        if (stat != STAT_METRIC || ranking->plan->target_kind == TARGET_METRIC)
            add_figure(arena, ranking, (struct figure){FIGURE_STATISTIC, stat, NULL});
    }
    add_named_figures(arena, ranking, false);
}

/* Of the baseline's combinations, the one that shares the most values of the grid, apart from the keys of
 * `best_of`. Among equals it is the best. */
static const struct aggregate *find_baseline(const struct ranking *ranking,
                                             const struct combination *combination) {
    const struct sweep_plan *plan = ranking->plan;
    const struct aggregate *found = NULL;
    size_t most = 0;
    for (const struct aggregate *each = ranking->aggregates; each < ranking->aggregates + plan->count;
         each++) {
        if (!each->combination->is_baseline)
            continue;
        size_t shared = 0;
        for (size_t key = 0; key < plan->key_count; key++)
            shared +=
                !plan->tuned[key] && strcmp(each->combination->values[key], combination->values[key]) == 0;
        if (!found || shared > most) {
            found = each;
            most = shared;
        }
    }
    return found;
}

/* Seeds are ranked as combinations are. Of two in the middle, the worse one is the median. */
static void find_median(const struct ranking *ranking, struct aggregate *aggregate,
                        struct aggregate *scratch) {
    size_t finished = 0;
    for (size_t seed = 0; seed < ranking->plan->seed_count; seed++)
        if (outcome_is_finished(&aggregate->outcomes[seed]))
            scratch[finished++] = aggregate_runs(ranking, aggregate->median_run + seed, 1);
    qsort(scratch, finished, sizeof *scratch, compare_aggregates);
    aggregate->has_median = finished > 0;
    if (aggregate->has_median)
        aggregate->median_run = scratch[finished / 2].median_run;
}

struct ranking ranking_make(struct arena *arena, const struct sweep_plan *plan, const char *folder,
                            const struct outcome *outcomes) {
    struct ranking ranking = {.plan = plan,
                              .folder = folder,
                              .outcomes = outcomes,
                              .aggregates = arena_alloc(arena, plan->count, sizeof(struct aggregate)),
                              .final_loss = STAT_TRAIN_LOSS};
    size_t finished = 0, virtual_runs = 0;
    for (size_t run = 0; run < plan_runs(plan); run++) {
        finished += outcome_is_finished(&outcomes[run]);
        virtual_runs += outcome_is_finished(&outcomes[run]) && outcomes[run].virtual_time;
        if (outcomes[run].has_test_loss)
            ranking.final_loss = STAT_TEST_LOSS;
        ranking.target_is_score = ranking.target_is_score || outcomes[run].target_is_score;
    }
    ranking.final_stat = plan->target_kind == TARGET_METRIC     ? STAT_METRIC
                         : plan->target_kind == TARGET_ACCURACY ? STAT_ACCURACY
                                                                : ranking.final_loss;
    ranking.clock = clock_name(virtual_runs, finished);
    list_figures(arena, &ranking);

    struct aggregate *scratch = arena_alloc(arena, plan->seed_count, sizeof *scratch);
    for (size_t i = 0; i < plan->count; i++) {
        ranking.aggregates[i] = aggregate_runs(&ranking, i * plan->seed_count, plan->seed_count);
        find_median(&ranking, &ranking.aggregates[i], scratch);
    }
    qsort(ranking.aggregates, plan->count, sizeof(struct aggregate), compare_aggregates);

    bool *has_best = arena_alloc(arena, plan->count, sizeof *has_best);
    for (size_t i = 0; i < plan->count; i++) {
        ranking.aggregates[i].is_best = !has_best[ranking.aggregates[i].combination->group];
        has_best[ranking.aggregates[i].combination->group] = true;
        if (plan->baseline)
            ranking.aggregates[i].baseline = find_baseline(&ranking, ranking.aggregates[i].combination);
    }
    return ranking;
}

const char *ranking_median_folder(struct arena *arena, const struct ranking *ranking,
                                  const struct aggregate *aggregate) {
    return arena_printf(arena, "%s/%s", ranking->folder,
                        plan_run_folder(arena, ranking->plan, aggregate->median_run));
}
