/* The event log: the order in which requests were handled, which is all that a replay needs.
 * docs/formats.md has the format. */
#pragma once

#include <jansson.h>

#include "core/base/files.h"

enum event_kind {
    EVENT_PUSH,       /* with as many steps as the policy allows */
    EVENT_SHORT_PUSH, /* with `steps` steps */
    EVENT_LEAVE,
    EVENT_END,     /* the last: `status`, the `evaluations` that counted, and the saved `weights_hash` */
    EVENT_RESUME,  /* from a checkpoint; a new header follows */
    EVENT_STEP,    /* a worker plugin takes `steps` steps, and makes the first request that follows */
    EVENT_REQUEST, /* a worker plugin makes a further request, with no step before it */

    /* Format 2. The first two describe the next event that is neither. */
    EVENT_TIME,   /* its `time` */
    EVENT_ABSENT, /* asked who is online, the executor said yes `worker` times, and then no `steps` times */
    EVENT_TIMER,  /* these three are notices, in their order, about `worker` */
    EVENT_WAKE,
    EVENT_OFFLINE,
    EVENT_RESTART, /* the worker has lost its state */
    EVENT_REJOIN,  /* it asks for weights again */
    EVENT_KINDS
};

struct event {
    enum event_kind kind;
    uint64_t worker, steps, status, evaluations, weights_hash;
    double time;
};

enum {
    EVENT_BUFFER_BYTES = 8192
};

struct event_writer {
    struct output_file file;
    size_t used;
    unsigned char buffer[EVENT_BUFFER_BYTES];
};

/* `header` says what the run depended on. */
bool events_create(struct event_writer *log, struct file_location location, const json_t *header,
                   struct error *error);

/* Goes on with a log from where it had `size` bytes. */
bool events_resume(struct event_writer *log, struct file_location location, uint64_t size,
                   const json_t *header, struct error *error);

bool events_add(struct event_writer *log, const struct event *event, struct error *error);
bool events_flush(struct event_writer *log, struct error *error);
bool events_finish(struct event_writer *log, struct error *error);

struct event_reader {
    FILE *stream;
    json_t *header; /* the latest that was read */
    uint64_t count; /* of events read */
};

/* Close the log whatever the result. */
bool events_open(struct event_reader *log, const char *path, struct error *error);

/* False at the end of the file, or where it is cut inside an event. */
bool events_next(struct event_reader *log, struct event *event);

void events_close(struct event_reader *log);
