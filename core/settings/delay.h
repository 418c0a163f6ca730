/* `train.delay`: the time added to a step. This draws it, and the executor waits for it. */
#pragma once

#include "core/settings/settings.h"

struct delay {
    enum delay_type type;
    double mean; /* 0 if there is no delay */
    double sigma, shape;
    const sspfw_value *slowdown;
    uint64_t key;
};

struct delay delay_read(const struct settings *settings);

double delay_seconds(const struct delay *delay, uint32_t worker, uint64_t step);

/* A worker's factor in a `slowdown` list. */
static inline double slowdown_of(const sspfw_value *list, uint32_t worker) {
    return list->items[list->count == 1 ? 0 : worker % list->count]->number;
}
