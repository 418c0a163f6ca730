/* The peak memory of one process of a job, by what it is for. Linux grants memory before it is touched, so
 * without a check of this a run that is too large would be killed later, with no message. */
#pragma once

#include "core/engine/job/job.h"

enum memory_part {
    MEMORY_DATA,
    MEMORY_WEIGHTS,
    MEMORY_SERVER_OPTIMIZER,
    MEMORY_SERVER_POLICY,
    MEMORY_OWN_VECTORS,
    MEMORY_PUSHES,
    MEMORY_RECORDS,
    MEMORY_QUEUES,
    MEMORY_WORKER_WEIGHTS,
    MEMORY_WORKER_OPTIMIZERS,
    MEMORY_WORKER_PLUGINS,
    MEMORY_ACTIVATIONS,
    MEMORY_EVALUATION,
    MEMORY_INITIAL_WEIGHTS,
    MEMORY_PARTS
};

struct memory_estimate {
    double bytes[MEMORY_PARTS];
};

/* What a process does in a job. */
struct process_share {
    uint32_t rank;                  /* or SINGLE_PROCESS */
    uint32_t first_worker, workers; /* those that it runs */
};

struct memory_estimate memory_estimate(const struct job *job, struct process_share share);
double memory_total(const struct memory_estimate *estimate);

/* A part's name, as a table's row has it. */
const char *memory_part_name(enum memory_part part);

/* Refuses a job whose share for this process does not fit in its memory. */
bool memory_check(const struct job *job, struct error *error);

/* Such as "12 MB" or "1.5 TB". */
const char *memory_text(struct arena *arena, double bytes);
