/* Churn without state. A worker has two independent Poisson processes over all time, the negative too:
 * arrivals, at the rate 1 / offline, and departures, at the rate 1 / online. It is online if its latest point
 * is an arrival. A spell ends at the next point of the other process, so it is exponential, and time 0 is
 * like any other. Each process has blocks to suit its own rate, so the cost does not depend on the means. */
#include "core/data/churn.h"

#include <math.h>
#include <sspfw/random.h>

static struct poisson_process poisson_process(double mean_gap, uint64_t key) {
    const double block_seconds = ldexp(1, ilogb(mean_gap) + 1);
    return (struct poisson_process){key, block_seconds, exp(-block_seconds / mean_gap)};
}

struct churn churn_make(double online, double offline, uint64_t key) {
    return (struct churn){.arrivals = poisson_process(offline, sspfw_random_key(key, 0)),
                          .departures = poisson_process(online, sspfw_random_key(key, 1)),
                          .horizon = 1e15 * fmin(online, offline)};
}

/* The worker's first point after `time` if `direction` is 1, and its last point up to `time` if it is -1. */
static double nearest_point(const struct poisson_process *process, uint32_t worker, double time,
                            int direction) {
    const uint64_t key = sspfw_random_key(process->key, worker);
    for (int64_t block = (int64_t)floor(time / process->block_seconds);; block += direction) {
        uint64_t stream = sspfw_random_key(key, (uint64_t)block);
        double nearest = direction * (double)INFINITY;
        /* Knuth's method: the number of points is that of the running products above `empty_chance`. */
        double product = sspfw_random_open(&stream);
        while (product > process->empty_chance) {
            const double point = ((double)block + sspfw_random_open(&stream)) * process->block_seconds;
            if (direction > 0 ? point > time && point < nearest : point <= time && point > nearest)
                nearest = point;
            product *= sspfw_random_open(&stream);
        }
        if (isfinite(nearest))
            return nearest;
    }
}

bool churn_online(const struct churn *churn, uint32_t worker, double time) {
    return !(time < churn->horizon) || nearest_point(&churn->arrivals, worker, time, -1) >=
                                           nearest_point(&churn->departures, worker, time, -1);
}

/* The loop goes round again only if an arrival and a departure are rounded to the same time. */
double churn_next(const struct churn *churn, uint32_t worker, double time, bool online) {
    while (churn_online(churn, worker, time) != online) {
        if (!(time < churn->horizon))
            return INFINITY;
        time = fmin(nearest_point(online ? &churn->arrivals : &churn->departures, worker, time, 1),
                    churn->horizon);
    }
    return time;
}
