/* The simulated workers' speed, links and presence over time: `executor.conditions` and `executor.churn`.
 * All is a function of the worker, the time and the seed, so a worker costs nothing until it is asked about,
 * and two policies meet the same outages. Times are virtual seconds. */
#pragma once

#include "core/settings/settings.h"

struct conditions;

/* Sets *conditions to NULL if the config has neither key. */
bool conditions_read(const struct conditions **conditions, struct arena *arena,
                     const struct settings *settings, uint32_t workers, struct error *error);

struct worker_conditions {
    double slowdown; /* multiplies the time of a step; 1 by default */
    double up, down; /* bytes a second on the worker's own link; infinite by default */
    double latency;  /* seconds one way; `executor.latency` by default */
};

struct worker_conditions conditions_at(const struct conditions *conditions, uint32_t worker, double time);

/* The first moment from `time` on at which the worker is online, or is offline; infinite if there is none. A
 * worker is online when both the file and the churn say so. */
double conditions_next_online(const struct conditions *conditions, uint32_t worker, double time);
double conditions_next_offline(const struct conditions *conditions, uint32_t worker, double time);

bool conditions_online(const struct conditions *conditions, uint32_t worker, double time);
