/* summary.json. docs/output.md describes each field. */
#include "core/exec/results.h"

#include "core/engine/vector.h"

#include <math.h>

enum {
    FORMAT = 1,
    MAX_HISTOGRAM_ENTRIES = 100000
};

static void put(json_t *object, const char *key, json_t *value) {
    json_object_set_new(object, key, value ? value : json_null());
}

static void put_count(json_t *object, const char *key, uint64_t count) {
    put(object, key, json_integer((json_int_t)count));
}

static void put_figure(json_t *object, const char *key, double figure) {
    put(object, key, json_figure(figure));
}

static json_t *with_verdicts(json_t *object, const uint64_t *pushes) {
    for (size_t kind = 0; kind < VERDICT_KINDS; kind++)
        put_count(object, verdict_names[kind], pushes[kind]);
    return object;
}

static json_t *describe_figures(const histogram *counts, int64_t bound) {
    const staleness_figures figures = histogram_figures(counts, bound);
    json_t *object = json_object();
    put_figure(object, "mean", figures.mean);
    put_figure(object, "median", figures.median);
    put_figure(object, "std", figures.deviation);
    put(object, "max", isnan(figures.highest) ? NULL : json_integer((json_int_t)figures.highest));
    put_figure(object, "pct_over_bound", figures.percent_over);
    return object;
}

static json_t *describe_worker(const run *all, uint32_t index) {
    const seat *of = &all->hub.seats[index];
    json_t *object = with_verdicts(describe_figures(&of->staleness, all->hub.face.bound), of->pushes);
    put_count(object, "steps", of->steps);
    put_figure(object, "compute_seconds", all->members[index].compute_seconds);
    put_figure(object, "wait_seconds", all->members[index].wait_seconds);
    return object;
}

static json_t *describe_staleness(const results *outcome, const run *all) {
    const int64_t bound = all->hub.face.bound;
    arena scratch = {0};
    const bar *bars = histogram_bars(&outcome->total.staleness, &scratch);
    json_t *counts = json_array(), *workers = json_array(), *object = json_object();
    uint64_t overflow = 0;
    for (const bar *each = bars; each < bars + outcome->total.staleness.used; each++) {
        if (each->staleness >= MAX_HISTOGRAM_ENTRIES) {
            overflow += each->pushes;
            continue;
        }
        while (json_array_size(counts) < each->staleness)
            json_array_append_new(counts, json_integer(0));
        json_array_append_new(counts, json_integer((json_int_t)each->pushes));
    }
    arena_free(&scratch);
    for (uint32_t index = 0; index < all->work->set.workers; index++)
        json_array_append_new(workers, describe_worker(all, index));
    put(object, "bound", bound < 0 ? NULL : json_integer(bound));
    put(object, "combined", describe_figures(&outcome->total.staleness, bound));
    put(object, "per_worker", workers);
    put(object, "histogram", counts);
    put_count(object, "histogram_overflow", overflow);
    return object;
}

static json_t *describe_best(const metrics_row *best) {
    if (!isfinite(best->validation_loss))
        return NULL;
    return json_pack("{s:I, s:I, s:f}", "version", (json_int_t)best->version, "steps",
                     (json_int_t)best->steps, "validation_loss", best->validation_loss);
}

static json_t *describe_run(const results *outcome, const run *all) {
    const job *work = all->work;
    const server *hub = &all->hub;
    json_t *object = json_pack("{s:i, s:s}", "format", FORMAT, "status", ending_names[outcome->status]);
    put(object, "message", *outcome->message ? json_string(outcome->message) : NULL);
    put(object, "name", json_string(work->set.name));
    put(object, "policy", json_string(work->policy->name));
    put(object, "executor", json_string(all->executor));
    put(object, "virtual_time", json_boolean(all->virtual_time));
    put_count(object, "workers", work->set.workers);
    put_count(object, "seed", work->set.seed);
    put_count(object, "version", outcome->version);
    put_count(object, "steps", hub->steps);
    put_count(object, "invalid_steps", outcome->total.invalid_steps);
    put_count(object, "rejected_steps", outcome->total.rejected_steps);
    put_count(object, "samples", hub->samples);
    put_figure(object, "train_seconds", all->seconds);
    put_figure(object, "samples_per_second", (double)hub->samples / all->seconds);
    put_figure(object, "steps_per_second", (double)hub->steps / all->seconds);
    put_figure(object, "waiting_share", outcome->waiting_share);
    put_figure(object, "rejected_share", (double)outcome->total.rejected_steps / (double)hub->steps);
    put(object, "pushes", with_verdicts(json_object(), outcome->total.pushes));
    put(object, "bytes",
        json_pack("{s:I, s:I}", "pushed", (json_int_t)outcome->total.bytes_pushed, "pulled",
                  (json_int_t)outcome->total.bytes_pulled));
    put_figure(object, "train_loss", all->last_row.train_loss);
    put_figure(object, "weight_norm", floats_norm(outcome->values->weights, hub->face.count));
    put(object, "test", scores_json(&outcome->test, &work->data.form));
    put(object, "early_stopping", describe_best(&all->watch.best_row));
    put(object, "server",
        json_pack("{s:o, s:o}", "push_seconds", json_figure(all->push_seconds), "pull_seconds",
                  json_figure(all->pull_seconds)));
    put(object, "staleness", describe_staleness(outcome, all));
    return object;
}

bool summary_write(const results *outcome, const run *all, const char *path, failure *error) {
    output file;
    if (!output_open(&file, path, true, error))
        return false;
    json_t *summary = describe_run(outcome, all);
    json_dumpf(summary, file.stream, JSON_INDENT(1) | JSON_REAL_PRECISION(12));
    fputc('\n', file.stream);
    json_decref(summary);
    return output_close(&file, error);
}
