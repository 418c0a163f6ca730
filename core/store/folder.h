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

typedef struct {
    const char *path;
    int lock;
    arena memory;
} run_folder;

/* Takes the folder `wanted` or, if that is NULL, a new one under runs/ that is named after `name`. Results in
 * it are an error, or with `force` are removed. Close the folder whatever the result. */
bool folder_open(run_folder *folder, const char *wanted, const char *name, bool force, failure *error);

const char *folder_file(run_folder *folder, const char *name);

void folder_close(run_folder *folder);

#endif
