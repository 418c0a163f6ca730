/* Hashes of what a job depends on. Resume, replay and the ranks of a cluster compare them. */
#pragma once

#include <jansson.h>

#include "core/engine/job/job.h"

/* Hashes of the config, the data, the plugins and the initial weights; and `extent`, the worker counts and
 * the budget as arguments for --set. NULL with an error. */
json_t *job_fingerprints(const struct job *job, struct error *error);

/* What another process has that is not as here, such as "other data"; or NULL. It leaves out the config. */
const char *fingerprints_difference(const json_t *ours, const json_t *theirs, struct arena *arena);

/* The config with the workers and the budget of a fingerprint's `extent`. NULL with an error. */
const sspfw_value *config_with_extent(struct arena *arena, const sspfw_value *config, const json_t *extent,
                                      struct error *error);

/* The number of workers of each role, as arguments for --set. */
json_t *job_worker_counts(const struct job *job);

/* A hash of the servers, roles and queues in their order, and of what each role opens. */
uint64_t job_structure_hash(const struct job *job);

/* The config keys that set the budget, and then NULL. */
extern const char *const budget_keys[];
