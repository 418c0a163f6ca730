/* What the processes of a run send each other, over any transport. A message has a kind, a number, and a few
 * spans of bytes of any size. */
#pragma once

#include <stdint.h>

enum {
    MAX_SPANS = 6
};

enum message_kind {
    /* To the leader: why a rank cannot go on. The number is the exit status. network_poll handles it. */
    MESSAGE_FAILED,
    /* From the leader: the job is over. network_poll handles it. */
    MESSAGE_END,

    MESSAGE_HELLO, /* to the leader: a rank's fingerprints, and its host's name */
    MESSAGE_START, /* from the leader: the checkpoint to resume from, or no bytes */
    MESSAGE_READY, /* to the leader, in reply to MESSAGE_START */

    /* The number of these three is the worker's. */
    MESSAGE_REQUEST, /* from a worker rank to a serving rank: its times, and that rank's slice of it */
    MESSAGE_ORDER,   /* from the leader to a follower: handle this worker's request next */
    MESSAGE_ANSWER,  /* from a serving rank to the worker rank: its slice of the answer */

    /* Commands from the leader to a follower, and the replies. The number is the server's. */
    MESSAGE_GATHER,  /* reply with MESSAGE_WEIGHTS */
    MESSAGE_FINISH,  /* call the policy's `finish`, and reply with MESSAGE_WEIGHTS */
    MESSAGE_SAVE,    /* reply with MESSAGE_STATE */
    MESSAGE_WEIGHTS, /* the follower's slice of the weights */
    MESSAGE_STATE,   /* a rank's part of a checkpoint. A worker rank sends it once it has all markers */

    MESSAGE_MARKER, /* from a serving rank to a worker rank, after its last answer before a checkpoint */
    MESSAGE_STOP    /* from the leader to a worker rank: take no more steps */
};

struct message_header {
    uint32_t kind, number;
    uint64_t count, sizes[MAX_SPANS]; /* of the spans */
};
