/* Noticing that a server's training has diverged. */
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
    bool check_due;            /* the leader should check the weights of all shards */
    enum divergence_cause cause;
    uint64_t last_finite_version;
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

/* The cause as a clause for a message. */
const char *divergence_text(const struct divergence *divergence, struct arena *arena);
