/* One instance of a plugin: its memory, and the host services that it calls. */
#pragma once

#include <stdatomic.h>

#include "core/loader/loader.h"
#include "core/loader/redzone.h"
#include "core/os/limits.h"

/* What all plugin instances of a run have in common. */
struct environment {
    uint64_t seed;
    uint32_t cores;          /* for host->parallel, hashing and evaluation */
    uint32_t ranks;          /* of the MPI job; 0 outside one */
    uint32_t rank;           /* this process's, in an MPI job */
    bool redzones;           /* memory from host->allocate and host->keep has redzones around it */
    bool only_checks;        /* the job will not be run, so it needs no more than its checks do */
    bool only_hosts;         /* this process hosts workers for a server in another */
    bool replays;            /* the run follows an event log */
    bool replays_revision_1; /* the events being replayed were recorded by release 0.1.0 */
};

/* An environment with all the cores that this process may use. */
static inline struct environment environment_here(void) {
    return (struct environment){.cores = cores_available()};
}

/* Memory that a plugin has asked checkpoints to save. */
struct saved_memory {
    const char *name;
    void *bytes;
    uint64_t size;
    uint32_t flags;
    struct saved_memory *next;
};

/* Must not move once started. */
struct instance {
    sspfw_host host; /* first, so that the host's services can cast it to the instance */
    const struct plugin *plugin;
    void *self; /* the plugin's own state, which each of its callbacks gets */
    struct environment environment;
    struct arena arena;
    struct saved_memory *saved;
    bool created; /* `create` has returned, so host->keep is no longer allowed */
    struct redzone *redzones;
    _Atomic(char *) failure; /* why it failed, or NULL */
};

/* `options` is the plugin's checked section, and `size` that of `self`. */
void instance_start(struct instance *instance, const struct plugin *plugin, const sspfw_value *options,
                    uint64_t size, const struct environment *environment);

static inline bool instance_failed(const struct instance *instance) {
    return atomic_load_explicit(&instance->failure, memory_order_acquire) != NULL;
}

/* Fails the instance for something that it did, as if it had called host->fail. */
#define instance_fail(instance, ...) ((instance)->host.fail)(&(instance)->host, __VA_ARGS__)

/* Checks the `result` of the plugin's `create`. A failure there counts as bad input. */
bool instance_created(struct instance *instance, int32_t result, struct error *error);

/* Calls the plugin's `create`, unless that is NULL, with the `setup` struct of its kind; then
 * instance_created. */
#define instance_create(instance, create, setup, error)                                                      \
    instance_created(instance, (create) ? (create)((instance)->self, &(instance)->host, setup) : SSPFW_OK,   \
                     error)

/* As instance_created, for a later call during setup that has no result. */
bool instance_check_setup(const struct instance *instance, struct error *error);

/* Copies the instance's failure to `error`. Always false. */
bool instance_report_failure(const struct instance *instance, struct error *error);

/* Checks the `result` of a call during the run. */
static inline bool instance_succeeded(const struct instance *instance, int32_t result, struct error *error) {
    return (result >= 0 && !instance_failed(instance)) || instance_report_failure(instance, error);
}

/* Frees its memory; the caller calls the plugin's `destroy` first. Fine on a zeroed instance. */
void instance_stop(struct instance *instance);
