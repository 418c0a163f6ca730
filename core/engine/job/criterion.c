/* Finding a score or a metric by its name, and explaining why a name is of no use. */
#include "core/engine/job/criterion.h"

#include "core/base/spelling.h"

enum {
    LISTED_CHOICES = 24 /* the most that an error names */
};

/* Why one of sspfw's own scores does not apply, or NULL if `name` is not one. */
static const char *requirement(const char *name) {
    static const char *const needs[][2] = {
        {"accuracy", "classes, and a model with an output for each"},
        {"auc", "two classes, and a model with an output for each or one for both"},
        {"rmse", "a regression, and a model with an output for each target"},
        {"r2", "a regression with one target, and a model with one output"},
        {"perplexity", "a class for each position, and a model trained by cross-entropy"}};
    for (size_t i = 0; i < sizeof needs / sizeof *needs; i++)
        if (strcmp(needs[i][0], name) == 0)
            return needs[i][1];
    return NULL;
}

/* `missing_rows` is NULL if there are rows to measure scores on, and otherwise says which are missing. */
static bool refuse_name(const struct job *job, const struct score_list *scores, const char *name,
                        const char *missing_rows, const sspfw_value *at, struct error *error) {
    struct arena arena = {0};
    struct spelling search = {.word = name};
    const uint32_t usable_scores = missing_rows ? 0 : scores->count,
                   count = usable_scores + job->metric_count;
    const char *choices = "";
    for (uint32_t i = 0; i < count; i++) {
        const char *choice = i < usable_scores ? scores->items[i].name : job->metrics[i - usable_scores].name;
        spelling_offer(&search, choice);
        if (i < LISTED_CHOICES)
            choices = arena_printf(&arena, "%s%s`%s`", choices, i ? ", " : "", choice);
    }
    choices = count == 0 ? ""
                         : arena_printf(&arena, "\nThe choices are %s%s", choices,
                                        count > LISTED_CHOICES ? " and more" : "");
    if (missing_rows && (requirement(name) || score_find(scores, name)))
        refuse_at(error, at, "`%s` is measured on %s%s", name, missing_rows, choices);
    else if (requirement(name))
        refuse_at(error, at, "this run has no %s: `%s` needs %s%s", score_title(name), name,
                  requirement(name), choices);
    else
        refuse_at(error, at, "no worker or model has a metric `%.100s`%s%s", name,
                  search.nearest && spelling_is_close(&search)
                      ? arena_printf(&arena, "; did you mean `%s`?", search.nearest)
                      : "",
                  choices);
    arena_free(&arena);
    return false;
}

/* Leaves the direction of a workers' metric unset, since they declare none. */
static bool find(struct criterion *criterion, const struct job *job, const char *name, bool is_score,
                 const char *missing_rows, const sspfw_value *at, struct error *error) {
    *criterion = (struct criterion){name, .score = NONE, .metric = is_score ? NONE : job_metric(job, name)};
    if (criterion->metric != NONE)
        return true;
    const struct score_list scores = score_list(&job->main_server->model, NULL);
    const struct score *score = score_find(&scores, name);
    if (!score || missing_rows)
        return refuse_name(job, &scores, name, missing_rows, at, error);
    criterion->score = (uint32_t)(score - scores.items);
    criterion->higher_is_better = score->higher_is_better;
    return true;
}

static bool set_direction(struct criterion *criterion, bool higher_is_better, const char *correction,
                          const sspfw_value *at, struct error *error) {
    if (criterion->score != NONE && criterion->higher_is_better != higher_is_better)
        return refuse_at(error, at, "a %s `%s` is better; write `%s`", higher_is_better ? "lower" : "higher",
                         criterion->name, correction);
    criterion->higher_is_better = higher_is_better;
    return true;
}

bool criterion_of_target(struct criterion *criterion, const struct job *job, const struct target *target,
                         const sspfw_value *section, struct error *error) {
    const char *missing_rows = !job->main_server->uses_dataset
                                   ? "test rows, and no server is scored on any; aim at a `metric`"
                               : job_test_rows(job) == 0 ? "test rows, and the dataset has none"
                                                         : NULL;
    /* Configs of release 0.1.0 may aim at an accuracy that their model's outputs do not give. They never
     * reach it. */
    if (target->is_score && strcmp(target->name, "accuracy") == 0 && !missing_rows &&
        job->dataset.row_format.task == SSPFW_CLASSIFICATION && !model_classifies(&job->main_server->model)) {
        *criterion = (struct criterion){target->name, .score = NONE, .metric = NONE};
        return true;
    }
    return find(criterion, job, target->name, target->is_score, missing_rows, section, error) &&
           set_direction(criterion, target->rising, target->rising ? "at_most" : "at_least", section, error);
}

bool criterion_of_early_stopping(struct criterion *criterion, const struct job *job, struct error *error) {
    const sspfw_value *section = setting(&job->settings, "train.early_stopping");
    const sspfw_value *metric = section_value(section, "metric"), *mode = section_value(section, "mode");
    const char *missing_rows =
        job->built_in_role ? NULL
                           : "held-out rows, which only the built-in worker has; name a workers' `metric`";
    if (!find(criterion, job, metric ? metric->text : "loss", !metric, missing_rows,
              metric ? metric : section, error))
        return false;
    if (!mode)
        return criterion->score != NONE ||
               refuse_at(error, metric,
                         "workers do not say which way `%s` improves; add `mode: max` or `mode: min`",
                         criterion->name);
    const bool maximize = strcmp(mode->text, "max") == 0;
    return set_direction(criterion, maximize, maximize ? "mode: min" : "mode: max", mode, error);
}
