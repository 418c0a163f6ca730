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

static json_t *describe_figures(const struct histogram *counts, int64_t bound) {
    const struct staleness_figures figures = histogram_figures(counts, bound);
    json_t *object = json_object();
    put_figure(object, "mean", figures.mean);
    put_figure(object, "median", figures.median);
    put_figure(object, "std", figures.deviation);
    put(object, "max", isnan(figures.highest) ? NULL : json_integer((json_int_t)figures.highest));
    put_figure(object, "pct_over_bound", figures.percent_over);
    return object;
}

static json_t *describe_worker(const struct run *all, const struct server *hub, const struct seat *of) {
    json_t *object = with_verdicts(describe_figures(&of->staleness, hub->face.bound), of->pushes);
    put_count(object, "worker", of->worker);
    put_count(object, "steps", of->steps);
    put_figure(object, "compute_seconds", all->members[of->worker].compute_seconds);
    put_figure(object, "wait_seconds", all->members[of->worker].wait_seconds);
    return object;
}

static json_t *describe_staleness(const struct server_results *outcome, const struct run *all,
                                  const struct server *hub) {
    const int64_t bound = hub->face.bound;
    struct arena scratch = {0};
    const struct bar *bars = histogram_bars(&outcome->total.staleness, &scratch);
    json_t *counts = json_array(), *workers = json_array(), *object = json_object();
    uint64_t overflow = 0;
    for (const struct bar *each = bars; each < bars + outcome->total.staleness.used; each++) {
        if (each->staleness >= MAX_HISTOGRAM_ENTRIES) {
            overflow += each->pushes;
            continue;
        }
        while (json_array_size(counts) < each->staleness)
            json_array_append_new(counts, json_integer(0));
        json_array_append_new(counts, json_integer((json_int_t)each->pushes));
    }
    arena_free(&scratch);
    for (uint32_t index = 0; index < hub->face.workers; index++)
        json_array_append_new(workers, describe_worker(all, hub, &hub->seats[index]));
    put(object, "bound", bound < 0 ? NULL : json_integer(bound));
    put(object, "combined", describe_figures(&outcome->total.staleness, bound));
    put(object, "per_worker", workers);
    put(object, "histogram", counts);
    put_count(object, "histogram_overflow", overflow);
    return object;
}

static json_t *describe_best(const struct metrics_row *best) {
    if (!isfinite(best->validation_loss))
        return NULL;
    return json_pack("{s:I, s:I, s:f}", "version", (json_int_t)best->version, "steps",
                     (json_int_t)best->steps, "validation_loss", best->validation_loss);
}

static void put_server(json_t *object, const struct server_results *own, const struct run *all,
                       const struct server *hub) {
    const struct ledger *book = &all->ledgers[hub->spec->index];
    const struct seat *total = &own->total;
    put(object, "policy", json_string(hub->spec->policy->name));
    put_count(object, "version", own->version);
    put_count(object, "invalid_steps", total->invalid_steps);
    put_count(object, "rejected_steps", total->rejected_steps);
    put_figure(object, "rejected_share", (double)total->rejected_steps / (double)hub->steps);
    put(object, "pushes", with_verdicts(json_object(), total->pushes));
    put(object, "pulls",
        json_pack("{s:I, s:I}", "renewed", (json_int_t)hub->renewals, "unchanged",
                  (json_int_t)(hub->pulls - hub->renewals)));
    put(object, "bytes",
        json_pack("{s:I, s:I}", "pushed", (json_int_t)total->bytes_pushed, "pulled",
                  (json_int_t)total->bytes_pulled));
    put_figure(object, "weight_norm", floats_norm(own->values->weights, hub->spec->plan->weights));
    put(object, "server",
        json_pack("{s:o, s:o}", "push_seconds", json_figure(book->push_seconds), "pull_seconds",
                  json_figure(book->pull_seconds)));
    put(object, "staleness", describe_staleness(own, all, hub));
}

static json_t *describe_servers(const struct results *outcome, const struct run *all) {
    json_t *servers = json_object();
    for (uint32_t i = 0; i < outcome->server_count; i++) {
        const struct server *hub = &all->post.servers[i];
        json_t *object = json_object();
        put_count(object, "steps", hub->steps);
        put_count(object, "samples", hub->samples);
        put_server(object, &outcome->servers[i], all, hub);
        put(servers, hub->spec->name, object);
    }
    return servers;
}

static json_t *describe_roles(const struct run *all) {
    json_t *roles = json_object();
    for (const struct role_spec *role = all->work->roles; role < all->work->roles + all->work->role_count;
         role++) {
        uint64_t steps = 0;
        double computing = 0, waiting = 0;
        for (uint32_t index = role->first; index < role->first + role->count; index++) {
            steps += all->post.desks[index].steps;
            computing += all->members[index].compute_seconds;
            waiting += all->members[index].wait_seconds;
        }
        put(roles, role->name,
            json_pack("{s:I, s:I, s:I, s:o, s:o}", "first_worker", (json_int_t)role->first, "count",
                      (json_int_t)role->count, "steps", (json_int_t)steps, "compute_seconds",
                      json_figure(computing), "wait_seconds", json_figure(waiting)));
    }
    return roles;
}

static json_t *describe_queues(const struct run *all) {
    json_t *queues = json_object();
    for (const struct queue *each = all->post.queues; each < all->post.queues + all->work->queue_count;
         each++)
        put(queues, each->spec->name,
            json_pack("{s:I, s:I, s:I, s:I}", "put", (json_int_t)each->put, "taken", (json_int_t)each->taken,
                      "dropped", (json_int_t)each->dropped, "left", (json_int_t)each->count));
    return queues;
}

static json_t *describe_metrics(const struct run *all) {
    json_t *metrics = json_object();
    for (uint32_t i = 0; i < all->work->metric_count; i++) {
        const struct gauge *each = &all->post.gauges[i];
        json_t *object = json_object();
        put_count(object, "count", each->count);
        put_figure(object, "mean", each->sum / (double)each->count);
        put_figure(object, "last", each->count > 0 ? each->last : (double)NAN);
        put(metrics, all->work->metrics[i].name, object);
    }
    return metrics;
}

static json_t *describe_run(const struct results *outcome, const struct run *all) {
    const struct job *work = all->work;
    const struct station *post = &all->post;
    json_t *object = json_pack("{s:i, s:s}", "format", FORMAT, "status", ending_names[outcome->status]);
    put(object, "message", *outcome->message ? json_string(outcome->message) : NULL);
    put(object, "name", json_string(work->set.name));
    put(object, "executor", json_string(all->executor));
    put(object, "virtual_time", json_boolean(all->virtual_time));
    put_count(object, "workers", work->set.workers);
    put_count(object, "seed", work->set.seed);
    put_count(object, "steps", post->steps);
    put_count(object, "samples", post->samples);
    put_figure(object, "train_seconds", all->seconds);
    put_figure(object, "samples_per_second", (double)post->samples / all->seconds);
    put_figure(object, "steps_per_second", (double)post->steps / all->seconds);
    put_figure(object, "waiting_share", outcome->waiting_share);
    put_figure(object, "train_loss", all->last_row.train_loss);
    put(object, "test", scores_json(&outcome->test, work->main->recipe.form));
    put(object, "early_stopping", describe_best(&all->watch.best_row));
    if (setting(&work->set, "roles")) {
        put(object, "metrics", describe_metrics(all));
        put(object, "roles", describe_roles(all));
        put(object, "queues", describe_queues(all));
    }
    if (work->named)
        put(object, "servers", describe_servers(outcome, all));
    else
        put_server(object, outcome->servers, all, post->main);
    return object;
}

bool summary_write(const struct results *outcome, const struct run *all, const char *path,
                   struct error *error) {
    struct output_file file;
    if (!output_open(&file, path, true, error))
        return false;
    json_t *summary = describe_run(outcome, all);
    json_dumpf(summary, file.stream, JSON_INDENT(1) | JSON_REAL_PRECISION(12));
    fputc('\n', file.stream);
    json_decref(summary);
    return output_close(&file, error);
}
