/* Delay distributions, each scaled to have the given mean. */
#include "core/settings/delay.h"

#include <math.h>
#include <sspfw/random.h>

struct delay delay_read(const struct settings *settings) {
    const sspfw_value *section = setting(settings, "train.delay");
    return (struct delay){.type = section ? (enum delay_type)section->integer : DELAY_CONSTANT,
                          .mean = setting_or(settings, "train.delay.mean", 0),
                          .sigma = setting_or(settings, "train.delay.sigma", 0),
                          .shape = setting_or(settings, "train.delay.shape", 0),
                          .slowdown = setting(settings, "train.delay.slowdown"),
                          .key = sspfw_random_key(settings->seed, STREAM_DELAY)};
}

static double with_mean_one(const struct delay *delay, uint64_t stream) {
    switch (delay->type) {
    case DELAY_EXPONENTIAL:
        return -log(sspfw_random_open(&stream));
    case DELAY_LOGNORMAL:
        return exp(delay->sigma * (sspfw_random_normal(&stream) - delay->sigma / 2));
    case DELAY_PARETO:
        return (1 - 1 / delay->shape) * pow(sspfw_random_open(&stream), -1 / delay->shape);
    default:
        return 1;
    }
}

double delay_seconds(const struct delay *delay, uint32_t worker, uint64_t step) {
    if (delay->mean == 0)
        return 0;
    const uint64_t stream = sspfw_random_key(sspfw_random_key(delay->key, worker), step);
    return delay->mean * slowdown_of(delay->slowdown, worker) * with_mean_one(delay, stream);
}
