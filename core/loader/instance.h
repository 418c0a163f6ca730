/* One instance of a plugin: its memory, and the host services that it calls. */
#ifndef CORE_LOADER_INSTANCE_H
#define CORE_LOADER_INSTANCE_H

#include "core/loader/fence.h"
#include "core/loader/loader.h"

#include <stdatomic.h>

/* Runs task(context, i) for each i below `count`, on up to `threads` threads. */
typedef void parallel_runner(uint32_t threads, uint64_t count, void (*task)(void *context, uint64_t index),
                             void *context);

/* What all instances of a run have in common. */
struct environment {
    uint64_t seed;
    uint32_t cores;
    uint32_t ranks;            /* of the MPI job; 0 if there is none */
    parallel_runner *parallel; /* NULL to run tasks one after another */
    bool fenced;               /* memory from host->allocate and host->keep has fences */
};

/* Runs tasks on up to `threads` threads, if the environment has any. */
void environment_run(const struct environment *shared, uint32_t threads, uint64_t count,
                     void (*task)(void *context, uint64_t index), void *context);

/* Memory that a plugin has asked checkpoints to save. */
struct kept_memory {
    const char *name;
    void *bytes;
    uint64_t size;
    uint32_t flags;
    struct kept_memory *next;
};

/* Must not move once started. */
struct instance {
    sspfw_host host; /* first, so that a service finds the instance from it */
    const struct plugin *source;
    void *self;
    struct environment shared;
    struct arena arena;
    struct kept_memory *kept;
    bool created; /* it may keep no more */
    struct fence *fences;
    _Atomic(char *) complaint; /* why it failed, or NULL */
};

/* `options` is the plugin's checked section, and `size` that of `self`. */
void instance_start(struct instance *made, const struct plugin *source, const sspfw_value *options,
                    uint64_t size, const struct environment *shared);

static inline bool instance_failed(const struct instance *running) {
    return atomic_load_explicit(&running->complaint, memory_order_acquire) != NULL;
}

/* Fails the instance for something that it did, as if it had called host->fail. */
#define instance_fail(running, ...) ((running)->host.fail)(&(running)->host, __VA_ARGS__)

/* Judges the `result` of the call that creates an instance. What fails there is the user's input. */
bool instance_created(struct instance *made, int32_t result, struct error *error);

/* The same for a later call that is still part of the start, and has no result. */
bool instance_content(const struct instance *made, struct error *error);

/* Records why a later call failed, and returns false. */
bool instance_blame(const struct instance *running, struct error *error);

/* Judges the `result` of a later call. */
static inline bool instance_succeeded(const struct instance *running, int32_t result, struct error *error) {
    return (result >= 0 && !instance_failed(running)) || instance_blame(running, error);
}

/* Frees its memory; the caller calls the plugin's `destroy` first. Fine on a zeroed instance. */
void instance_stop(struct instance *running);

#endif
