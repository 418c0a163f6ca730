/* Messages between ranks. A message has a kind, a number, and a few spans of bytes of any size. Messages from
 * one rank to another arrive in order. One thread at a time may use a network, apart from its heartbeat
 * thread. docs/architecture.md shows the order of messages. */
#pragma once

#include "core/engine/job/wire.h"
#include "core/exec/net/heartbeat.h"
#include "core/exec/net/message.h"

enum {
    LEADER = 0
};

struct message {
    struct message_header header;
    int from;
    uint64_t taken;     /* spans read so far */
    const char *unread; /* the next small span, in the receive buffer */
};

/* Zero-initialize it. Must not move once opened. */
struct network {
    struct communicator communicator;
    struct heartbeat heartbeat;
    struct arena arena;
    struct pending_send *sends; /* sends that may be under way */
    uint64_t send_count, send_capacity;
    struct pending_read *reads; /* chunks that network_read_later awaits */
    uint64_t read_count, read_capacity;
    struct buffer reply;     /* for a MESSAGE_BYTES */
    struct transfer arrival; /* the receive of the next message, into `receive_buffer` */
    bool listening;          /* `arrival` is under way */
    char *receive_buffer;
    const char **hosts; /* on the leader, after the handshake: each rank's host name */
    bool ended;         /* MESSAGE_END has come */
    struct error error; /* a rank has failed, fallen silent, or sent an invalid message */
};

/* The number of ranks in the launcher's environment variables, or 0 if there is no launcher. */
uint32_t launcher_ranks(void);

bool network_open(struct network *network, struct error *error);

/* Starts a send. Small spans are copied; large ones must stay unchanged until the receiver has them. */
void network_send(struct network *network, int rank, enum message_kind kind, uint32_t number,
                  const struct span *spans, uint64_t count);

/* Sends a message with no spans to the ranks from `first` to `end` - 1. */
void network_notify(struct network *network, uint32_t first, uint32_t end, enum message_kind kind);

/* Waits until all large spans have been sent. */
bool network_flush(struct network *network);

/* Whether a large span may still be in flight. It makes progress only while the sender polls. */
bool network_is_sending(const struct network *network);

/* Whether a message has come. Read all its spans before polling again. */
bool network_poll(struct network *network, struct message *message);

/* Waits for a message. False once the job has ended or failed. */
bool network_wait(struct network *network, struct message *message);

/* Waits for a message, which must be of that kind. */
bool network_expect(struct network *network, enum message_kind kind, struct message *message);

/* Pauses a loop that polls, and has found nothing for `idle` seconds, by at most `longest`. */
void network_pause(const struct network *network, double idle, double longest);

/* Reads all further spans, one after another, without waiting. False if they have all come. Otherwise
 * network_poll gives a MESSAGE_ARRIVED with this message's number when they have. No other such read with
 * that number may be under way. */
bool network_read_later(struct network *network, struct message *message, void *into);

/* Reads the next span, which must have `size` bytes. */
bool network_read(struct network *network, struct message *message, void *into, uint64_t size);

/* Reads the next span whatever its size, and adds a NUL. NULL if that fails. */
char *network_read_any(struct network *network, struct message *message, struct arena *arena, uint64_t *size);

/* Records that a message is invalid here. Always false. */
bool network_reject(struct network *network, const struct message *message);

/* False once the job has ended or failed. */
bool network_ok(struct network *network);

/* Shuts down together with the other ranks. A rank with an `error` tells the leader first. False if a
 * silent rank makes that impossible. */
bool network_close(struct network *network, const struct error *error);
