/* Reading summary.json. */
#include "core/report/summary.h"

#include "core/base/files.h"
#include "core/report/rows.h"
#include "core/store/folder.h"

#include <math.h>
#include <string.h>

enum {
    DOCUMENT_BYTES = 1 << 30
};

json_t *document_read(const char *path, failure *error) {
    arena memory = {0};
    size_t size = 0;
    const char *text =
        require_plain_file(path, NULL, error) ? file_read(&memory, path, DOCUMENT_BYTES, &size, error) : NULL;
    json_error_t problem;
    json_t *root = text ? json_loadb(text, size, 0, &problem) : NULL;
    if (text && !root)
        refuse(error, "%s:%d: the file is damaged: %s", path, problem.line, problem.text);
    arena_free(&memory);
    if (!root || document_number(root, "format") == 1)
        return root;
    refuse(error, "%s does not have `format` 1: a later sspfw wrote it, or another program", path);
    json_decref(root);
    return NULL;
}

double document_number(const json_t *object, const char *key) {
    const json_t *value = json_object_get(object, key);
    return json_is_number(value) ? json_number_value(value) : NAN;
}

const char *document_text(arena *memory, const json_t *object, const char *key, const char *otherwise) {
    const char *text = json_string_value(json_object_get(object, key));
    return text ? arena_copy(memory, text) : otherwise;
}

static worker_summary read_worker(const json_t *entry, size_t index) {
    const double waiting = document_number(entry, "wait_seconds");
    return (worker_summary){.index = index,
                            .steps = document_number(entry, "steps"),
                            .accepted = document_number(entry, "accepted"),
                            .rejected = document_number(entry, "rejected"),
                            .invalid = document_number(entry, "invalid"),
                            .mean = document_number(entry, "mean"),
                            .median = document_number(entry, "median"),
                            .max = document_number(entry, "max"),
                            .waiting_share = waiting / (waiting + document_number(entry, "compute_seconds"))};
}

static void read_staleness(arena *memory, const json_t *staleness, run_summary *summary) {
    summary->staleness = document_number(json_object_get(staleness, "combined"), "mean");
    summary->staleness_max = document_number(json_object_get(staleness, "combined"), "max");
    summary->staleness_bound = document_number(staleness, "bound");
    summary->histogram_overflow = document_number(staleness, "histogram_overflow");

    const json_t *counts = json_object_get(staleness, "histogram");
    summary->histogram_count = json_array_size(counts);
    double *histogram = arena_take(memory, summary->histogram_count, sizeof *histogram);
    for (size_t i = 0; i < summary->histogram_count; i++)
        histogram[i] = fmin(fmax(json_number_value(json_array_get(counts, i)), 0), 0x1p64);
    summary->histogram = histogram;

    const json_t *entries = json_object_get(staleness, "per_worker");
    summary->per_worker_count = json_array_size(entries);
    worker_summary *workers = arena_take(memory, summary->per_worker_count, sizeof *workers);
    for (size_t i = 0; i < summary->per_worker_count; i++)
        workers[i] = read_worker(json_array_get(entries, i), i);
    summary->per_worker = workers;
}

static run_summary read_totals(arena *memory, const json_t *root) {
    const json_t *test = json_object_get(root, "test"), *seed = json_object_get(root, "seed");
    return (run_summary){
        .name = document_text(memory, root, "name", "run"),
        .policy = document_text(memory, root, "policy", "unknown"),
        .executor = document_text(memory, root, "executor", "unknown"),
        .status = document_text(memory, root, "status", ""),
        .message = document_text(memory, root, "message", NULL),
        .seed = json_is_integer(seed) ? arena_format(memory, "%lld", json_integer_value(seed)) : "unknown",
        .virtual_time = json_is_true(json_object_get(root, "virtual_time")),
        .workers = document_number(root, "workers"),
        .steps = document_number(root, "steps"),
        .seconds = document_number(root, "train_seconds"),
        .samples_per_second = document_number(root, "samples_per_second"),
        .train_loss = document_number(root, "train_loss"),
        .test_loss = document_number(test, "loss"),
        .accuracy = document_number(test, "accuracy"),
        .auc = document_number(test, "auc"),
        .r2 = document_number(test, "r2"),
        .weight_norm = document_number(root, "weight_norm"),
        .waiting_share = document_number(root, "waiting_share"),
        .rejected_share = document_number(root, "rejected_share")};
}

bool run_summary_read(arena *memory, const char *folder, run_summary *summary, failure *error) {
    const char *path = arena_format(memory, "%s/" SUMMARY_FILE, folder);
    if (!path_exists(folder))
        return refuse(error, "there is no folder %s", folder);
    if (!path_exists(path))
        return refuse(error, "%s has no summary.json: it is not a run folder, or its run has not ended",
                      folder);
    json_t *root = document_read(path, error);
    if (!root)
        return false;
    *summary = read_totals(memory, root);
    summary->diverged = strcmp(summary->status, "diverged") == 0;
    read_staleness(memory, json_object_get(root, "staleness"), summary);
    json_decref(root);
    return *summary->status || refuse(error, "%s has no `status`; did sspfw write this file?", path);
}
