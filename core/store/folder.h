/* The run folder: choosing it, locking it, and the names in it. */
#ifndef CORE_STORE_FOLDER_H
#define CORE_STORE_FOLDER_H

#include "core/base/files.h"

#define CONFIG_FILE "config.yaml"
#define WEIGHTS_FILE "model.safetensors"
#define METRICS_FILE "metrics.csv"
#define TRACE_FILE "trace.csv"
#define EVENTS_FILE "events.bin"
#define SUMMARY_FILE "summary.json"
#define REPORT_FILE "report.html"
#define CHECKPOINT_FILE "checkpoint.safetensors"
#define PREVIOUS_CHECKPOINT_FILE "checkpoint.previous.safetensors"

typedef struct {
    const char *path;
    int lock;
    arena memory;
} run_folder;

/* Takes the folder `wanted` or, if that is NULL, a new one under runs/ that is named after `name`. Results in
 * it are an error, or with `force` are removed. Close the folder whatever the result. */
bool folder_open(run_folder *folder, const char *wanted, const char *name, bool force, failure *error);

/* The first half of that: it leaves the results alone. */
bool folder_lock(run_folder *folder, const char *wanted, const char *name, failure *error);

/* The second half. */
bool folder_clear(run_folder *folder, bool force, failure *error);

/* The same for the weights file of a named server. Those that the old summary lists go with the rest. */
bool folder_clear_weights(run_folder *folder, const char *server, bool force, failure *error);

/* Removes only what says that the run has ended, before it goes on. */
bool folder_reopen(run_folder *folder, failure *error);

const char *folder_file(run_folder *folder, const char *name);

const char *folder_weights(run_folder *folder, const char *server);

void folder_close(run_folder *folder);

#endif
