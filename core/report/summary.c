/* Reads a run's summary.json and config.yaml. */
#include "core/report/summary.h"

#include "core/base/files.h"
#include "core/report/json.h"
#include "core/report/rows.h"
#include "core/store/folder.h"

#include <math.h>
#include <string.h>

static double waiting_share_of(const json_t *entry) {
    const double waiting = member_number(entry, "wait_seconds");
    return waiting / (waiting + member_number(entry, "compute_seconds"));
}

static void read_roles_queues_and_metrics(struct arena *arena, const json_t *root,
                                          struct run_summary *summary) {
    json_t *roles = json_object_get(root, "roles"), *queues = json_object_get(root, "queues");
    json_t *metrics = json_object_get(root, "metrics");
    summary->roles = arena_alloc(arena, json_object_size(roles), sizeof *summary->roles);
    summary->queues = arena_alloc(arena, json_object_size(queues), sizeof *summary->queues);
    summary->metrics = arena_alloc(arena, json_object_size(metrics), sizeof *summary->metrics);
    const char *name = NULL;
    const json_t *entry = NULL;
    json_object_foreach(roles, name, entry) {
        summary->roles[summary->role_count++] = (struct role_summary){
            arena_strdup(arena, name), member_number(entry, "first_worker"), member_number(entry, "count"),
            member_number(entry, "steps"), waiting_share_of(entry)};
    }
    json_object_foreach(queues, name, entry) {
        summary->queues[summary->queue_count++] = (struct queue_summary){
            arena_strdup(arena, name), member_number(entry, "put"), member_number(entry, "taken"),
            member_number(entry, "dropped"), member_number(entry, "left")};
    }
    json_object_foreach(metrics, name, entry) {
        summary->metrics[summary->metric_count++] =
            (struct metric_summary){arena_strdup(arena, name), member_number(entry, "count"),
                                    member_number(entry, "mean"), member_number(entry, "last")};
    }
}

static void read_scores(struct arena *arena, const json_t *root, struct run_summary *summary) {
    json_t *test = json_object_get(root, "test");
    summary->scores = arena_alloc(arena, json_object_size(test), sizeof *summary->scores);
    const char *name = NULL;
    const json_t *entry = NULL;
    json_object_foreach(test, name, entry) {
        if (strcmp(name, "rows") != 0)
            summary->scores[summary->score_count++] =
                (struct score_summary){arena_strdup(arena, name), member_number(test, name)};
    }
}

static void read_classes(struct arena *arena, const json_t *labels, struct run_summary *summary) {
    summary->class_count = json_array_size(labels);
    summary->classes = arena_alloc(arena, summary->class_count, sizeof *summary->classes);
    for (size_t i = 0; i < summary->class_count; i++) {
        const char *label = json_string_value(json_array_get(labels, i));
        summary->classes[i] = arena_strdup(arena, label ? label : "");
    }
}

const struct score_summary *run_score(const struct run_summary *summary, const char *name) {
    for (size_t i = 0; i < summary->score_count; i++)
        if (strcmp(summary->scores[i].name, name) == 0)
            return &summary->scores[i];
    return NULL;
}

const struct metric_summary *run_metric(const struct run_summary *summary, const char *name) {
    for (size_t i = 0; i < summary->metric_count; i++)
        if (strcmp(summary->metrics[i].name, name) == 0)
            return &summary->metrics[i];
    return NULL;
}

static const char *role_of(const struct run_summary *summary, double worker) {
    for (size_t i = 0; i < summary->role_count; i++) {
        const struct role_summary *role = &summary->roles[i];
        if (worker >= role->first_worker && worker < role->first_worker + role->count)
            return role->name;
    }
    return NULL;
}

static struct worker_summary read_worker(const struct run_summary *summary, const json_t *entry,
                                         size_t position) {
    const double number = member_number(entry, "worker");
    const size_t index = number >= 0 && number <= UINT32_MAX ? (size_t)number : position;
    return (struct worker_summary){.index = index,
                                   .role = role_of(summary, (double)index),
                                   .steps = member_number(entry, "steps"),
                                   .accepted = member_number(entry, "accepted"),
                                   .rejected = member_number(entry, "rejected"),
                                   .invalid = member_number(entry, "invalid"),
                                   .mean = member_number(entry, "mean"),
                                   .median = member_number(entry, "median"),
                                   .max = member_number(entry, "max"),
                                   .waiting_share = waiting_share_of(entry)};
}

/* `quantiles` has a list for each field of a worker, or is just the list for their mean staleness. */
static const struct worker_summary *read_percentiles(struct arena *arena, const struct run_summary *summary,
                                                     json_t *quantiles) {
    if (!quantiles)
        return NULL;
    json_t *lists = json_is_array(quantiles) ? json_pack("{s:O}", "mean", quantiles) : json_incref(quantiles);
    struct worker_summary *percentiles = arena_alloc(arena, PERCENTILES, sizeof *percentiles);
    for (size_t percentile = 0; percentile < PERCENTILES; percentile++) {
        json_t *entry = json_object(), *list = NULL;
        const char *field = NULL;
        json_object_foreach(lists, field, list) {
            json_object_set(entry, field, json_array_get(list, percentile));
        }
        percentiles[percentile] = read_worker(summary, entry, percentile);
        /* These do not follow from the percentiles of other fields. */
        percentiles[percentile].index = percentile;
        percentiles[percentile].role = NULL;
        percentiles[percentile].waiting_share = NAN;
        json_decref(entry);
    }
    json_decref(lists);
    return percentiles;
}

static void read_staleness(struct arena *arena, const struct run_summary *summary, const json_t *staleness,
                           struct server_summary *server) {
    server->staleness = member_number(json_object_get(staleness, "combined"), "mean");
    server->staleness_bound = member_number(staleness, "bound");
    server->histogram_overflow = member_number(staleness, "histogram_overflow");

    const json_t *counts = json_object_get(staleness, "histogram");
    server->histogram_count = json_array_size(counts);
    double *histogram = arena_alloc(arena, server->histogram_count, sizeof *histogram);
    for (size_t i = 0; i < server->histogram_count; i++)
        histogram[i] = fmin(fmax(json_number_value(json_array_get(counts, i)), 0), 0x1p64);
    server->histogram = histogram;

    const json_t *entries = json_object_get(staleness, "per_worker");
    server->per_worker_count = json_array_size(entries);
    struct worker_summary *workers = arena_alloc(arena, server->per_worker_count, sizeof *workers);
    for (size_t i = 0; i < server->per_worker_count; i++)
        workers[i] = read_worker(summary, json_array_get(entries, i), i);
    server->per_worker = workers;
    server->percentiles =
        read_percentiles(arena, summary, json_object_get(staleness, "per_worker_quantiles"));
}

static struct server_summary read_server(struct arena *arena, const struct run_summary *summary,
                                         const char *name, const json_t *entry) {
    const json_t *pushes = json_object_get(entry, "pushes"), *pulls = json_object_get(entry, "pulls");
    struct server_summary server = {.name = arena_strdup(arena, name),
                                    .policy = member_text(arena, entry, "policy", "unknown"),
                                    .version = member_number(entry, "version"),
                                    .steps = member_number(entry, "steps"),
                                    .weight_norm = member_number(entry, "weight_norm"),
                                    .weight_sparsity = member_number(entry, "weight_sparsity"),
                                    .weight_kurtosis = member_number(entry, "weight_kurtosis"),
                                    .bytes_pushed = member_number(json_object_get(entry, "bytes"), "pushed"),
                                    .bytes_pulled = member_number(json_object_get(entry, "bytes"), "pulled"),
                                    .accepted = member_number(pushes, "accepted"),
                                    .rejected = member_number(pushes, "rejected"),
                                    .invalid = member_number(pushes, "invalid"),
                                    .rejected_steps = member_number(entry, "rejected_steps"),
                                    .renewed_pulls = member_number(pulls, "renewed"),
                                    .unchanged_pulls = member_number(pulls, "unchanged")};
    server.pushes = server.accepted + server.rejected + server.invalid;
    read_staleness(arena, summary, json_object_get(entry, "staleness"), &server);
    return server;
}

/* The run's staleness is the mean over all servers' pushes, and its rejected share is of all their steps. */
static void combine_servers(struct arena *arena, struct run_summary *summary) {
    double pushes = 0, staleness = 0, steps = 0, rejected = 0;
    summary->policy = summary->servers->policy;
    for (size_t i = 0; i < summary->server_count; i++) {
        const struct server_summary *server = &summary->servers[i], *first_with_policy = summary->servers;

        pushes += server->pushes;
        staleness += server->pushes > 0 ? server->pushes * server->staleness : 0;
        steps += server->steps;
        rejected += server->rejected_steps;
        while (strcmp(first_with_policy->policy, server->policy) != 0)
            first_with_policy++;
        if (i > 0 && first_with_policy == server)
            summary->policy = arena_printf(arena, "%.200s, %s", summary->policy, server->policy);
    }
    summary->staleness = staleness / pushes;
    summary->rejected_share = rejected / steps;
    summary->weight_norm = summary->server_count == 1 ? summary->servers->weight_norm : NAN;
}

/* Without `servers`, the one server's fields are at the top level of the summary. */
static void read_servers(struct arena *arena, const json_t *root, struct run_summary *summary) {
    json_t *entries = json_object_get(root, "servers");
    struct server_summary *servers = arena_alloc(arena, json_object_size(entries) + 1, sizeof *servers);
    const char *name = NULL;
    const json_t *entry = NULL;
    json_object_foreach(entries, name, entry) {
        servers[summary->server_count++] = read_server(arena, summary, name, entry);
    }
    summary->servers = servers;
    summary->named_servers = summary->server_count > 0;
    if (summary->named_servers) {
        combine_servers(arena, summary);
    } else {
        servers[summary->server_count++] = read_server(arena, summary, "model", root);
        summary->staleness = servers->staleness;
    }
}

static struct run_summary read_totals(struct arena *arena, const json_t *root) {
    const json_t *test = json_object_get(root, "test"), *seed = json_object_get(root, "seed");
    const json_t *processes = json_object_get(root, "processes");
    return (struct run_summary){
        .name = member_text(arena, root, "name", "run"),
        .policy = member_text(arena, root, "policy", "unknown"),
        .executor = member_text(arena, root, "executor", "unknown"),
        .status = member_text(arena, root, "status", ""),
        .message = member_text(arena, root, "message", NULL),
        .seed = json_is_integer(seed) ? arena_printf(arena, "%lld", json_integer_value(seed)) : "unknown",
        .virtual_time = json_is_true(json_object_get(root, "virtual_time")),
        .workers = member_number(root, "workers"),
        .steps = member_number(root, "steps"),
        .seconds = member_number(root, "train_seconds"),
        .samples_per_second = member_number(root, "samples_per_second"),
        .train_loss = member_number(root, "train_loss"),
        .test_loss = member_number(test, "loss"),
        .accuracy = member_number(test, "accuracy"),
        .stopping_metric = member_text(arena, json_object_get(root, "early_stopping"), "metric", NULL),
        .weight_norm = member_number(root, "weight_norm"),
        .processes = {member_number(processes, "joined"), member_number(processes, "left"),
                      member_number(processes, "lost"), member_number(processes, "steps_repeated")},
        .waiting_share = member_number(root, "waiting_share"),
        .rejected_share = member_number(root, "rejected_share")};
}

const char *run_config_text(struct arena *arena, const char *folder, struct error *error) {
    return read_regular_file(arena, arena_printf(arena, "%s/" CONFIG_FILE, folder), NULL, error);
}

const sspfw_value *run_config_read(struct arena *arena, const char *folder) {
    struct error ignored = {0};
    const char *text = run_config_text(arena, folder, &ignored);
    const sspfw_value *root = text ? config_parse(arena, text, CONFIG_FILE, &ignored) : NULL;
    return root && root->type == SSPFW_VALUE_SECTION ? root : NULL;
}

/* Fills in `summary` from `root`, and releases that. */
static void read_summary(struct arena *arena, const char *folder, json_t *root, struct run_summary *summary) {
    *summary = read_totals(arena, root);
    summary->diverged = strcmp(summary->status, "diverged") == 0;
    summary->unfinished = strcmp(summary->status, UNFINISHED_STATUS) == 0;
    summary->share_done = member_number(root, "share_done");
    summary->taken_at = member_text(arena, root, "taken_at", NULL);
    read_scores(arena, root, summary);
    read_classes(arena, json_object_get(root, "classes"), summary);
    read_roles_queues_and_metrics(arena, root, summary);
    read_servers(arena, root, summary);
    if (summary->role_count > 0) {
        const sspfw_value *dataset = config_find(run_config_read(arena, folder), "dataset");
        summary->no_dataset = !dataset || dataset->type == SSPFW_VALUE_NULL;
    }
    json_decref(root);
}

static bool read_file(struct arena *arena, const char *folder, const char *path, struct run_summary *summary,
                      struct error *error) {
    json_t *root = json_file_read(path, error);
    if (!root)
        return false;
    read_summary(arena, folder, root, summary);
    return *summary->status || refuse(error, "%s has no `status`; did sspfw write this file?", path);
}

bool run_summary_read(struct arena *arena, const char *folder, struct run_summary *summary,
                      struct error *error) {
    return read_file(arena, folder, arena_printf(arena, "%s/" SUMMARY_FILE, folder), summary, error);
}

static const char *config_text(const sspfw_value *config, const char *key, const char *fallback) {
    const sspfw_value *value = config_find(config, key);
    return value && value->type != SSPFW_VALUE_NULL && value->text ? value->text : fallback;
}

/* For a run in its first second, and a killed one of release 0.1.0. */
static bool summarize_config(struct arena *arena, const char *folder, struct run_summary *summary,
                             struct error *error) {
    const sspfw_value *config = run_config_read(arena, folder);
    if (!config || !path_exists(arena_printf(arena, "%s/" METRICS_FILE, folder)))
        return refuse(error,
                      "%s has no " SUMMARY_FILE ", nor a " CONFIG_FILE " and a " METRICS_FILE
                      ": it is not a run folder, or its run has not begun to train",
                      folder);
    read_summary(arena, folder, json_pack("{s:s}", "status", UNFINISHED_STATUS), summary);
    summary->config_only = true;
    summary->name = config_text(config, "name", summary->name);
    summary->policy = config_text(config, "policy.plugin", summary->policy);
    summary->executor = config_text(config, "executor.type", summary->executor);
    summary->virtual_time = strcmp(summary->executor, "sim") == 0;
    return true;
}

/* The run may remove or rename a summary at any moment, so one that cannot be read may just be gone. */
bool run_summary_read_latest(struct arena *arena, const char *folder, struct run_summary *summary,
                             struct error *error) {
    static const char *const names[] = {UNFINISHED_SUMMARY_FILE, SUMMARY_FILE, NULL};
    if (!path_exists(folder))
        return refuse(error, "there is no folder %s", folder);
    for (const char *const *name = names; *name; name++) {
        const char *path = arena_printf(arena, "%s/%s", folder, *name);
        struct error problem = {0};
        if (path_exists(path) && (read_file(arena, folder, path, summary, &problem) || path_exists(path)))
            return error_propagate(error, &problem);
    }
    return summarize_config(arena, folder, summary, error);
}

bool run_has_ended(struct arena *arena, const char *folder) {
    return path_exists(arena_printf(arena, "%s/" SUMMARY_FILE, folder)) &&
           !path_exists(arena_printf(arena, "%s/" UNFINISHED_SUMMARY_FILE, folder));
}
