/* The files that grow while a run goes on: the trace, the event log and the metrics. */
#pragma once

#include "core/engine/job/job.h"
#include "core/model/score_list.h"
#include "core/store/events.h"
#include "core/store/folder.h"
#include "core/store/tables.h"

enum {
    TRACE_BUFFER_ROWS = 1024
};

/* Zero-initialize it. */
struct recorder {
    uint64_t trace_rows_left; /* before `output.trace_limit` is reached */
    uint64_t trace_limit;
    size_t buffered;
    struct event_writer events;
    struct output_file trace, metrics;
    const char **servers; /* the servers' names, for the trace */
    struct arena *arena;
    /* Of metrics.csv: the workers' metrics, then those of each named server, the scores, and `bytes_sent`. */
    struct extra_columns extra;
    size_t first_score; /* the index in `extra` of the first `test_NAME` or `validation_NAME` */
    _Alignas(64) struct trace_row rows[TRACE_BUFFER_ROWS];
};

/* The lengths of the files at a checkpoint. */
struct recorder_positions {
    uint64_t trace_bytes, trace_rows, metrics_bytes, event_bytes;
};

/* Each named server has these in metrics.csv, in this order. */
enum {
    COLUMN_VERSION,
    COLUMN_RATE,
    COLUMN_LOSS,
    SERVER_COLUMNS
};

/* Names the columns. */
void recorder_create(struct recorder *recorder, const struct job *job, struct arena *arena);

/* Adds the column PREFIX_NAME for a score, unless there is one of that name. */
void recorder_add_score(struct recorder *recorder, const struct job *job, const char *prefix,
                        const char *name);

/* Fills in the columns of scores, and `bytes_sent`, for the next row. */
void recorder_set_scores(struct recorder *recorder, const struct score_list *test,
                         const struct score_list *validation, uint64_t bytes_sent);

/* Writes config.yaml, and starts the three files. Given `positions`, it truncates them to those and appends.
 * `header` is for the event log. */
bool recorder_start(struct recorder *recorder, const struct job *job, struct run_folder *folder,
                    const json_t *header, const struct recorder_positions *positions, struct error *error);

/* Flushes the files, and returns their lengths. With `durably`, waits until the metrics and the events are on
 * disk. */
bool recorder_sync(struct recorder *recorder, struct recorder_positions *positions, bool durably,
                   struct error *error);

bool recorder_flush(struct recorder *recorder, struct error *error);

static inline bool recorder_event(struct recorder *recorder, const struct event *event, struct error *error) {
    return !recorder->events.file.stream || events_add(&recorder->events, event, error);
}

/* Call it only while trace_rows_left is above 0. */
static inline bool recorder_push(struct recorder *recorder, const struct trace_row *row,
                                 struct error *error) {
    recorder->rows[recorder->buffered++] = *row;
    recorder->trace_rows_left--;
    return recorder->buffered < TRACE_BUFFER_ROWS || recorder_flush(recorder, error);
}

bool recorder_finish(struct recorder *recorder, struct error *error);
