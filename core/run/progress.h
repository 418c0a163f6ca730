/* Showing how far a run is: one changing line on a terminal, and now and then a plain line elsewhere. */
#pragma once

#include "core/run/id_list.h"
#include "core/run/run.h"

struct progress {
    double began, next; /* in real time: when it started, and when the next line is due */
    double loss;        /* the latest mean training loss */
    uint64_t steps;     /* the run's steps at the latest line */
    char line[384];

    /* The progress at the start, which is not zero in a resumed run. */
    double first_share;
    uint64_t first_done;

    /* Since when, in training time, no push has come, and the workers that the others then wait for. */
    double quiet_since;
    bool warned;
    struct id_list blocking;
};

struct progress progress_start(const struct run *run);

bool progress_due(const struct progress *progress);

/* Makes the line from the run's figures. `now` is on the training clock. */
void progress_read(struct progress *progress, struct run *run, double now);

/* Shows that line. This may block, and needs no lock. */
void progress_show(struct progress *progress);

/* For executors with one thread: shows progress when it is due. */
void progress_poll(struct progress *progress, struct run *run, double now);

/* "52.7k" and "2 min 05 s". Both return `text`. */
enum {
    FIGURE_BYTES = 32
};
const char *count_text(char text[static FIGURE_BYTES], double count);
const char *duration_text(char text[static FIGURE_BYTES], double seconds);
