/* A run folder, held by its descriptor so that a rename cannot redirect the writing, and the names of its
 * files. core/run/claim.h decides what in it may be replaced. */
#pragma once

#include <jansson.h>

#include "core/base/files.h"

#define CONFIG_FILE "config.yaml"
#define WEIGHTS_FILE "model.safetensors"
#define METRICS_FILE "metrics.csv"
#define INITIAL_METRICS_FILE "metrics.initial.csv"
#define WORKER_ROWS_FILE "worker_rows.csv"
#define PROCESSES_FILE "processes.csv"
#define TRACE_FILE "trace.csv"
#define EVENTS_FILE "events.bin"
#define SUMMARY_FILE "summary.json"
#define PREVIOUS_SUMMARY_FILE "summary.previous.json"
#define UNFINISHED_SUMMARY_FILE "summary.unfinished.json"
#define UNFINISHED_STATUS "unfinished"
#define REPORT_FILE "report.html"
#define CHECKPOINT_FILE "checkpoint.safetensors"
#define PREVIOUS_CHECKPOINT_FILE "checkpoint.previous.safetensors"
#define JOIN_FILE "join.key"
#define SERVER_KEY_FILE "server.key"

/* Zero-initialize it. */
struct run_folder {
    const char *path; /* NULL until it is open */
    int descriptor;
    struct arena arena;
};

/* Opens the folder `wanted`, making it if need be. If that is NULL, makes a new one under runs/ that is named
 * after `name`. Close the folder whatever the result. */
bool folder_open(struct run_folder *folder, const char *wanted, const char *name, struct error *error);

/* Keeps other runs out until the folder is closed. */
bool folder_lock(struct run_folder *folder, struct error *error);

/* Updates folder->path if the folder has been renamed, and returns it. */
const char *folder_current_path(struct run_folder *folder);

struct file_location folder_file(struct run_folder *folder, const char *name);

/* The name of a server's weights file. */
const char *folder_weights_name(struct run_folder *folder, const char *server);

/* True also for a link that leads nowhere. */
bool folder_has(const struct run_folder *folder, const char *name);

/* NULL if the file is absent or is not JSON. */
json_t *folder_read_json(struct run_folder *folder, const char *name);

/* A file that is absent is no error. */
bool folder_remove(const struct run_folder *folder, const char *name, struct error *error);

void folder_close(struct run_folder *folder);
