/* The run folder: choosing it, locking it, and the names in it. */
#pragma once

#include "core/base/arena.h"

#define CONFIG_FILE "config.yaml"
#define WEIGHTS_FILE "model.safetensors"
#define METRICS_FILE "metrics.csv"
#define TRACE_FILE "trace.csv"
#define EVENTS_FILE "events.bin"
#define SUMMARY_FILE "summary.json"
#define REPORT_FILE "report.html"
#define CHECKPOINT_FILE "checkpoint.safetensors"
#define PREVIOUS_CHECKPOINT_FILE "checkpoint.previous.safetensors"

struct run_folder {
    const char *path;
    int lock;
    struct arena arena;
};

/* Takes the folder `wanted` or, if that is NULL, a new one under runs/ that is named after `name`. Results in
 * it are an error, or with `force` are removed. Close the folder whatever the result. */
bool folder_open(struct run_folder *folder, const char *wanted, const char *name, bool force,
                 struct error *error);

/* The first half of that: it leaves the results alone. */
bool folder_lock(struct run_folder *folder, const char *wanted, const char *name, struct error *error);

/* The second half. */
bool folder_clear(struct run_folder *folder, bool force, struct error *error);

/* The same for the weights file of a named server. Those that the old summary lists go with the rest. */
bool folder_clear_weights(struct run_folder *folder, const char *server, bool force, struct error *error);

/* Removes only what says that the run has ended, before it goes on. */
bool folder_reopen(struct run_folder *folder, struct error *error);

const char *folder_file(struct run_folder *folder, const char *name);

const char *folder_weights(struct run_folder *folder, const char *server);

void folder_close(struct run_folder *folder);
