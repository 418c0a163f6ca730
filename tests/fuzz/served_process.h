/* A process of `sspfw work` without threads or a network, for the fuzz target in served.c. It has real
 * workers, and does one thing at a time when it is called on. */
#pragma once

#include "core/exec/net/frames.h"
#include "core/run/session.h"

enum {
    MOST_WORKERS = 4
};

/* Zero-initialize all but the first three members. Must not move. */
struct mock_process {
    const struct session *session; /* with a job and its fingerprints */
    struct thread_context *context;
    void (*send)(struct mock_process *process, const struct outgoing_message *message);
    bool paused, stopping;
    struct worker workers[MOST_WORKERS];
};

/* Both return false where a real process would fail. */
bool mock_process_take(struct mock_process *process, struct received_message *message);

/* Has a worker take a step, make a request or send one. `*acted` is set if it could. */
bool mock_process_advance(struct mock_process *process, uint32_t index, bool *acted);

void mock_process_destroy(struct mock_process *process);
