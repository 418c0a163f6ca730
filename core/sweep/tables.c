/* Lays out a sweep's results as tables and captions. */
#include "core/sweep/results.h"

#include "core/report/text.h"
#include "core/store/folder.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>

/* How a statistic is shown to people. The CSV files have it as it is. */
enum unit {
    UNIT_PLAIN,
    UNIT_PERCENT,
    UNIT_MEGABYTES
};

static const double unit_scales[] = {[UNIT_PLAIN] = 1, [UNIT_PERCENT] = 100, [UNIT_MEGABYTES] = 1e-6};

static const struct {
    const char *column, *title;
    enum unit unit;
} stats[STAT_COUNT] = {
    [STAT_TIME_TO_TARGET] = {"time_to_target", "time to target (s)", UNIT_PLAIN},
    [STAT_STEPS_TO_TARGET] = {"steps_to_target", "steps to target", UNIT_PLAIN},
    [STAT_METRIC] = {"final_metric", "final metric", UNIT_PLAIN},
    [STAT_TRAIN_LOSS] = {"train_loss", "training loss", UNIT_PLAIN},
    [STAT_TEST_LOSS] = {"test_loss", "test loss", UNIT_PLAIN},
    [STAT_ACCURACY] = {"test_accuracy", "accuracy (%)", UNIT_PERCENT},
    [STAT_NORM] = {"weight_norm", "weight norm", UNIT_PLAIN},
    [STAT_SECONDS] = {"train_seconds", "time (s)", UNIT_PLAIN},
    [STAT_STALENESS] = {"staleness", "staleness", UNIT_PLAIN},
    [STAT_WAITING] = {"waiting_share", "waiting (%)", UNIT_PERCENT},
    [STAT_REJECTED] = {"rejected_share", "rejected (%)", UNIT_PERCENT},
    [STAT_ROUNDS_TO_TARGET] = {"rounds_to_target", "rounds to target", UNIT_PLAIN},
    [STAT_BYTES_TO_TARGET] = {"bytes_to_target", "MB to target", UNIT_MEGABYTES},
    [STAT_ROUNDS] = {"rounds", "rounds", UNIT_PLAIN},
    [STAT_BYTES_SENT] = {"bytes_sent", "MB sent", UNIT_MEGABYTES},
    [STAT_BYTES_PUSHED] = {"bytes_pushed", "MB pushed", UNIT_MEGABYTES},
    [STAT_SPARSITY] = {"weight_sparsity", "sparsity (%)", UNIT_PERCENT},
    [STAT_KURTOSIS] = {"weight_kurtosis", "kurtosis", UNIT_PLAIN},
};

static const char *column_of(struct arena *arena, const struct figure *figure) {
    static const char *const prefixes[] = {
        [FIGURE_SCORE] = "test", [FIGURE_MEAN] = "mean", [FIGURE_LAST] = "last"};
    return figure->name ? arena_printf(arena, "%s_%s", prefixes[figure->kind], figure->name)
                        : stats[figure->stat].column;
}

static const char *title_of(struct arena *arena, const struct ranking *ranking, const struct figure *figure) {
    if (figure->name)
        return figure->kind == FIGURE_SCORE
                   ? text_score(figure->name)
                   : arena_printf(arena, "%s %s", figure->kind == FIGURE_MEAN ? "mean" : "last",
                                  figure->name);
    return figure->stat == STAT_SECONDS  ? arena_printf(arena, "%s (s)", ranking->clock)
           : figure->stat == STAT_METRIC ? arena_printf(arena, "last %s", ranking->plan->target.name)
                                         : stats[figure->stat].title;
}

const char *interval_text(struct arena *arena, struct interval interval, enum statistic stat) {
    if (!isfinite(interval.mean))
        return NULL;
    const bool is_share = stats[stat].unit == UNIT_PERCENT;
    const double scale = unit_scales[stats[stat].unit], mean = scale * interval.mean;
    const double margin = scale * interval.margin, size = fmax(fabs(mean), margin);
    const bool no_margin = !isfinite(margin) || size == 0;
    if (!is_share && size > 0 && (size < 1e-3 || size >= 1e7))
        return arena_printf(arena, no_margin ? "%.2e" : "%.2e ± %.1e", mean, margin);
    const bool whole_rounds = (stat == STAT_ROUNDS || stat == STAT_ROUNDS_TO_TARGET) && !(margin > 0);
    if (stat == STAT_STEPS_TO_TARGET || whole_rounds || size >= 1000)
        return arena_printf(arena, no_margin ? "%s" : "%s ± %s", text_count(arena, mean),
                            text_count(arena, margin));
    /* The mean gets three significant digits, and the margin the same decimal places. */
    const int places = is_share ? 1 : size == 0 ? 0 : 2 - (int)floor(log10(size));
    return arena_printf(arena, no_margin ? "%.*f" : "%.*f ± %.*f", places, mean, places, margin);
}

const char *lost_seeds_text(struct arena *arena, const struct aggregate *aggregate) {
    static const char *const words[OUTCOME_KINDS] = {NULL, "diverged", "failed", "unfinished"};
    const char *text = NULL;
    for (size_t kind = OUTCOME_DIVERGED; kind < OUTCOME_KINDS; kind++)
        if (aggregate->outcome_counts[kind])
            text = arena_printf(arena, "%s%s%zu %s", text ? text : "", text ? ", " : "",
                                aggregate->outcome_counts[kind], words[kind]);
    return text;
}

const char *ranking_title(struct arena *arena, const struct ranking *ranking) {
    const struct sweep_plan *plan = ranking->plan;
    const struct target *target = &plan->target;
    const char *loss = ranking->final_loss == STAT_TEST_LOSS ? "test loss" : "training loss";
    if (plan->target_kind == TARGET_NONE)
        return arena_printf(arena, "Final %s", loss);
    char *title =
        plan->target_kind == TARGET_METRIC
            ? arena_printf(arena, "%s to %s%s of at %s %g", ranking->clock,
                           ranking->target_is_score ? "a test " : "",
                           ranking->target_is_score ? text_score(target->name) : target->name,
                           target->rising ? "least" : "most", target->level)
        : plan->target_kind == TARGET_ACCURACY
            ? arena_printf(arena, "%s to a test accuracy of %g%%", ranking->clock, 100 * target->level)
            : arena_printf(arena, "%s to a %s of %g", ranking->clock, loss, target->level);
    title[0] = (char)toupper((unsigned char)title[0]);
    return title;
}

const char *ranking_method(struct arena *arena, const struct ranking *ranking) {
    const struct sweep_plan *plan = ranking->plan;
    const char *seeds = plan->seed_count == 1
                            ? "One seed, so no intervals"
                            : arena_printf(arena, "Means of %zu seeds with 95%% intervals", plan->seed_count);
    return plan->best_of ? arena_printf(arena, "%s; each at its best %s.", seeds, plan->best_of)
                         : arena_printf(arena, "%s.", seeds);
}

/* Whether the ranking has a column for the statistic. */
static bool is_ranked(const struct ranking *ranking, enum statistic stat) {
    const bool on_workers = target_is_on_workers(ranking);
    return stat == STAT_TRAIN_LOSS ? ranking->final_loss == stat && !on_workers
           : stat == STAT_METRIC   ? on_workers
           : stat == STAT_SECONDS  ? ranking->plan->target_kind == TARGET_NONE
                                   : stat < STAT_ROUNDS_TO_TARGET;
}

static void add_mean(struct table *table, const struct ranking *ranking, const struct aggregate *aggregate,
                     const struct figure *figure) {
    const bool never = figure->stat == STAT_TIME_TO_TARGET && ranking->plan->target_kind != TARGET_NONE &&
                       aggregate->reached == 0 && aggregate->has_median;
    table_number(table, title_of(table->arena, ranking, figure),
                 never ? "never"
                       : interval_text(table->arena, ranking_mean(ranking, aggregate, figure), figure->stat));
}

static void add_ranking_row(struct table *table, const struct ranking *ranking,
                            const struct aggregate *aggregate, bool links) {
    struct arena *arena = table->arena;
    const struct sweep_plan *plan = ranking->plan;
    const bool has_target = plan->target_kind != TARGET_NONE;
    table_number(table, "#", arena_printf(arena, "%zu", table->rows + 1));
    struct table_cell *label = table_text(table, "combination", aggregate->combination->label);
    if (links && aggregate->has_median)
        label->link =
            arena_printf(arena, "%s/" REPORT_FILE, plan_run_folder(arena, plan, aggregate->median_run));
    table_number(table, "reached",
                 has_target ? arena_printf(arena, "%zu/%zu", aggregate->reached, plan->seed_count) : NULL);
    for (enum statistic stat = 0; stat < STAT_COUNT; stat++) {
        if (is_ranked(ranking, stat))
            add_mean(table, ranking, aggregate, &(struct figure){FIGURE_STATISTIC, stat, NULL});
        for (size_t i = 0; stat == STAT_ACCURACY && i < ranking->figure_count; i++)
            if (ranking->figures[i].kind == FIGURE_SCORE)
                add_mean(table, ranking, aggregate, &ranking->figures[i]);
    }
    table_text(table, "seeds lost", lost_seeds_text(arena, aggregate));
    table_end_row(table);
}

struct table ranking_table(struct arena *arena, const struct ranking *ranking, size_t limit, bool links) {
    struct table table = {.arena = arena};
    for (size_t i = 0; i < ranking->plan->count && table.rows < limit; i++)
        if (ranking->aggregates[i].is_best)
            add_ranking_row(&table, ranking, &ranking->aggregates[i], links);
    return table;
}

struct table further_table(struct arena *arena, const struct ranking *ranking, size_t limit) {
    struct table table = {.arena = arena};
    const struct figure *first = ranking->figures, *const end = first + ranking->figure_count;
    while (first->stat != STAT_ROUNDS_TO_TARGET)
        first++;
    for (size_t i = 0; i < ranking->plan->count && table.rows < limit; i++) {
        if (!ranking->aggregates[i].is_best)
            continue;
        table_text(&table, "combination", ranking->aggregates[i].combination->label);
        for (const struct figure *figure = first; figure < end && figure - first < FURTHER_FIGURES; figure++)
            add_mean(&table, ranking, &ranking->aggregates[i], figure);
        table_end_row(&table);
    }
    return table;
}

/* The times to the target, the losses and the scores. */
static bool is_compared(const struct ranking *ranking, const struct figure *figure) {
    return figure->name ? figure->kind == FIGURE_SCORE
                        : figure->stat <= STAT_ACCURACY && is_ranked(ranking, figure->stat);
}

static void add_difference(struct table *table, const struct ranking *ranking,
                           const struct aggregate *aggregate, const struct figure *figure) {
    struct arena *arena = table->arena;
    const struct interval difference = ranking_difference(ranking, aggregate, figure);
    /* A difference of shares is in points, and may be far below the tenth to which a share is shown. */
    const double scale = unit_scales[stats[figure->stat].unit];
    const char *text =
        interval_text(arena, (struct interval){scale * difference.mean, scale * difference.margin, NAN},
                      stats[figure->stat].unit == UNIT_PLAIN ? figure->stat : STAT_METRIC);
    table_number(table, title_of(arena, ranking, figure),
                 text && difference.mean > 0 ? arena_printf(arena, "+%s", text) : text);
    /* Differences that are all equal, as steps to a target often are, would give a p of 0 from two seeds. */
    table_number(table, "p", difference.margin > 0 ? arena_printf(arena, "%.2g", difference.p) : NULL);
}

struct table differences_table(struct arena *arena, const struct ranking *ranking, size_t limit) {
    struct table table = {.arena = arena};
    for (size_t i = 0; ranking->plan->baseline && i < ranking->plan->count && table.rows < limit; i++) {
        const struct aggregate *aggregate = &ranking->aggregates[i];
        if (!aggregate->is_best || aggregate->baseline == aggregate)
            continue;
        table_text(&table, "combination", aggregate->combination->label);
        table_text(&table, "minus", aggregate->baseline->combination->label);
        for (size_t k = 0; k < ranking->figure_count; k++)
            if (is_compared(ranking, &ranking->figures[k]))
                add_difference(&table, ranking, aggregate, &ranking->figures[k]);
        table_end_row(&table);
    }
    return table;
}

const char *differences_method(const struct ranking *ranking) {
    return ranking->plan->seed_count == 1 ? "One seed, so no intervals and no tests."
                                          : "Paired by seed, with 95% intervals. Each p is of a two-sided "
                                            "t-test, and is not corrected for the number of tests.";
}

static void add_exact(struct table *table, const char *title, double value) {
    table_number(table, title, isfinite(value) ? arena_printf(table->arena, "%.10g", value) : NULL);
}

static void add_settings(struct table *table, const struct sweep_plan *plan,
                         const struct combination *combination) {
    table_text(table, "combination", combination->label);
    if (combination->case_label)
        table_text(table, "case", combination->case_label);
    for (size_t key = 0; key < plan->key_count; key++)
        table_text(table, plan->grid->items[key]->name, combination->values[key]);
}

static void add_figure(struct table *table, const struct ranking *ranking, const struct aggregate *aggregate,
                       const struct figure *figure) {
    struct arena *arena = table->arena;
    const char *column = column_of(arena, figure);
    const struct interval mean = ranking_mean(ranking, aggregate, figure);
    add_exact(table, column, mean.mean);
    add_exact(table, arena_printf(arena, "%s_ci95", column), mean.margin);
    if (!aggregate->baseline)
        return;
    const struct interval difference = ranking_difference(ranking, aggregate, figure);
    add_exact(table, arena_printf(arena, "%s_diff", column), difference.mean);
    add_exact(table, arena_printf(arena, "%s_diff_ci95", column), difference.margin);
    add_exact(table, arena_printf(arena, "%s_p", column), difference.p);
}

static const char *bool_text(bool value) {
    return value ? "true" : "false";
}

struct table combinations_table(struct arena *arena, const struct ranking *ranking) {
    const struct sweep_plan *plan = ranking->plan;
    struct table table = {.arena = arena};
    for (size_t i = 0; i < plan->count; i++) {
        const struct aggregate *aggregate = &ranking->aggregates[i];
        add_exact(&table, "rank", (double)(i + 1));
        table_text(&table, "best", bool_text(aggregate->is_best));
        add_settings(&table, plan, aggregate->combination);
        add_exact(&table, "seeds", (double)plan->seed_count);
        add_exact(&table, "reached", plan->target_kind == TARGET_NONE ? NAN : (double)aggregate->reached);
        add_exact(&table, "diverged", (double)aggregate->outcome_counts[OUTCOME_DIVERGED]);
        add_exact(&table, "failed",
                  (double)(aggregate->outcome_counts[OUTCOME_FAILED] +
                           aggregate->outcome_counts[OUTCOME_UNFINISHED]));
        table_text(&table, "virtual_time",
                   aggregate->has_median ? bool_text(ranking->outcomes[aggregate->median_run].virtual_time)
                                         : NULL);
        if (aggregate->baseline)
            table_text(&table, "baseline", aggregate->baseline->combination->label);
        for (size_t k = 0; k < ranking->figure_count; k++)
            add_figure(&table, ranking, aggregate, &ranking->figures[k]);
        table_end_row(&table);
    }
    return table;
}

struct table runs_table(struct arena *arena, const struct ranking *ranking) {
    const struct sweep_plan *plan = ranking->plan;
    struct table table = {.arena = arena};
    for (size_t run = 0; run < plan_runs(plan); run++) {
        const struct outcome *outcome = &ranking->outcomes[run];
        add_settings(&table, plan, &plan->combinations[run / plan->seed_count]);
        table_number(&table, "seed", arena_printf(arena, "%" PRId64, plan->seeds[run % plan->seed_count]));
        table_text(&table, "status", outcome->status);
        table_text(&table, "reached", plan->target_kind == TARGET_NONE ? NULL : bool_text(outcome->reached));
        table_text(&table, "virtual_time",
                   outcome_is_finished(outcome) ? bool_text(outcome->virtual_time) : NULL);
        for (const struct figure *figure = ranking->figures;
             figure < ranking->figures + ranking->figure_count; figure++) {
            add_exact(&table, column_of(arena, figure), outcome_figure(outcome, figure));
            if (figure->stat != STAT_REJECTED)
                continue;
            table_text(&table, "folder", plan_run_folder(arena, plan, run));
            table_text(&table, "message", outcome->message);
        }
        table_end_row(&table);
    }
    return table;
}
