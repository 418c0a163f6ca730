/* Showing how far a run is: one changing line on a terminal, and now and then a plain line elsewhere. */
#ifndef CORE_EXEC_PROGRESS_H
#define CORE_EXEC_PROGRESS_H

#include "core/exec/roster.h"
#include "core/exec/run.h"

struct progress {
    bool terminal;
    double began, next; /* real times */
    double loss, test_loss, test_accuracy;
    double share, speed;
    const char *unit; /* of the speed */
    uint64_t steps;
    char metrics[96]; /* as many of the workers' own as fit */

    /* When it first looked: a resumed run does not start from nothing. */
    double first_share;
    uint64_t first_done;

    /* Since when, in training time, no push has come; and who is then being waited for. */
    double quiet_since;
    bool warned;
    struct roster awaited;
};

struct progress progress_start(const struct run *all);

bool progress_due(const struct progress *shown);

/* Takes the figures. `now` is the training time. */
void progress_read(struct progress *shown, struct run *all, double now);

/* Shows them. This may block, and needs no lock. */
void progress_show(struct progress *shown);

/* For executors with one thread: shows progress when it is due. */
void progress_poll(struct progress *shown, struct run *all, double now);

/* "52.7k" and "1m 05s". Both return `text`. */
enum {
    FIGURE_BYTES = 32
};
const char *count_text(char text[static FIGURE_BYTES], double count);
const char *duration_text(char text[static FIGURE_BYTES], double seconds);

#endif
