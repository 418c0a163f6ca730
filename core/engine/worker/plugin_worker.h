/* An instance of a worker plugin. Its step leaves a list of pending requests, which its worker then sends one
 * at a time. plugin_handles.c and replica.c implement the calls that the plugin makes. */
#pragma once

#include "core/engine/worker/client.h"
#include "core/engine/worker/thread_context.h"

/* The handles that a plugin opens. Each starts with its public struct, so that the plugin's calls can cast
 * that to the handle. */
struct replica {
    sspfw_replica abi;
    struct plugin_worker *worker;
    uint32_t uses;     /* SSPFW_WILL_PUSH_*, or 0 if it only pulls */
    uint64_t max_rows; /* in a call of `forward` */
    uint64_t rows;     /* rows that `backward` has seen since the last push */
    bool forwarded;    /* `forward` was the last call, so `backward` may follow */
    bool pushed;       /* it has pushed in this step */
    sspfw_pass pass;
    struct client client;
};

struct queue_handle {
    sspfw_queue abi;
    struct plugin_worker *worker;
    uint32_t index, uses;
    uint64_t record_size;
    bool take_pending; /* it has called `take` in this step */
    unsigned char *records;
    uint64_t record_capacity;
};

struct updater {
    sspfw_updater abi;
    struct plugin_worker *worker;
    double rate;
    struct updater *next;
    struct optimizer optimizer;
};

struct metric_handle {
    sspfw_metric abi;
    struct plugin_worker *worker;
    const char *name;
    bool latest;
    struct metric_report unsent; /* the values reported since the last request */
    struct metric_handle *next;
};

/* A request that a step has called for. Checkpoints store this struct as it is. */
struct pending_request {
    uint32_t kind, target;
    union {
        uint64_t value_count; /* as in request_header */
        uint64_t of_weights;  /* for a push: 1 if it is of weights, 0 if of gradients */
    };
    union {
        uint64_t wanted_count; /* as in request_header */
        uint64_t version;      /* for a save: the version of the weights */
    };
    uint64_t payload_offset; /* where its payload starts in `payloads` */
};

/* Zero-initialize it. Must not move once opened. */
struct plugin_worker {
    sspfw_worker_setup setup; /* first, so that the plugin's calls can cast it to the plugin worker */
    struct instance instance;
    const struct job *job;
    struct replica **replicas;    /* by server; NULL where the plugin has not opened it */
    struct queue_handle **queues; /* by queue; NULL where the plugin has not opened it */
    struct updater *updaters;
    struct metric_handle *metrics;
    uint64_t handles_hash; /* of the calls that opened the handles */

    /* These are set only during a step. */
    struct thread_context *context;
    uint64_t random; /* a random stream for the models */
    struct error *error;

    struct pending_request *pending;
    uint64_t pending_count, pending_capacity, pending_sent;
    unsigned char *payloads;
    uint64_t payload_bytes, payload_capacity;
    uint32_t unreported_steps;     /* steps that no request has reported yet */
    uint32_t max_unreported_steps; /* those of its longest push; after that many it must send a request */
    struct answer answer;          /* for requests that are not for a server */
};

/* Runs the plugin's `create`, to learn what it opens. `index` counts within the role. Destroy it whatever the
 * result. */
bool plugin_worker_open(struct plugin_worker *worker, const struct job *job, const struct role_spec *role,
                        uint32_t index, struct error *error);

/* As plugin_worker_open, once the job is complete, and makes it ready for its first step. */
bool plugin_worker_create(struct plugin_worker *worker, const struct job *job, const struct role_spec *role,
                          uint32_t index, struct error *error);

/* Queues the first requests: a pull from each of its servers, whose answers also bring its allowance. */
void plugin_worker_join(struct plugin_worker *worker);

/* `steps` is how many the worker has taken, and `key` is the seed of their random numbers. */
bool plugin_worker_step(struct plugin_worker *worker, struct thread_context *context, uint64_t key,
                        uint64_t steps, bool *leaves, struct error *error);

/* Whether a request is pending. A worker that is `leaving` must also report its last steps, and push the
 * gradients that its policies still hold. */
bool plugin_worker_has_request(const struct plugin_worker *worker, bool leaving);

bool plugin_worker_make_request(struct plugin_worker *worker, struct request *request, struct error *error);

/* Where the answer to the request with this header goes. */
struct answer *plugin_worker_answer_for(struct plugin_worker *worker, const struct request_header *header);

void plugin_worker_receive(struct plugin_worker *worker, const struct request_header *header);

void plugin_worker_destroy(struct plugin_worker *worker);

/* ---- For the plugin's calls ---- */

/* Whether the plugin may make the call named `call`: it is in a step, and nothing has failed. A call outside
 * a step fails the plugin. */
bool plugin_worker_may_call(struct plugin_worker *worker, const char *call);

/* Is `condition`. If that is false, it fails the plugin with the message that follows. */
#define REQUIRE(worker, condition, ...)                                                                      \
    ((condition) || (instance_fail(&(worker)->instance, __VA_ARGS__), false))

/* Adds a pending request, and returns space for `size` bytes of payload. On NULL the plugin has failed. */
void *plugin_worker_enqueue(struct plugin_worker *worker, struct pending_request request, uint64_t size);

/* As plugin_worker_enqueue, with the request's members as the last arguments. */
#define ENQUEUE(worker, size, ...) plugin_worker_enqueue(worker, (struct pending_request){__VA_ARGS__}, size)

/* Grows the handle's buffer to hold that many records. */
void queue_handle_reserve(struct queue_handle *handle, uint64_t records);

/* Fills in the function pointers of replica->abi. */
void replica_attach(struct replica *replica);
