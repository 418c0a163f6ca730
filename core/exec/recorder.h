/* The files that grow while a run goes on: the trace, the event log and the metrics. */
#ifndef CORE_EXEC_RECORDER_H
#define CORE_EXEC_RECORDER_H

#include "core/engine/job.h"
#include "core/store/events.h"
#include "core/store/folder.h"
#include "core/store/tables.h"

enum {
    TRACE_BUFFER_ROWS = 1024
};

/* Start it as {0}. */
struct recorder {
    uint64_t trace_room; /* rows that may yet be added */
    uint64_t trace_limit;
    size_t buffered;
    struct event_writer events;
    struct output_file trace, metrics;
    const char **servers;     /* their names */
    struct more_columns more; /* of the metrics: the workers' own, and then those of each named server */
    _Alignas(64) struct trace_row rows[TRACE_BUFFER_ROWS];
};

/* How far the files had got. */
struct recorder_marks {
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
void recorder_create(struct recorder *files, const struct job *work, struct arena *arena);

/* Writes config.yaml, and starts the three files or, given `marks`, cuts them back to there and goes on.
 * `header` is for the event log. */
bool recorder_start(struct recorder *files, const struct job *work, struct run_folder *folder,
                    const json_t *header, const struct recorder_marks *marks, struct error *error);

/* Writes out all that is buffered. With `durably`, waits for the disk to have the metrics and the events. */
bool recorder_mark(struct recorder *files, struct recorder_marks *marks, bool durably, struct error *error);

bool recorder_flush(struct recorder *files, struct error *error);

static inline bool recorder_event(struct recorder *files, const struct event *happened, struct error *error) {
    return !files->events.file.stream || events_add(&files->events, happened, error);
}

/* Only while there is trace_room. */
static inline bool recorder_push(struct recorder *files, const struct trace_row *row, struct error *error) {
    files->rows[files->buffered++] = *row;
    files->trace_room--;
    return files->buffered < TRACE_BUFFER_ROWS || recorder_flush(files, error);
}

bool recorder_finish(struct recorder *files, struct error *error);

#endif
