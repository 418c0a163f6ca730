/* When to evaluate, and what follows from the results: a target reached, or an early stop. */
#ifndef CORE_ENGINE_MONITOR_H
#define CORE_ENGINE_MONITOR_H

#include "core/engine/station.h"

/* Start it as {0}. */
struct monitor {
    enum evaluation_period period;
    uint64_t interval;   /* in steps; 0 if it grows as the run goes on */
    uint64_t shortest;   /* interval that it may grow from */
    uint64_t growth;     /* it is then the steps so far, divided by this */
    uint64_t next_steps; /* at which an evaluation is due */
    uint64_t last_update;
    double target_accuracy, target_loss; /* NaN if not set */
    bool reached;

    /* Early stopping. */
    uint64_t patience, disappointments;
    double min_delta;
    struct metrics_row best_row; /* its validation loss is infinite until there is one */
};

bool monitor_create(struct monitor *made, const struct job *work, struct error *error);

static inline bool monitor_due(const struct monitor *watch, const struct station *post) {
    return watch->period == EVERY_UPDATE ? post->updates != watch->last_update
                                         : post->steps >= watch->next_steps;
}

/* Moves on to the evaluation after the one that is due. */
void monitor_advance(struct monitor *watch, const struct station *post);

/* Takes note of an evaluation of the server's present weights. */
void monitor_record(struct monitor *watch, struct server *hub, const struct metrics_row *row);

static inline bool monitor_out_of_patience(const struct monitor *watch) {
    return watch->patience > 0 && watch->disappointments >= watch->patience;
}

#endif
