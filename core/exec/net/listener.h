/* The server's end of ZeroMQ connections, for one thread. Every connection is a new peer. A peer's events are
 * PEER_ADMITTED, its messages in order, and PEER_GONE, after which nothing of it is delivered. Heartbeats go
 * on however long the thread is busy elsewhere. */
#pragma once

#include "core/exec/net/frames.h"
#include "core/exec/net/key_file.h"
#include "core/store/folder.h"

struct listener_options {
    /* HOST:PORT, or NULL for 127.0.0.1:0. Port 0 is a free one. */
    const char *listen;
    /* HOST:PORT for the join file, where port 0 is the one listened on. If it is NULL, the file gets
     * `listen`, with this machine's name in place of 0.0.0.0 or [::]. */
    const char *advertise;
    /* If the folder has keys they are kept, and so are the host and the port unless `listen` gives others. */
    bool resume;
    /* If false, messages go to a second port: the next if `listen` names one, and otherwise a free one. */
    bool encrypt;
    /* Seconds of silence after which a peer is gone. */
    double timeout;
    /* The most that the spans of a peer's message may add up to. */
    uint64_t max_message_bytes;
    /* A peer is gone once this much waits to be sent to it, or has come from it and waits to be delivered.
     * One message of the largest size is allowed on top. Count 128 bytes for a message besides its spans. */
    uint64_t max_backlog_bytes;
};

enum peer_event_type {
    PEER_ADMITTED,
    PEER_MESSAGE,
    PEER_GONE
};

struct peer_event {
    enum peer_event_type type;
    uint64_t peer;                   /* from 1, in order of admission */
    struct received_message message; /* of PEER_MESSAGE; the caller frees it */
    char reason[96];                 /* of PEER_GONE, such as "it left" */
};

struct listener;

/* Listens, and then writes SERVER_KEY_FILE and JOIN_FILE. NULL if that fails. */
struct listener *listener_open(struct run_folder *folder, const struct listener_options *options,
                               struct error *error);

/* The address in the join file. */
const struct address *listener_address(const struct listener *listener);

/* Waits up to `seconds` for an event. False if none came, or if a signal handler ran first. */
bool listener_wait(struct listener *listener, double seconds, struct peer_event *event);

/* Never waits. It does nothing if the peer is gone. */
void listener_send(struct listener *listener, uint64_t peer, const struct outgoing_message *message);

/* The peer's next event is PEER_GONE. It has `timeout` to receive what was sent to it. */
void listener_drop(struct listener *listener, uint64_t peer);

/* Drops every peer, and waits up to `seconds` for them to receive what was sent. It accepts NULL. */
void listener_close(struct listener *listener, double seconds);
