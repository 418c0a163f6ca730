/* Running an optimizer's loop over all weights, or over those that a sparse gradient names. */
#include "core/model/optimizer.h"

#include <string.h>

#include "core/base/minmax.h"
#include "core/model/vector.h"

enum {
    CHUNK = 256 /* weights that a sparse update gathers at a time */
};

bool optimizer_create(struct optimizer *optimizer, const struct plugin *plugin, const sspfw_value *section,
                      uint64_t count, const struct environment *environment, struct error *error) {
    const sspfw_optimizer *callbacks = &plugin->as.optimizer;
    optimizer->count = count;
    instance_start(&optimizer->instance, plugin, section, callbacks->size, environment);
    if (!instance_create(&optimizer->instance, callbacks->create, &optimizer->setup, error))
        return false;
    if (optimizer->setup.slots > SSPFW_MAX_SLOTS)
        return refuse_at(error, section, "optimizer `%s` asks for %u slots, and the limit is %d",
                         plugin->name, optimizer->setup.slots, SSPFW_MAX_SLOTS);
    for (uint32_t slot = 0; slot < optimizer->setup.slots; slot++) {
        optimizer->slots[slot] = floats_allocate(&optimizer->instance.arena, count, error);
        if (!optimizer->slots[slot])
            return false;
    }
    return true;
}

static void update_all(const struct optimizer *optimizer, float *weights, const float *gradient,
                       double rate) {
    sspfw_update update = {.count = optimizer->count,
                           .step = optimizer->steps,
                           .rate = rate,
                           .weights = weights,
                           .gradient = gradient};
    memcpy(update.slots, optimizer->slots, sizeof update.slots);
    optimizer->instance.plugin->as.optimizer.update(optimizer->instance.self, &update);
}

static void update_some(const struct optimizer *optimizer, float *weights, const sspfw_vector *gradient,
                        double rate) {
    _Alignas(64) float gathered[1 + SSPFW_MAX_SLOTS][CHUNK];
    sspfw_update update = {.step = optimizer->steps, .rate = rate, .weights = gathered[SSPFW_MAX_SLOTS]};
    for (uint32_t slot = 0; slot < optimizer->setup.slots; slot++)
        update.slots[slot] = gathered[slot];
    for (uint64_t done = 0; done < gradient->count; done += CHUNK) {
        const uint64_t *indices = gradient->indices + done;
        update.count = min_u64(gradient->count - done, CHUNK);
        update.gradient = gradient->values + done;
        floats_gather(update.weights, weights, indices, update.count);
        for (uint32_t slot = 0; slot < optimizer->setup.slots; slot++)
            floats_gather(update.slots[slot], optimizer->slots[slot], indices, update.count);
        optimizer->instance.plugin->as.optimizer.update(optimizer->instance.self, &update);
        floats_scatter(weights, update.weights, indices, update.count);
        for (uint32_t slot = 0; slot < optimizer->setup.slots; slot++)
            floats_scatter(optimizer->slots[slot], update.slots[slot], indices, update.count);
    }
}

bool optimizer_step(struct optimizer *optimizer, float *weights, const sspfw_vector *gradient, double rate,
                    struct error *error) {
    optimizer->steps++;
    if (!gradient->indices) {
        update_all(optimizer, weights, gradient->values, rate);
    } else if (optimizer->setup.skips_zeros) {
        update_some(optimizer, weights, gradient, rate);
    } else {
        if (!optimizer->dense_gradient)
            optimizer->dense_gradient = floats_allocate(&optimizer->instance.arena, optimizer->count, error);
        if (!optimizer->dense_gradient)
            return false;
        floats_scatter(optimizer->dense_gradient, gradient->values, gradient->indices, gradient->count);
        update_all(optimizer, weights, optimizer->dense_gradient, rate);
        for (uint64_t i = 0; i < gradient->count; i++)
            optimizer->dense_gradient[gradient->indices[i]] = 0;
    }
    return instance_succeeded(&optimizer->instance, SSPFW_OK, error);
}
