/* Which keys of a config may change between two attempts of one run, or differ between its processes. */
#pragma once

#include "core/engine/job/job.h"

/* Refuses the first key that differs from the checkpoint's config `then` and is not known to be harmless. */
bool refuse_config_changes(const sspfw_value *then, const struct job *job, struct error *error);

/* As that, for the config of a process that would host the job's workers. Their number and the budget must be
 * the same too. */
bool refuse_other_config(const sspfw_value *theirs, const struct job *job, struct error *error);

/* Whether `stored`, from a run folder's config.yaml, is the job's config but for harmless keys. With no
 * fingerprint to compare, the dataset's paths must be the same too. */
bool is_same_run(const sspfw_value *stored, const struct job *job);

/* Whether a key has different values in two configs. */
bool config_key_changed(const sspfw_value *then, const sspfw_value *now, const char *key);
