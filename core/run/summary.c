/* summary.json. docs/output.md describes each field. */
#include <math.h>
#include <stdlib.h>

#include "core/base/compare.h"
#include "core/run/results.h"
#include "core/store/json.h"

static const int summary_format = 1;
static const uint64_t max_histogram_entries = 100000;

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

static json_t *describe_histogram(const struct histogram *histogram, int64_t bound) {
    const struct staleness_summary figures = histogram_summary(histogram, bound);
    json_t *object = json_object();
    put_figure(object, "mean", figures.mean);
    put_figure(object, "median", figures.median);
    put_figure(object, "std", figures.deviation);
    put(object, "max", isnan(figures.highest) ? NULL : json_integer((json_int_t)figures.highest));
    put_figure(object, "pct_over_bound", figures.percent_over);
    return object;
}

/* One worker's pushes to a server, and its times. */
struct worker_record {
    uint32_t number;
    const struct push_statistics *statistics;
    double compute_seconds, wait_seconds;
};

static struct worker_record worker_record(const struct run *run, const struct server *server,
                                          uint32_t number) {
    static const struct push_statistics none = {0};
    if (!server->population) {
        const struct server_worker *worker = &server->workers[number];
        const struct worker_times *times = &run->workers[worker->index].times;
        return (struct worker_record){worker->index, &worker->statistics, times->compute_seconds,
                                      times->wait_seconds};
    }
    const struct participant *participant = population_find(server->population, number);
    return participant ? (struct worker_record){number, &participant->statistics,
                                                participant->compute_seconds, participant->wait_seconds}
                       : (struct worker_record){number, &none, 0, 0};
}

static json_t *describe_workers(const struct run *run, const struct server *server) {
    json_t *workers = json_array();
    for (uint32_t number = 0; number < server->abi.workers; number++) {
        const struct worker_record record = worker_record(run, server, number);
        json_t *object = with_verdicts(describe_histogram(&record.statistics->staleness, server->abi.bound),
                                       record.statistics->pushes);
        put_count(object, "worker", record.number);
        put_count(object, "steps", record.statistics->steps);
        put_figure(object, "compute_seconds", record.compute_seconds);
        put_figure(object, "wait_seconds", record.wait_seconds);
        json_array_append_new(workers, object);
    }
    return workers;
}

/* For each of a worker's figures: its percentiles from 0 to 100, over the workers that have pushed. */
static json_t *describe_quantiles(const struct run *run, const struct server *server) {
    static const char *const names[] = {
        "mean",  "median",          "std",         "max", "accepted", "rejected", "invalid",
        "steps", "compute_seconds", "wait_seconds"};
    enum {
        FIGURES = sizeof names / sizeof *names
    };
    const uint64_t most = server->population ? server->population->count : server->abi.workers;
    struct arena scratch = {0};
    double *columns = arena_alloc(&scratch, FIGURES * most, sizeof *columns);
    uint64_t count = 0;
    for (uint32_t i = 0; i < most; i++) {
        const struct worker_record record =
            worker_record(run, server, server->population ? server->population->participants[i].number : i);
        const struct push_statistics *statistics = record.statistics;
        if (statistics->staleness.used == 0)
            continue;
        const struct staleness_summary staleness = histogram_summary(&statistics->staleness, -1);
        const double figures[FIGURES] = {staleness.mean,
                                         staleness.median,
                                         staleness.deviation,
                                         staleness.highest,
                                         (double)statistics->pushes[VERDICT_ACCEPTED],
                                         (double)statistics->pushes[VERDICT_REJECTED],
                                         (double)statistics->pushes[VERDICT_INVALID],
                                         (double)statistics->steps,
                                         record.compute_seconds,
                                         record.wait_seconds};
        for (size_t figure = 0; figure < FIGURES; figure++)
            columns[figure * most + count] = figures[figure];
        count++;
    }
    json_t *object = json_object();
    for (size_t figure = 0; count > 0 && figure < FIGURES; figure++) {
        double *column = columns + figure * most;
        qsort(column, count, sizeof *column, compare_doubles);
        json_t *list = json_array();
        for (uint64_t percent = 0; percent <= 100; percent++)
            json_array_append_new(list, json_figure(column[((count - 1) * percent + 50) / 100]));
        put(object, names[figure], list);
    }
    arena_free(&scratch);
    return object;
}

static json_t *describe_staleness(const struct server_results *results, const struct run *run,
                                  const struct server *server) {
    const int64_t bound = server->abi.bound;
    struct arena scratch = {0};
    const struct histogram_bin *bins = histogram_bins(&results->total.staleness, &scratch);
    json_t *counts = json_array(), *object = json_object();
    uint64_t overflow = 0;
    for (const struct histogram_bin *bin = bins; bin < bins + results->total.staleness.used; bin++) {
        if (bin->staleness >= max_histogram_entries) {
            overflow += bin->pushes;
            continue;
        }
        while (json_array_size(counts) < bin->staleness)
            json_array_append_new(counts, json_integer(0));
        json_array_append_new(counts, json_integer((json_int_t)bin->pushes));
    }
    arena_free(&scratch);
    put(object, "bound", bound < 0 ? NULL : json_integer(bound));
    put(object, "combined", describe_histogram(&results->total.staleness, bound));
    if (server->abi.workers <= MAX_LISTED_WORKERS)
        put(object, "per_worker", describe_workers(run, server));
    else
        put(object, "per_worker_quantiles", describe_quantiles(run, server));
    put(object, "histogram", counts);
    put_count(object, "histogram_overflow", overflow);
    return object;
}

static json_t *describe_best(const struct monitor *monitor) {
    if (!isfinite(monitor->best))
        return NULL;
    const struct metrics_row *row = &monitor->best_row;
    json_t *object = json_pack("{s:I, s:I, s:o}", "version", (json_int_t)row->version, "steps",
                               (json_int_t)row->steps, "validation_loss", json_figure(row->validation_loss));
    if (monitor_stops_on_metric(monitor)) {
        put(object, "metric", json_string(monitor->stopping_criterion.name));
        put_figure(object, "value", monitor->best);
    }
    return object;
}

static void put_server(json_t *object, const struct server_results *results, const struct run *run,
                       const struct server *server) {
    const struct server_totals *totals = &run->server_totals[server->spec->index];
    const struct push_statistics *total = &results->total;
    put(object, "policy", json_readable(server->spec->policy->name));
    put_count(object, "version", results->version);
    put_count(object, "invalid_steps", total->invalid_steps);
    put_count(object, "rejected_steps", total->rejected_steps);
    put_figure(object, "rejected_share", (double)total->rejected_steps / (double)server->steps);
    put(object, "pushes", with_verdicts(json_object(), total->pushes));
    put(object, "pulls",
        json_pack("{s:I, s:I}", "renewed", (json_int_t)server->pulls_with_weights, "unchanged",
                  (json_int_t)(server->pulls - server->pulls_with_weights)));
    put(object, "bytes",
        json_pack("{s:I, s:I}", "pushed", (json_int_t)total->bytes_pushed, "pulled",
                  (json_int_t)total->bytes_pulled));
    put_figure(object, "weight_norm", results->weight_norm);
    put_figure(object, "weight_sparsity", results->shape.sparsity);
    put_figure(object, "weight_kurtosis", results->shape.kurtosis);
    put(object, "server",
        json_pack("{s:o, s:o}", "push_seconds", json_figure(totals->timer.push_seconds), "pull_seconds",
                  json_figure(totals->timer.pull_seconds)));
    put(object, "staleness", describe_staleness(results, run, server));
}

static json_t *describe_servers(const struct results *results, const struct run *run) {
    json_t *servers = json_object();
    for (uint32_t i = 0; i < results->server_count; i++) {
        const struct server *server = &run->dispatcher.servers[i];
        json_t *object = json_object();
        put_count(object, "steps", server->steps);
        put_count(object, "samples", server->samples);
        put_server(object, &results->servers[i], run, server);
        put(servers, server->spec->name, object);
    }
    return servers;
}

static json_t *describe_roles(const struct run *run) {
    json_t *roles = json_object();
    for (uint32_t i = 0; i < run->job->role_count; i++) {
        const struct role_spec *role = &run->job->roles[i];
        uint64_t steps = 0;
        double computing = 0, waiting = 0;
        for (uint32_t index = role->first; index < role->first + role->count; index++) {
            steps += run->dispatcher.workers[index].steps;
            computing += run->workers[index].times.compute_seconds;
            waiting += run->workers[index].times.wait_seconds;
        }
        put(roles, role->name,
            json_pack("{s:I, s:I, s:I, s:o, s:o}", "first_worker", (json_int_t)role->first, "count",
                      (json_int_t)role->count, "steps", (json_int_t)steps, "compute_seconds",
                      json_figure(computing), "wait_seconds", json_figure(waiting)));
    }
    return roles;
}

static json_t *describe_queues(const struct run *run) {
    json_t *queues = json_object();
    const struct queue *end = run->dispatcher.queues + run->job->queue_count;
    for (const struct queue *queue = run->dispatcher.queues; queue < end; queue++)
        put(queues, queue->spec->name,
            json_pack("{s:I, s:I, s:I, s:I}", "put", (json_int_t)queue->put, "taken",
                      (json_int_t)queue->taken, "dropped", (json_int_t)queue->dropped, "left",
                      (json_int_t)queue->count));
    return queues;
}

static json_t *describe_metrics(const struct run *run) {
    json_t *metrics = json_object();
    for (uint32_t i = 0; i < run->job->metric_count; i++) {
        const struct metric_totals *totals = &run->dispatcher.metrics[i];
        json_t *object = json_object();
        put_count(object, "count", totals->count);
        put_figure(object, "mean", totals->sum / (double)totals->count);
        put_figure(object, "last", totals->count > 0 ? totals->last : (double)NAN);
        put(metrics, run->job->metrics[i].name, object);
    }
    return metrics;
}

static json_t *describe_classes(const sspfw_data *row_format) {
    json_t *labels = row_format->classes && !row_format->positions ? json_array() : NULL;
    for (uint64_t i = 0; labels && i < row_format->outputs; i++)
        json_array_append_new(labels, json_readable(row_format->classes[i]));
    return labels;
}

json_t *summary_describe(const struct results *results, const struct run *run, double seconds) {
    const struct job *job = run->job;
    const struct dispatcher *dispatcher = &run->dispatcher;
    json_t *object =
        json_pack("{s:i, s:s}", "format", summary_format, "status", run_status_names[results->status]);
    put(object, "message", *results->message ? json_readable(results->message) : NULL);
    put(object, "name", json_readable(job->settings.name));
    put(object, "executor", json_string(run->executor));
    put(object, "virtual_time", json_boolean(run->virtual_time));
    put_count(object, "workers", job->settings.population);
    put_count(object, "seed", job->settings.seed);
    put_count(object, "steps", dispatcher->steps);
    put_count(object, "samples", dispatcher->samples);
    put_figure(object, "train_seconds", seconds);
    put_figure(object, "samples_per_second", (double)dispatcher->samples / seconds);
    put_figure(object, "steps_per_second", (double)dispatcher->steps / seconds);
    put_figure(object, "waiting_share", results->waiting_share);
    put_figure(object, "train_loss", run->evaluations.last_row.train_loss);
    put(object, "test", scores_json(&results->test, &job->main_server->model));
    put(object, "classes", describe_classes(&job->dataset.row_format));
    put(object, "early_stopping", describe_best(&run->monitor));
    const struct population *population = dispatcher->main_server->population;
    if (population)
        put(object, "participation",
            json_pack("{s:I, s:I, s:I}", "max_active", (json_int_t)job->settings.workers, "chosen",
                      (json_int_t)population->count, "abandoned", (json_int_t)population->abandoned));
    if (run->processes.log_bytes > 0)
        put(object, "processes",
            json_pack("{s:I, s:I, s:I, s:I}", "joined", (json_int_t)run->processes.joined, "left",
                      (json_int_t)run->processes.left, "lost", (json_int_t)run->processes.lost,
                      "steps_repeated", (json_int_t)run->processes.steps_repeated));
    if (setting(&job->settings, "roles") || job->metric_count > 0)
        put(object, "metrics", describe_metrics(run));
    if (setting(&job->settings, "roles")) {
        put(object, "roles", describe_roles(run));
        put(object, "queues", describe_queues(run));
    }
    if (job->has_named_servers)
        put(object, "servers", describe_servers(results, run));
    else
        put_server(object, results->servers, run, dispatcher->main_server);
    return object;
}

bool summary_write(json_t *summary, struct file_location location, struct error *error) {
    struct output_file file;
    const bool opened = output_open_at(&file, location, true, error);
    if (opened) {
        json_dumpf(summary, file.stream, JSON_INDENT(1) | JSON_REAL_PRECISION(12));
        fputc('\n', file.stream);
    }
    json_decref(summary);
    return opened && output_close(&file, error);
}
