/* The sim executor: real gradients in virtual time, on one thread.
 *
 * A step takes `step_time` and its delay. A message takes `latency`, and its turn on the server's link, which
 * carries one message at a time each way at `bandwidth`. With several shards, each has such a link and
 * carries its share of the message, but no message is faster than its worker's own link. Named servers and
 * queues all share that link. A push then takes `server_time`, and any other request none. */
#pragma once

#include "core/data/conditions.h"
#include "core/engine/job/wire.h"
#include "core/exec/event_queue.h"
#include "core/run/run.h"

/* One direction of the server's link. Messages leave it in the order that they entered. */
struct channel {
    struct fifo messages;
    double free_at;    /* when the link can take the next message */
    double through_at; /* when the latest message is through */
};

struct simulator {
    struct presence presence; /* first, so that `is_online` can cast it to the simulator */
    struct run *run;
    struct thread_context *context;
    double now;
    double step_time, latency, bandwidth, shards, server_time;
    const sspfw_value *slowdown;
    struct event_queue stepping;       /* the workers in a step, by when it ends */
    struct channel inbound, outbound;  /* requests to the server, and answers from it */
    double server_free_at;             /* when the server is done with the latest request in `inbound` */
    struct received_request *requests; /* under `executor.serialize`: the server's copy of each request */

    /* The rest is for `executor.conditions` and `executor.churn`. */
    const struct conditions *conditions; /* NULL without them */
    struct event_queue transfers; /* the workers with a message on their own link, by when it is through */
    bool *is_downloading;         /* by worker: that message is an answer */
    double *offline_at; /* by slot: when its participant goes offline and loses its work, or infinity */
    double wake_at;     /* when someone whom the policy may be waiting for comes online, or infinity */
};

/* From links.c. These start a worker's request, and its answer, on their way. */
bool links_send_request(struct simulator *sim, uint32_t index);
bool links_send_answer(struct simulator *sim, uint32_t index);

/* Passes a request from the worker's own link to the server's. */
void links_reach_server(struct simulator *sim, uint32_t index, double time);

/* For an event whose answers have yet to be sent. If it has abandoned all work under way, as a deadline does,
 * the server's link drops the messages of that work, which would otherwise delay every later round. */
void links_cancel_if_all_abandoned(struct simulator *sim);

/* From outages.c. A worker that is not a slot does again what it loses by going offline, which comes to the
 * same as waiting for a spell online that is long enough. */
struct spell {
    double start;  /* no later than the end of `train.seconds`, unless that has passed */
    bool is_never; /* no spell will come, and `start` is when the worker goes offline for good */
};

/* The first spell from now on with room for a transfer of `seconds`, and for `step_seconds` of steps before
 * the worker's slowdown. False after an error. */
bool outages_find_spell(struct simulator *sim, uint32_t index, double seconds, double step_seconds,
                        struct spell *spell);

/* Sets offline_at[index], for a slot that has just been given work. */
void outages_watch_slot(struct simulator *sim, uint32_t index);

/* Sets wake_at, to when the next offline participant comes online if the policy found too few. */
void outages_plan_wake(struct simulator *sim);

/* Adds a worker to a queue, at `time` or, if it is a slot that goes offline first, then. */
static inline void sim_schedule(const struct simulator *sim, struct event_queue *queue, double time,
                                uint32_t index) {
    event_queue_push(queue, sim->offline_at ? fmin(time, sim->offline_at[index]) : time, index);
}

/* From state.c. `context` is the simulator. */
void simulator_archive(void *context, struct checkpoint *checkpoint);
