/* Running an optimizer's loop over all weights, or over those that a sparse gradient names. */
#include "core/engine/optimizer.h"

#include "core/engine/vector.h"

#include <string.h>

enum {
    CHUNK = 256
};

bool optimizer_create(struct optimizer *made, const struct plugin *source, const sspfw_value *section,
                      uint64_t count, const struct environment *shared, struct error *error) {
    const sspfw_optimizer *calls = &source->as.optimizer;
    made->count = count;
    instance_start(&made->plugin, source, section, calls->size, shared);
    if (!instance_created(&made->plugin, calls->create(made->plugin.self, &made->plugin.host, &made->setup),
                          error))
        return false;
    if (made->setup.slots > SSPFW_MAX_SLOTS)
        return refuse_at(error, section, "optimizer `%s` asks for %u slots, and the limit is %d",
                         source->name, made->setup.slots, SSPFW_MAX_SLOTS);
    for (uint32_t slot = 0; slot < made->setup.slots; slot++) {
        made->slots[slot] = floats_allocate(&made->plugin.arena, count, error);
        if (!made->slots[slot])
            return false;
    }
    return true;
}

static void update_all(const struct optimizer *rule, float *weights, const float *gradient, double rate) {
    sspfw_update work = {
        .count = rule->count, .step = rule->steps, .rate = rate, .weights = weights, .gradient = gradient};
    memcpy(work.slots, rule->slots, sizeof work.slots);
    rule->plugin.source->as.optimizer.update(rule->plugin.self, &work);
}

static void update_some(const struct optimizer *rule, float *weights, const sspfw_vector *gradient,
                        double rate) {
    _Alignas(64) float gathered[1 + SSPFW_MAX_SLOTS][CHUNK];
    sspfw_update work = {.step = rule->steps, .rate = rate, .weights = gathered[SSPFW_MAX_SLOTS]};
    for (uint32_t slot = 0; slot < rule->setup.slots; slot++)
        work.slots[slot] = gathered[slot];
    for (uint64_t done = 0; done < gradient->count; done += CHUNK) {
        const uint64_t *indices = gradient->indices + done;
        work.count = gradient->count - done < CHUNK ? gradient->count - done : CHUNK;
        work.gradient = gradient->values + done;
        floats_gather(work.weights, weights, indices, work.count);
        for (uint32_t slot = 0; slot < rule->setup.slots; slot++)
            floats_gather(work.slots[slot], rule->slots[slot], indices, work.count);
        rule->plugin.source->as.optimizer.update(rule->plugin.self, &work);
        floats_scatter(weights, work.weights, indices, work.count);
        for (uint32_t slot = 0; slot < rule->setup.slots; slot++)
            floats_scatter(rule->slots[slot], work.slots[slot], indices, work.count);
    }
}

bool optimizer_step(struct optimizer *rule, float *weights, const sspfw_vector *gradient, double rate,
                    struct error *error) {
    rule->steps++;
    if (!gradient->indices) {
        update_all(rule, weights, gradient->values, rate);
    } else if (rule->setup.skips_zeros) {
        update_some(rule, weights, gradient, rate);
    } else {
        if (!rule->spread)
            rule->spread = floats_allocate(&rule->plugin.arena, rule->count, error);
        if (!rule->spread)
            return false;
        floats_scatter(rule->spread, gradient->values, gradient->indices, gradient->count);
        update_all(rule, weights, rule->spread, rate);
        for (uint64_t i = 0; i < gradient->count; i++)
            rule->spread[gradient->indices[i]] = 0;
    }
    return instance_succeeded(&rule->plugin, SSPFW_OK, error);
}

void optimizer_destroy(struct optimizer *rule) {
    instance_stop(&rule->plugin);
}
