/* The Python processes that all instances of one model share, and their shared memory.
 *
 * The host makes more instances than it has threads, and a process with PyTorch is large. So there is one
 * child for each training thread, and evaluation takes turns with training in the same children. */
#pragma once

#include <pthread.h>

#include "plugins/models/torch/child.h"

/* The parts of a slot's memory. sspfw_model.py knows them by name. */
enum part {
    PART_VALUES, /* the weights, and then the buffers */
    PART_GRADIENT,
    PART_INPUTS,
    PART_TARGETS,
    PART_ROW_WEIGHTS, /* a float that is 1 if the rows have weights, and then those */
    PART_OUTPUTS,
    PART_OUTPUT_GRADIENT,
    PART_CHANGED, /* a byte for each tensor: its values are new to the child */
    PARTS
};

/* Memory shared with one child. An instance that trains has a slot to itself, since the module's backward
 * pass needs what its forward pass read. Those that only evaluate share one. */
struct slot {
    struct member *member;
    uint32_t number;
    uint64_t max_rows;
    bool trains;
    void *parts[PARTS];
    uint64_t size;
    struct slot *next;
};

/* A child of the pool. */
struct member {
    struct child child;
    pthread_mutex_t lock; /* held while the child or one of its slots is in use */
    struct slot *slots;
    uint32_t users[2]; /* instances that evaluate in it, and those that train */
    struct member *next;
};

struct pool {
    json_t *settings;    /* all that the module follows from */
    json_t *description; /* what the first child says of it */
    struct member *members;
    uint32_t member_count, users;
    struct pool *next;
};

/* Joins the pool that has these settings, and starts children until it has `children`. It frees `settings`.
 * After a failure, `*pool` may still have to be left. */
bool pool_join(struct pool **pool, const sspfw_host *host, json_t *settings, uint32_t children);

/* The last to leave ends the children. */
void pool_leave(struct pool *pool);

/* What a slot must hold. `layout` has the tensors' `offsets`, and which are `frozen`. */
struct slot_plan {
    uint64_t max_rows;
    bool trains;
    uint64_t sizes[PARTS]; /* in bytes */
    json_t *layout;
};

/* Gives a slot in the child that is least in use, which lasts as long as the pool. NULL after a failure. */
struct slot *pool_take_slot(struct pool *pool, const sspfw_host *host, const struct slot_plan *plan);
