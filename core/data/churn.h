/* Workers that are online and offline in turn, for exponentially distributed spells: `executor.churn`. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A Poisson process for each worker. Time is cut into blocks, and each block's points have their own key. */
struct poisson_process {
    uint64_t key;
    double block_seconds; /* a power of two, so that dividing by it is exact */
    double empty_chance;  /* that a block has no point */
};

struct churn {
    struct poisson_process arrivals, departures;
    double horizon; /* from this time on, a double is too coarse for the spells, and all workers are online */
};

/* The arguments are the mean lengths of the spells, in seconds. */
struct churn churn_make(double online, double offline, uint64_t key);

bool churn_online(const struct churn *churn, uint32_t worker, double time);

/* The first moment from `time` on at which churn_online gives `online`; infinite if there is none. */
double churn_next(const struct churn *churn, uint32_t worker, double time, bool online);
