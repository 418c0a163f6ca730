/* Messages as ZeroMQ frames. The first frame has the header and the small spans. Each large span follows in
 * frames of MAX_FRAME_BYTES, so that heartbeats pass between them. No frame is part of a multipart message,
 * which ZeroMQ would take in whole before its header could be checked. */
#pragma once

#include "core/engine/job/wire.h"
#include "core/exec/net/message.h"
#include "core/exec/net/zeromq.h"

/* How a send treats spans of over MAX_SMALL_SPAN_BYTES. Smaller ones are always copied. */
enum span_handling {
    SPANS_COPIED,
    /* They must stay unchanged until the other end has shown that it has the message, as by a reply. If the
     * connection ends first they may change, but must stay allocated until this end is closed. */
    SPANS_BORROWED
};

struct outgoing_message {
    enum message_kind kind;
    uint32_t number;
    const struct span *spans;
    uint64_t count; /* at most MAX_SPANS */
    enum span_handling handling;
};

/* It owns its frames, and may be read and freed by any thread, also after its connection has been closed. The
 * sizes in the header are checked. The kind and the number are as the other end gave them. */
struct received_message {
    struct message_header header;
    uint64_t taken; /* spans read so far */
    struct frame *first, *last;
    uint64_t missing;    /* bytes that have yet to come; 0 once the message is whole */
    uint64_t span;       /* the span after the one that is arriving */
    uint64_t span_end;   /* the value of `missing` once the span that is arriving is whole */
    uint64_t wire_bytes; /* the most that its frames took on the network */
};

/* Copies the next span. False unless there is one, of `size` bytes. */
bool received_read(struct received_message *message, void *into, uint64_t size);

/* Copies the next span whatever its size, and adds a NUL. NULL if there is none, or no memory for it. */
char *received_read_any(struct received_message *message, struct arena *arena, uint64_t *size);

/* Leaves the message zeroed. */
void received_free(struct received_message *message);

/* The rest is for the two ends of a connection. */

/* Takes the next frame of a message that was zeroed at first. Returns what is wrong, or NULL. `limit` bounds
 * the sum of the spans' sizes. */
const char *received_add(struct received_message *message, struct frame *frame, uint64_t limit);

/* The bytes that ZeroMQ holds for one connection, and has yet to send. It frees itself once it has been
 * abandoned and ZeroMQ has let go of them. */
struct send_backlog;

struct send_backlog *send_backlog_new(void);
uint64_t send_backlog_bytes(const struct send_backlog *backlog);
void send_backlog_abandon(struct send_backlog *backlog);

void frames_send(const struct zeromq *zeromq, void *socket, const struct frame *route,
                 struct send_backlog *backlog, const struct outgoing_message *message);
