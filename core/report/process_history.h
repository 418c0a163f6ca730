/* What reports read of a run's processes.csv. Times are seconds of training. */
#pragma once

#include "core/report/chart.h"

enum departure {
    DEPARTURE_NONE, /* the process was there at the file's last row */
    DEPARTURE_LEFT,
    DEPARTURE_LOST,
    DEPARTURE_SERVER_STOPPED
};

struct process_record {
    double number;
    double joined, ended; /* `ended` is INFINITY with DEPARTURE_NONE */
    enum departure departure;
    const char *name, *reason; /* `reason` is NULL unless it was lost */
};

/* A process hosts a worker from `start` until the worker's next assignment, or the end of the process. */
struct host_assignment {
    double start;
    uint64_t process; /* an index into `processes` */
};

struct host_assignments {
    struct host_assignment *items;
    uint64_t count, capacity;
};

struct process_history {
    struct process_record *processes; /* in the order of joining */
    uint64_t count, capacity;
    uint64_t before_resume; /* how many had joined when the server last resumed */
    struct host_assignments workers[TIMELINE_WORKERS];
    double last_time;
};

/* Start `history` as {0}. After an error it has the rows before the faulty one. */
bool process_history_read(struct process_history *history, struct arena *arena, const char *path,
                          struct error *error);
