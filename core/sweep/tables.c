/* Lays out a sweep's results as tables and captions. */
#include "core/sweep/results.h"

#include "core/report/text.h"
#include "core/store/folder.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>

static const struct {
    const char *column, *title;
    bool is_share;
} stats[STAT_COUNT] = {
    [STAT_TIME_TO_TARGET] = {"time_to_target", "time to target (s)", false},
    [STAT_STEPS_TO_TARGET] = {"steps_to_target", "steps to target", false},
    [STAT_METRIC] = {"final_metric", "final metric", false},
    [STAT_TRAIN_LOSS] = {"train_loss", "training loss", false},
    [STAT_TEST_LOSS] = {"test_loss", "test loss", false},
    [STAT_ACCURACY] = {"test_accuracy", "accuracy (%)", true},
    [STAT_NORM] = {"weight_norm", "weight norm", false},
    [STAT_SECONDS] = {"train_seconds", "time (s)", false},
    [STAT_STALENESS] = {"staleness", "staleness", false},
    [STAT_WAITING] = {"waiting_share", "waiting (%)", true},
    [STAT_REJECTED] = {"rejected_share", "rejected (%)", true},
};

const char *interval_text(struct arena *arena, struct interval interval, enum statistic stat) {
    if (!isfinite(interval.mean))
        return NULL;
    const double scale = stats[stat].is_share ? 100 : 1, mean = scale * interval.mean;
    const double margin = scale * interval.margin, size = fmax(fabs(mean), margin);
    const bool no_margin = !isfinite(margin) || size == 0;
    if (!stats[stat].is_share && size > 0 && (size < 1e-3 || size >= 1e7))
        return arena_printf(arena, no_margin ? "%.2e" : "%.2e ± %.1e", mean, margin);
    if (stat == STAT_STEPS_TO_TARGET || size >= 1000)
        return arena_printf(arena, no_margin ? "%s" : "%s ± %s", text_count(arena, mean),
                            text_count(arena, margin));
    /* The mean gets three significant digits, and the margin the same decimal places. */
    const int places = stats[stat].is_share ? 1 : size == 0 ? 0 : 2 - (int)floor(log10(size));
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

static void add_ranking_row(struct table *table, const struct ranking *ranking,
                            const struct aggregate *aggregate, bool links) {
    struct arena *arena = table->arena;
    const struct sweep_plan *plan = ranking->plan;
    const bool has_target = plan->target_kind != TARGET_NONE;
    const bool on_workers = plan->target_kind == TARGET_METRIC && !ranking->target_is_score;
    table_number(table, "#", arena_printf(arena, "%zu", table->rows + 1));
    struct table_cell *label = table_text(table, "combination", aggregate->combination->label);
    if (links && aggregate->has_median)
        label->link =
            arena_printf(arena, "%s/" REPORT_FILE, plan_run_folder(arena, plan, aggregate->median_run));
    table_number(table, "reached",
                 has_target ? arena_printf(arena, "%zu/%zu", aggregate->reached, plan->seed_count) : NULL);
    for (enum statistic stat = 0; stat < STAT_COUNT; stat++) {
        const char *title = stats[stat].title, *text = interval_text(arena, aggregate->stats[stat], stat);
        if (stat == STAT_TIME_TO_TARGET && has_target && aggregate->reached == 0 && aggregate->has_median)
            text = "never";
        if (stat == STAT_SECONDS)
            title = arena_printf(arena, "%s (s)", ranking->clock);
        if (stat == STAT_METRIC && on_workers)
            title = arena_printf(arena, "last %s", plan->target.name);
        const bool hidden = (stat == STAT_TRAIN_LOSS && (ranking->final_loss != stat || on_workers)) ||
                            (stat == STAT_METRIC && !on_workers) || (stat == STAT_SECONDS && has_target);
        table_number(table, title, hidden ? NULL : text);
        for (size_t i = 0; stat == STAT_ACCURACY && i < ranking->scores.count; i++)
            table_number(table, text_score(ranking->scores.names[i]),
                         interval_text(arena, aggregate->scores[i], STAT_METRIC));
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

static bool has_column(const struct sweep_plan *plan, size_t stat) {
    return stat != STAT_METRIC || plan->target_kind == TARGET_METRIC;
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
        for (size_t stat = 0; stat < STAT_COUNT; stat++) {
            if (!has_column(plan, stat))
                continue;
            add_exact(&table, stats[stat].column, aggregate->stats[stat].mean);
            add_exact(&table, arena_printf(arena, "%s_ci95", stats[stat].column),
                      aggregate->stats[stat].margin);
        }
        for (size_t k = 0; k < ranking->scores.count; k++) {
            add_exact(&table, arena_printf(arena, "test_%s", ranking->scores.names[k]),
                      aggregate->scores[k].mean);
            add_exact(&table, arena_printf(arena, "test_%s_ci95", ranking->scores.names[k]),
                      aggregate->scores[k].margin);
        }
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
        for (size_t stat = 0; stat < STAT_COUNT; stat++)
            if (has_column(plan, stat))
                add_exact(&table, stats[stat].column, outcome->stats[stat]);
        table_text(&table, "folder", plan_run_folder(arena, plan, run));
        table_text(&table, "message", outcome->message);
        for (size_t k = 0; k < ranking->scores.count; k++)
            add_exact(&table, arena_printf(arena, "test_%s", ranking->scores.names[k]),
                      outcome_score(outcome, ranking->scores.names[k]));
        table_end_row(&table);
    }
    return table;
}
