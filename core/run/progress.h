/* Showing how far a run is: one changing line on a terminal, and now and then a plain line elsewhere. */
#pragma once

#include "core/run/id_list.h"
#include "core/run/run.h"

struct progress {
    bool terminal;
    double began, next; /* in real time: when it started, and when the next line is due */
    double loss, test_loss, test_accuracy;
    double share, speed;
    const char *unit; /* of the speed */
    uint64_t steps;
    char metrics[96]; /* the workers' metrics, as many as fit */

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

/* Copies the figures from the run. `now` is the training time. */
void progress_read(struct progress *progress, struct run *run, double now);

/* Shows those figures. This may block, and needs no lock. */
void progress_show(struct progress *progress);

/* For executors with one thread: shows progress when it is due. */
void progress_poll(struct progress *progress, struct run *run, double now);

/* "52.7k" and "1m 05s". Both return `text`. */
enum {
    FIGURE_BYTES = 32
};
const char *count_text(char text[static FIGURE_BYTES], double count);
const char *duration_text(char text[static FIGURE_BYTES], double seconds);
