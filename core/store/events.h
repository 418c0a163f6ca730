/* The event log: the order in which requests were handled, which is all that a replay needs.
 * docs/replay.md has the format. */
#ifndef CORE_STORE_EVENTS_H
#define CORE_STORE_EVENTS_H

#include "core/base/files.h"

#include <jansson.h>

typedef enum {
    EVENT_PUSH,       /* with as many steps as the policy allows */
    EVENT_SHORT_PUSH, /* with `steps` steps */
    EVENT_LEAVE,
    EVENT_END,    /* with `status`; at most `evaluations` counted, and it saved weights with `weights_hash` */
    EVENT_RESUME, /* from a checkpoint; a new header follows */
    EVENT_STEP,   /* a worker plugin takes `steps` steps, and makes the first request that follows */
    EVENT_REQUEST /* a further one */
} event_kind;

typedef struct {
    event_kind kind;
    uint64_t worker, steps, status, evaluations, weights_hash;
} event;

enum {
    EVENT_BUFFER_BYTES = 8192
};

typedef struct {
    output file;
    size_t used;
    unsigned char buffer[EVENT_BUFFER_BYTES];
} event_writer;

/* `header` says what the run depended on. */
bool events_create(event_writer *log, const char *path, const json_t *header, failure *error);

/* Goes on with a log from where it had `size` bytes. */
bool events_resume(event_writer *log, const char *path, uint64_t size, const json_t *header, failure *error);

bool events_add(event_writer *log, const event *happened, failure *error);
bool events_flush(event_writer *log, failure *error);
bool events_finish(event_writer *log, failure *error);

typedef struct {
    FILE *stream;
    json_t *header; /* the latest that was read */
    uint64_t count; /* of events read */
} event_reader;

/* Close the log whatever the result. */
bool events_open(event_reader *log, const char *path, failure *error);

/* False at the end of the file, or where it is cut inside an event. */
bool events_next(event_reader *log, event *happened);

void events_close(event_reader *log);

#endif
