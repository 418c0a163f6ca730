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
typedef struct {
    uint64_t seed;
    uint32_t cores;
    uint32_t ranks;            /* of the MPI job; 0 if there is none */
    parallel_runner *parallel; /* NULL to run tasks one after another */
    bool fenced;               /* memory from host->allocate and host->keep has fences */
} environment;

/* Runs tasks on up to `threads` threads, if the environment has any. */
void environment_run(const environment *shared, uint32_t threads, uint64_t count,
                     void (*task)(void *context, uint64_t index), void *context);

/* Memory that a plugin has asked checkpoints to save. */
typedef struct kept_memory {
    const char *name;
    void *bytes;
    uint64_t size;
    uint32_t flags;
    struct kept_memory *next;
} kept_memory;

/* Must not move once started. */
typedef struct {
    sspfw_host host; /* first, so that a service finds the instance from it */
    const plugin *source;
    void *self;
    environment shared;
    arena memory;
    kept_memory *kept;
    bool created; /* it may keep no more */
    fence *fences;
    _Atomic(char *) complaint; /* why it failed, or NULL */
} instance;

/* `options` is the plugin's checked section, and `size` that of `self`. */
void instance_start(instance *made, const plugin *source, const sspfw_value *options, uint64_t size,
                    const environment *shared);

static inline bool instance_failed(const instance *running) {
    return atomic_load_explicit(&running->complaint, memory_order_acquire) != NULL;
}

/* Fails the instance for something that it did, as if it had called host->fail. */
#define instance_fail(running, ...) ((running)->host.fail)(&(running)->host, __VA_ARGS__)

/* Judges the `result` of the call that creates an instance. What fails there is the user's input. */
bool instance_created(instance *made, int32_t result, failure *error);

/* The same for a later call that is still part of the start, and has no result. */
bool instance_content(const instance *made, failure *error);

/* Records why a later call failed, and returns false. */
bool instance_blame(const instance *running, failure *error);

/* Judges the `result` of a later call. */
static inline bool instance_succeeded(const instance *running, int32_t result, failure *error) {
    return (result >= 0 && !instance_failed(running)) || instance_blame(running, error);
}

/* Frees its memory; the caller calls the plugin's `destroy` first. Fine on a zeroed instance. */
void instance_stop(instance *running);

#endif
