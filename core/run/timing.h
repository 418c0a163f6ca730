/* Where the time goes: how long each worker computes and waits, and how long each server works. */
#pragma once

#include <math.h>

/* Times on the training clock, in seconds. Checkpoints store this struct as it is. */
struct worker_times {
    double started, finished; /* when the first step of the present push began, and the last ended */
    double sent;              /* when the latest request was sent */
    double sent_started, sent_finished; /* `started` and `finished` of that request */
    double answered_at;                 /* when the latest answer came */
    double compute_seconds, wait_seconds;
};

/* Call it when the worker's request is handled. A time that a thread read while the clock was paused for an
 * evaluation lies in the future, and is corrected here. */
static inline void times_note_request(struct worker_times *times, bool overlap, double now) {
    times->sent = fmin(times->sent, now);
    times->sent_finished = fmin(times->sent_finished, times->sent);
    times->sent_started = fmin(times->sent_started, times->sent_finished);
    times->compute_seconds += times->sent_finished - times->sent_started;
    if (overlap) {
        times->wait_seconds += times->sent - times->sent_finished;
        times->started = times->sent;
    } else {
        times->finished = times->sent_finished;
    }
}

static inline void times_note_answer(struct worker_times *times, bool overlap, double now) {
    times->answered_at = now;
    if (overlap)
        return;
    times->wait_seconds += now - times->finished;
    times->started = times->finished = now;
}

/* A request's times, in seconds after its worker's last answer, because the clocks of two hosts cannot be
 * compared. */
struct request_times {
    double started, finished, sent;
};

/* The process that sends a request calls times_export, and the one that handles it times_import. */
static inline struct request_times times_export(struct worker_times *times, bool overlap) {
    if (overlap)
        times->started = times->sent;
    return (struct request_times){times->sent_started - times->answered_at,
                                  times->sent_finished - times->answered_at,
                                  times->sent - times->answered_at};
}

static inline void times_import(struct worker_times *times, const struct request_times *relative) {
    times->sent = fmax(0, times->answered_at + relative->sent);
    times->sent_started = fmax(0, times->answered_at + relative->started);
    times->sent_finished = fmax(0, times->answered_at + relative->finished);
}

/* With fewer weights than MIN_TIMED_WEIGHTS, reading the clock takes as long as a push, so only one request
 * in TIMING_PERIOD is timed. That is a prime, so that it does not follow a policy's rounds. */
enum {
    MIN_TIMED_WEIGHTS = 8192,
    TIMING_PERIOD = 61
};

struct server_timer {
    double push_seconds, pull_seconds; /* spent on handling requests, and on writing answers */
    uint32_t period;                   /* one request in this many is timed; 0 for none */
    uint32_t until_timed;              /* requests before the next that is timed */
};

static inline bool server_timer_is_due(struct server_timer *timer) {
    return timer->period > 0 && timer->until_timed-- == 0;
}

/* Adds a timed request, scaled up for those that are not timed. The first of a run are slow, so each of them
 * is timed. */
static inline void server_timer_add(struct server_timer *timer, double push_seconds, double pull_seconds,
                                    uint64_t steps) {
    const uint32_t period = steps < 16 * TIMING_PERIOD ? 1 : timer->period;
    timer->push_seconds += push_seconds * period;
    timer->pull_seconds += pull_seconds * period;
    timer->until_timed = period - 1;
}
