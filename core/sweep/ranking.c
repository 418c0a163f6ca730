/* Aggregates each combination over its seeds, and ranks the combinations. */
#include "core/sweep/ranking.h"
#include "core/report/text.h"

#include <math.h>
#include <stdlib.h>

/* P(|T| < t), where angle = atan(t / sqrt(degrees)). For whole degrees it is a finite sum of powers of the
 * angle's cosine. */
static double central_probability(double angle, size_t degrees) {
    const double cosine = cos(angle);
    double term = degrees % 2 ? cosine : 1, sum = 0;
    for (size_t power = degrees % 2; power + 2 <= degrees; power += 2) {
        sum += term;
        term *= cosine * cosine * (double)(power + 1) / (double)(power + 2);
    }
    return degrees % 2 ? (angle + sin(angle) * sum) / M_PI_2 : sin(angle) * sum;
}

double student_95(size_t degrees) {
    double low = 0, high = M_PI_2;
    for (int halving = 0; halving < 52; halving++) {
        const double middle = (low + high) / 2;
        if (central_probability(middle, degrees) < 0.95)
            low = middle;
        else
            high = middle;
    }
    return sqrt((double)degrees) * tan(low);
}

struct interval interval_of(const double *values, size_t count) {
    size_t used = 0;
    double mean = 0, squares = 0;
    for (size_t i = 0; i < count; i++) {
        if (!isfinite(values[i]))
            continue;
        const double change = values[i] - mean;
        mean += change / (double)++used;
        squares += change * (values[i] - mean);
    }
    if (used < 2)
        return (struct interval){used ? mean : NAN, NAN};
    return (struct interval){mean, student_95(used - 1) * sqrt(squares / (double)(used - 1) / (double)used)};
}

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

static struct interval *aggregate_scores(struct arena *arena, const struct ranking *ranking,
                                         const struct outcome *outcomes) {
    struct interval *intervals = arena_alloc(arena, ranking->scores.count, sizeof *intervals);
    double values[MAX_SEEDS];
    for (size_t i = 0; i < ranking->scores.count; i++) {
        for (size_t seed = 0; seed < ranking->plan->seed_count; seed++)
            values[seed] = outcome_score(&outcomes[seed], ranking->scores.names[i]);
        intervals[i] = interval_of(values, ranking->plan->seed_count);
    }
    return intervals;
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
        if (isfinite(outcomes[run].stats[STAT_TEST_LOSS]))
            ranking.final_loss = STAT_TEST_LOSS;
        ranking.target_is_score = ranking.target_is_score || outcomes[run].target_is_score;
        for (size_t i = 0; i < outcomes[run].score_count; i++)
            name_list_add(&ranking.scores, outcomes[run].scores[i].name, MAX_LISTED_NAMES);
    }
    ranking.final_stat = plan->target_kind == TARGET_METRIC     ? STAT_METRIC
                         : plan->target_kind == TARGET_ACCURACY ? STAT_ACCURACY
                                                                : ranking.final_loss;
    ranking.clock = clock_name(virtual_runs, finished);

    struct aggregate *scratch = arena_alloc(arena, plan->seed_count, sizeof *scratch);
    for (size_t i = 0; i < plan->count; i++) {
        ranking.aggregates[i] = aggregate_runs(&ranking, i * plan->seed_count, plan->seed_count);
        ranking.aggregates[i].scores = aggregate_scores(arena, &ranking, ranking.aggregates[i].outcomes);
        find_median(&ranking, &ranking.aggregates[i], scratch);
    }
    qsort(ranking.aggregates, plan->count, sizeof(struct aggregate), compare_aggregates);

    bool *has_best = arena_alloc(arena, plan->count, sizeof *has_best);
    for (size_t i = 0; i < plan->count; i++) {
        ranking.aggregates[i].is_best = !has_best[ranking.aggregates[i].combination->group];
        has_best[ranking.aggregates[i].combination->group] = true;
    }
    return ranking;
}

const char *ranking_median_folder(struct arena *arena, const struct ranking *ranking,
                                  const struct aggregate *aggregate) {
    return arena_printf(arena, "%s/%s", ranking->folder,
                        plan_run_folder(arena, ranking->plan, aggregate->median_run));
}
