/* Checks the `sweep` section. */
#include "core/sweep/plan.h"

#include "core/base/spelling.h"
#include "core/model/score_list.h"

#include <inttypes.h>
#include <string.h>

static const sspfw_option target_options[] = {
    {"accuracy", SSPFW_NUMBER, SSPFW_ABOVE_MIN, .min = 0, .max = 1,
     .help = "the test accuracy to reach, as a share of 1"},
    {"loss", SSPFW_NUMBER, .help = "the test loss to get down to, or the training loss with no test rows"},
    TARGET_OPTIONS,
    {0}};

const sspfw_option sweep_options[] = {
    {"grid", SSPFW_ANY, .help = "dotted keys, each with a list of values; every combination is run"},
    {"cases", SSPFW_ANY,
     .help = "a list of mappings from dotted keys to values that go together, each with an optional `name`"},
    {"seeds", SSPFW_INT, SSPFW_LIST, .min = 0, .max = SSPFW_UNLIMITED,
     .help = "a list of seeds, or how many to take, counting up from `seed`"},
    {"target", SSPFW_SECTION, .help = "combinations are ranked by their time to reach it",
     .fields = target_options},
    {"best_of", SSPFW_TEXT, SSPFW_LIST, .help = "keys of the grid of which only the best value is shown"},
    {"baseline", SSPFW_TEXT, .help = "the name of a case, with which the others are compared seed by seed"},
    {0}};

/* As config_find, but a null value counts as missing. */
static const sspfw_value *find_non_null(const sspfw_value *section, const char *key) {
    const sspfw_value *value = config_find(section, key);
    return value && value->type != SSPFW_VALUE_NULL ? value : NULL;
}

static bool check_key(const sspfw_value *item, struct error *error) {
    if (strcmp(item->name, "seed") == 0)
        return refuse_at(error, item, "list seeds in `sweep.seeds`, so that results are averaged over them");
    if (strcmp(item->name, "sweep") == 0 || key_is_under(item->name, "sweep"))
        return refuse_at(error, item, "a sweep cannot vary its own section");
    return true;
}

static bool check_grid(const sspfw_value *grid, struct error *error) {
    if (grid->type != SSPFW_VALUE_SECTION)
        return refuse_at(error, grid,
                         "`sweep.grid` must map keys to lists, as in `{optimizer.lr: [0.1, 0.01]}`");
    for (uint64_t i = 0; i < grid->count; i++) {
        const sspfw_value *values = grid->items[i];
        if (!check_key(values, error))
            return false;
        if (values->type != SSPFW_VALUE_LIST || values->count == 0)
            return refuse_at(error, values,
                             "`%.100s` in `sweep.grid` needs a list of one or more values, as in "
                             "`optimizer.lr: [0.1, 0.01]`",
                             values->name);
        for (uint64_t earlier = 0; earlier < i; earlier++)
            if (key_is_under(grid->items[earlier]->name, values->name))
                return refuse_at(error, values, "`%.100s` would undo `%.100s`; put it first in `sweep.grid`",
                                 values->name, grid->items[earlier]->name);
    }
    return true;
}

static bool check_cases(const sspfw_value *cases, struct error *error) {
    if (cases->type != SSPFW_VALUE_LIST || cases->count == 0)
        return refuse_at(error, cases, "`sweep.cases` must be a list of one or more mappings");
    for (uint64_t i = 0; i < cases->count; i++) {
        const sspfw_value *settings = cases->items[i], *name = find_non_null(settings, "name");
        if (settings->type != SSPFW_VALUE_SECTION)
            return refuse_at(error, settings, "a case must be a mapping, as in `{name: alone, workers: 1}`");
        if (name && (!name->text || !*name->text))
            return refuse_at(error, name, "the `name` of a case must be text");
        for (uint64_t k = 0; k < settings->count; k++)
            if (!check_key(settings->items[k], error))
                return false;
    }
    return true;
}

/* The config is not checked yet, so its seed may be a whole number written as 1e3. One that is not valid is
 * refused later, with the rest of the config. */
static int64_t first_seed(const sspfw_value *config) {
    const sspfw_value *seed = config_find(config, "seed");
    if (seed && seed->type == SSPFW_VALUE_NUMBER)
        return seed->number >= 0 && seed->number < 0x1p63 ? (int64_t)seed->number : 0;
    return seed && seed->type == SSPFW_VALUE_INT ? seed->integer : 0;
}

static bool read_seeds(struct arena *arena, const sspfw_value *checked, struct sweep_plan *plan,
                       struct error *error) {
    const sspfw_value *written = find_non_null(plan->config, "sweep.seeds"),
                      *list = find_non_null(checked, "seeds");
    const bool is_list = written && written->type == SSPFW_VALUE_LIST;
    const uint64_t count = !written ? 1 : is_list ? written->count : (uint64_t)list->items[0]->integer;
    if (count < 1 || count > MAX_SEEDS)
        return refuse_at(error, written, "`sweep.seeds` must give from 1 to %d seeds, not %" PRIu64,
                         MAX_SEEDS, count);
    plan->seed_count = count;
    plan->seeds = arena_alloc(arena, count, sizeof *plan->seeds);
    const int64_t start = first_seed(plan->config);
    if (!is_list && start > INT64_MAX - (int64_t)(count - 1))
        return refuse_at(error, written,
                         "%" PRIu64 " seeds from %" PRId64
                         " on go past the largest seed; lower `seed`, or list them",
                         count, start);
    for (uint64_t i = 0; i < count; i++) {
        plan->seeds[i] = is_list ? list->items[i]->integer : start + (int64_t)i;
        for (uint64_t earlier = 0; is_list && earlier < i; earlier++)
            if (plan->seeds[earlier] == plan->seeds[i])
                return refuse_at(error, written->items[i], "seed %" PRId64 " is listed twice",
                                 plan->seeds[i]);
    }
    return true;
}

static bool read_target(const sspfw_value *checked, struct sweep_plan *plan, struct error *error) {
    const sspfw_value *written = find_non_null(plan->config, "sweep.target");
    struct target *target = &plan->target;
    if (!written)
        return true;
    if (!target_read(target, find_non_null(checked, "target")))
        return refuse_at(error, written, "`sweep.target` must be either " TARGET_FORMS);
    if (!config_is_name(target->name))
        return refuse_at(error, written,
                         "`%.100s` cannot be a worker's metric, or a model's: " CONFIG_NAME_RULE,
                         target->name);
    plan->target_kind = !target->is_score || score_is_extra(target->name) ? TARGET_METRIC
                        : target->rising                                  ? TARGET_ACCURACY
                                                                          : TARGET_LOSS;
    return true;
}

/* Sets `tuned` for each key of the grid that `keys` lists. */
static bool read_best_of(struct arena *arena, const sspfw_value *keys, struct sweep_plan *plan, bool *tuned,
                         struct error *error) {
    for (uint64_t i = 0; keys && i < keys->count; i++) {
        struct spelling search = {.word = keys->items[i]->text};
        size_t key = 0;
        for (; key < plan->key_count && strcmp(plan->grid->items[key]->name, search.word) != 0; key++)
            spelling_offer(&search, plan->grid->items[key]->name);
        if (key == plan->key_count)
            return refuse_at(
                error, keys->items[i], "`%.100s` in `sweep.best_of` is not a key of the grid%s", search.word,
                search.nearest ? arena_printf(arena, "; did you mean `%.100s`?", search.nearest) : "");
        tuned[key] = true;
        plan->best_of = i ? arena_printf(arena, "%s and %s", plan->best_of, search.word) : search.word;
    }
    return true;
}

static bool read_baseline(struct arena *arena, const sspfw_value *name, struct sweep_plan *plan,
                          struct error *error) {
    if (!name)
        return true;
    struct spelling search = {.word = name->text};
    for (struct combination *each = plan->combinations; each < plan->combinations + plan->count; each++) {
        const char *own = each->case_label && *each->case_label ? each->case_label : each->label;
        each->is_baseline = strcmp(own, name->text) == 0 || strcmp(each->label, name->text) == 0;
        plan->baseline = each->is_baseline ? name->text : plan->baseline;
        spelling_offer(&search, own);
    }
    return plan->baseline ||
           refuse_at(
               error, name,
               "`%.100s` in `sweep.baseline` is neither the name of a case nor a combination; %s", name->text,
               search.nearest ? arena_printf(arena, "did you mean `%.100s`?", search.nearest)
                              : arena_printf(arena, "the first is `%.100s`", plan->combinations->label));
}

static bool check_size(const sspfw_value *section, const sspfw_value *cases, const struct sweep_plan *plan,
                       struct error *error) {
    double count = cases ? (double)cases->count : 1;
    for (size_t key = 0; key < plan->key_count; key++)
        count *= (double)plan->grid->items[key]->count;
    if (count <= MAX_COMBINATIONS && count * (double)plan->seed_count <= MAX_RUNS)
        return true;
    return refuse_at(
        error, section,
        "this sweep has %.15g combinations and %.15g runs, over the limits of %d and %d; split it up", count,
        count * (double)plan->seed_count, MAX_COMBINATIONS, MAX_RUNS);
}

bool plan_read(struct arena *arena, const sspfw_value *config, struct sweep_plan *plan, struct error *error) {
    const sspfw_value *section = find_non_null(config, "sweep");
    if (!section)
        return refuse_at(error, config,
                         "there is no `sweep` section; add one such as "
                         "`sweep: {grid: {policy: [asgd, ssp]}, seeds: 3}`");
    const sspfw_value *checked = config_check(arena, section, sweep_options, NULL, error);
    if (!checked)
        return false;
    const sspfw_value *grid = find_non_null(section, "grid"), *cases = find_non_null(section, "cases");
    if ((grid && !check_grid(grid, error)) || (cases && !check_cases(cases, error)))
        return false;
    *plan = (struct sweep_plan){.config = config, .grid = grid, .key_count = grid ? grid->count : 0};
    bool *tuned = arena_alloc(arena, plan->key_count, sizeof *tuned);
    plan->tuned = tuned;
    return read_seeds(arena, checked, plan, error) && read_target(checked, plan, error) &&
           read_best_of(arena, find_non_null(checked, "best_of"), plan, tuned, error) &&
           check_size(section, cases, plan, error) && plan_expand(arena, plan, cases, error) &&
           read_baseline(arena, find_non_null(checked, "baseline"), plan, error);
}

const char *plan_run_folder(struct arena *arena, const struct sweep_plan *plan, size_t run) {
    return arena_printf(arena, "runs/%s/seed-%" PRId64, plan->combinations[run / plan->seed_count].folder,
                        plan->seeds[run % plan->seed_count]);
}
