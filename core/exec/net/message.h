/* What the processes of a run send each other, over any transport. A message has a kind, a number, and a few
 * spans of bytes of any size. */
#pragma once

#include <stdint.h>

enum {
    MAX_SPANS = 6,
    MAX_SMALL_SPAN_BYTES = 8192 /* a small span travels with the header, and a larger one after it */
};

enum message_kind {
    /* To the leader: why a rank cannot go on. The number is the exit status. network_poll handles it. */
    MESSAGE_FAILED,
    /* From the leader: the job is over. network_poll handles it. */
    MESSAGE_END,

    MESSAGE_HELLO,  /* to the leader: a rank's fingerprints, and its host's name */
    MESSAGE_START,  /* from the leader, three times: a checkpoint's metadata; its header; begin */
    MESSAGE_READY,  /* to the leader, in reply to MESSAGE_START and MESSAGE_RELEASE */
    MESSAGE_JOINED, /* to the leader: a worker rank has sent its workers' requests to join */

    /* In the next three, the number is the worker's. */
    MESSAGE_REQUEST, /* from a worker rank to a serving rank: its times, and that rank's slice of it */
    MESSAGE_ORDER,   /* from the leader to a follower: handle this worker's request next. See cluster.h */
    MESSAGE_ANSWER,  /* from a serving rank to the worker rank: its slice of the answer */

    /* Not sent: network_poll gives it when a message's spans have all come. See network_read_later. */
    MESSAGE_ARRIVED,

    /* Commands from the leader to a follower, and the replies. The number is the server's. */
    MESSAGE_FETCH, /* a weights_range of the follower's slice, and a list of positions in it: one is empty */
    MESSAGE_WEIGHTS, /* those weights */
    MESSAGE_COMMAND, /* a shard_command */
    MESSAGE_REPORT,  /* its shard_report */

    MESSAGE_SAVE,    /* from the leader to a follower: reply with MESSAGE_STATE */
    MESSAGE_STATE,   /* the header of a rank's checkpoint. A worker rank sends it once it has all markers */
    MESSAGE_READ,    /* asks for a piece of a checkpoint's body */
    MESSAGE_BYTES,   /* that piece */
    MESSAGE_RELEASE, /* from the leader: the checkpoint is written, so go on */

    MESSAGE_MARKER,  /* from a serving rank to a worker rank, after its last answer before a checkpoint */
    MESSAGE_STOP,    /* from the leader to a worker rank: take no more steps */
    MESSAGE_ABANDON, /* from the leader to a worker rank: drop a slot's work, at this count of requests */

    /* Only under `sspfw serve`. core/exec/serve/serve.h says what its messages hold. */
    MESSAGE_WELCOME,
    MESSAGE_ASSIGN,
    MESSAGE_LEAVING
};

struct message_header {
    uint32_t kind, number;
    uint64_t count, sizes[MAX_SPANS]; /* of the spans */
};

/* The bytes that the header takes together with the small ones among the first `spans` spans. */
static inline uint64_t message_head_bytes(const struct message_header *header, uint64_t spans) {
    uint64_t size = sizeof *header;
    for (uint64_t i = 0; i < spans; i++)
        size += header->sizes[i] <= MAX_SMALL_SPAN_BYTES ? header->sizes[i] : 0;
    return size;
}
