/* Delay distributions, each scaled to have the given mean. */
#include "core/engine/delay.h"

#include <sspfw/random.h>

struct delay delay_read(const struct settings *set) {
    const sspfw_value *section = setting(set, "train.delay");
    return (struct delay){.type = section ? (enum delay_type)section->integer : DELAY_CONSTANT,
                          .mean = setting_or(set, "train.delay.mean", 0),
                          .sigma = setting_or(set, "train.delay.sigma", 0),
                          .shape = setting_or(set, "train.delay.shape", 0),
                          .slowdown = setting(set, "train.delay.slowdown"),
                          .key = sspfw_random_key(set->seed, FOR_DELAY)};
}

static double with_mean_one(const struct delay *added, uint64_t stream) {
    switch (added->type) {
    case DELAY_EXPONENTIAL:
        return -log(sspfw_random_open(&stream));
    case DELAY_LOGNORMAL:
        return exp(added->sigma * (sspfw_random_normal(&stream) - added->sigma / 2));
    case DELAY_PARETO:
        return (1 - 1 / added->shape) * pow(sspfw_random_open(&stream), -1 / added->shape);
    default:
        return 1;
    }
}

double delay_seconds(const struct delay *added, uint32_t worker, uint64_t step) {
    if (added->mean == 0)
        return 0;
    const uint64_t stream = sspfw_random_key(sspfw_random_key(added->key, worker), step);
    return added->mean * slowdown_of(added->slowdown, worker) * with_mean_one(added, stream);
}
