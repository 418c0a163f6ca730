/* Noticing that a server's training has diverged, and keeping the last weights that were finite. */
#pragma once

#include "core/engine/job/message.h"

enum {
    /* A worker's steps in a row without a finite gradient, after which the run counts as diverged. */
    MAX_INVALID_STREAK = 20,
    /* The weights are checked after this many times their number of floats have been pushed. That keeps the
     * cost to a few percent. */
    CHECK_PERIOD = 64
};

/* Checkpoints store these numbers. */
enum divergence_cause {
    DIVERGED_NOT,
    DIVERGED_WEIGHTS, /* the weights are not finite */
    DIVERGED_STREAK,  /* a worker reached MAX_INVALID_STREAK */
    DIVERGED_MOSTLY   /* at the end, over half of all steps were not finite */
};

struct divergence {
    uint64_t unchecked_floats; /* pushed since the last check */
    bool check_due;            /* divergence_check should be called, once all shards' weights are at hand */
    enum divergence_cause cause;
    uint64_t last_finite_version;
    struct parameters last_finite; /* the job's initial values, or `copy` */
    struct parameters copy;
};

/* Call it after each request to the server. */
static inline void divergence_note_request(struct divergence *divergence,
                                           const struct request_header *header) {
    if (header->finite_steps < header->steps)
        divergence->check_due = true;
    if (header->invalid_streak >= MAX_INVALID_STREAK && !divergence->cause)
        divergence->cause = DIVERGED_STREAK;
}

/* Call it after each new version. */
static inline void divergence_note_version(struct divergence *divergence, const struct layout *layout) {
    if (divergence->unchecked_floats >= CHECK_PERIOD * layout->weights)
        divergence->check_due = true;
}

/* If `values` are finite they become `last_finite`. Otherwise the server has diverged. */
void divergence_check(struct divergence *divergence, const struct parameters *values, uint64_t version,
                      const struct layout *layout);

/* The cause as a clause for a message. */
const char *divergence_text(const struct divergence *divergence, struct arena *arena);
