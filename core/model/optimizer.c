/* Running an optimizer's loop over all weights, or over those that a sparse gradient names. */
#include "core/model/optimizer.h"

#include <string.h>

#include "core/base/minmax.h"
#include "core/model/vector.h"

static bool start_instance(struct instance *instance, sspfw_optimizer_setup *setup,
                           const struct plugin *plugin, const sspfw_value *section,
                           const struct environment *environment, struct error *error) {
    instance_start(instance, plugin, section, plugin->as.optimizer.size, environment);
    if (environment->replays_revision_1)
        instance->host.revision = 1;
    return instance_create(instance, plugin->as.optimizer.create, setup, error) &&
           (setup->slots <= SSPFW_MAX_SLOTS ||
            refuse_at(error, section, "optimizer `%s` asks for %u slots, and the limit is %d", plugin->name,
                      setup->slots, SSPFW_MAX_SLOTS));
}

static bool allocate_slots(struct optimizer *optimizer, struct error *error) {
    for (uint32_t slot = 0; slot < optimizer->setup.slots; slot++) {
        if (!optimizer->slots[slot])
            optimizer->slots[slot] = floats_allocate(&optimizer->instance.arena, optimizer->count, error);
        if (!optimizer->slots[slot])
            return false;
    }
    return true;
}

bool optimizer_create(struct optimizer *optimizer, const struct plugin *plugin, const sspfw_value *section,
                      uint64_t count, const struct environment *environment, struct error *error) {
    optimizer->count = count;
    return start_instance(&optimizer->instance, &optimizer->setup, plugin, section, environment, error) &&
           allocate_slots(optimizer, error);
}

/* Every group of the map gets an instance, even one outside this shard, so that all shards have the same
 * slots. */
bool optimizer_use_groups(struct optimizer *optimizer, const struct group_map *map, struct error *error) {
    struct instance *base = &optimizer->instance;
    if (map->count == 0)
        return true;
    optimizer->map = map;
    optimizer->groups = arena_alloc(&base->arena, map->group_count, sizeof *optimizer->groups);
    optimizer->setup.skips_zeros = 1;
    for (const struct group_range *range = map->ranges; range < map->ranges + map->count; range++) {
        struct group_optimizer *group = &optimizer->groups[range->group];
        if (range->group == GROUP_FROZEN || group->instance.self)
            continue;
        if (!start_instance(&group->instance, &group->setup, base->plugin,
                            range->group == GROUP_DEFAULT ? base->host.options
                                                          : map->groups[range->group].optimizer_section,
                            &base->environment, error))
            return false;
        optimizer->setup.slots = (uint32_t)max_u64(optimizer->setup.slots, group->setup.slots);
        optimizer->setup.skips_zeros = optimizer->setup.skips_zeros && group->setup.skips_zeros;
    }
    return allocate_slots(optimizer, error);
}

void optimizer_reset(struct optimizer *optimizer) {
    for (uint32_t slot = 0; optimizer->steps > 0 && slot < optimizer->setup.slots; slot++)
        memset(optimizer->slots[slot], 0, optimizer->count * sizeof(float));
    optimizer->steps = 0;
}

void optimizer_destroy(struct optimizer *optimizer) {
    for (uint32_t group = 0; optimizer->groups && group < optimizer->map->group_count; group++)
        instance_stop(&optimizer->groups[group].instance);
    optimizer->groups = NULL;
    instance_stop(&optimizer->instance);
}

/* Updates `count` weights from `start` on. `gradient` has just theirs. */
static void update_dense(const struct optimizer *optimizer, const struct instance *instance, uint32_t slots,
                         float *weights, const float *gradient, uint64_t start, uint64_t count, double rate) {
    sspfw_update update = {.count = count,
                           .step = optimizer->steps,
                           .rate = rate,
                           .weights = weights + start,
                           .gradient = gradient};
    for (uint32_t slot = 0; slot < slots; slot++)
        update.slots[slot] = optimizer->slots[slot] + start;
    instance->plugin->as.optimizer.update(instance->self, &update);
}

static void update_sparse(const struct optimizer *optimizer, const struct instance *instance, uint32_t slots,
                          float *weights, const sspfw_vector *gradient, double rate) {
    _Alignas(64) float gathered[1 + SSPFW_MAX_SLOTS][MAX_GATHER];
    sspfw_update update = {.step = optimizer->steps, .rate = rate, .weights = gathered[SSPFW_MAX_SLOTS]};
    for (uint32_t slot = 0; slot < slots; slot++)
        update.slots[slot] = gathered[slot];
    for (uint64_t done = 0, prefetched = 0; done < gradient->count; done += update.count) {
        const uint64_t *indices = gradient->indices + done;
        update.count = run_length(indices, gradient->count - done);
        if (update.count >= MAX_GATHER) { /* part of a dense tensor, which is updated where it lies */
            update_dense(optimizer, instance, slots, weights, gradient->values + done, indices[0],
                         update.count, rate);
            continue;
        }
        update.count = gather_length(indices, gradient->count - done);
        update.gradient = gradient->values + done;

        /* The next piece is prefetched while this one is updated. */
        const uint64_t first = max_u64(prefetched, done);
        prefetched = max_u64(first, min_u64(done + 2 * update.count, gradient->count));
        floats_prefetch_to_write(weights, gradient->indices + first, prefetched - first);
        for (uint32_t slot = 0; slot < slots; slot++)
            floats_prefetch_to_write(optimizer->slots[slot], gradient->indices + first, prefetched - first);
        floats_gather_prefetched(update.weights, weights, indices, update.count);
        for (uint32_t slot = 0; slot < slots; slot++)
            floats_gather_prefetched(update.slots[slot], optimizer->slots[slot], indices, update.count);
        instance->plugin->as.optimizer.update(instance->self, &update);
        floats_scatter(weights, update.weights, indices, update.count);
        for (uint32_t slot = 0; slot < slots; slot++)
            floats_scatter(optimizer->slots[slot], update.slots[slot], indices, update.count);
    }
}

/* Of a sparse gradient, the groups that skip zeros take its entries, and the others take `dense`. */
static bool update_groups(const struct optimizer *optimizer, float *weights, const sspfw_vector *gradient,
                          const float *dense, double rate, struct error *error) {
    const struct group_map *map = optimizer->map;
    struct group_span span = {map, .count = optimizer->count};
    while (dense && group_span_next(&span)) {
        const struct group_optimizer *group = &optimizer->groups[span.group];
        if (span.group != GROUP_FROZEN && !(gradient->indices && group->setup.skips_zeros))
            update_dense(optimizer, &group->instance, group->setup.slots, weights, dense + span.start,
                         span.start, span.length, rate * map->groups[span.group].lr_factor);
    }
    span = (struct group_span){map, .count = gradient->count, .indices = gradient->indices};
    while (gradient->indices && group_span_next(&span)) {
        const struct group_optimizer *group = &optimizer->groups[span.group];
        if (span.group != GROUP_FROZEN && group->setup.skips_zeros)
            update_sparse(
                optimizer, &group->instance, group->setup.slots, weights,
                &(sspfw_vector){span.length, gradient->values + span.start, span.indices + span.start},
                rate * map->groups[span.group].lr_factor);
    }
    for (uint32_t group = 0; group < map->group_count; group++)
        if (!instance_succeeded(&optimizer->groups[group].instance, SSPFW_OK, error))
            return false;
    return true;
}

bool optimizer_step(struct optimizer *optimizer, float *weights, const sspfw_vector *gradient, double rate,
                    struct error *error) {
    const struct instance *instance = &optimizer->instance;
    const bool scatters = gradient->indices && !optimizer->setup.skips_zeros;
    optimizer->steps++;
    if (scatters) {
        if (!optimizer->dense_gradient)
            optimizer->dense_gradient = floats_allocate(&optimizer->instance.arena, optimizer->count, error);
        if (!optimizer->dense_gradient)
            return false;
        floats_scatter(optimizer->dense_gradient, gradient->values, gradient->indices, gradient->count);
    }
    const float *dense = scatters ? optimizer->dense_gradient : gradient->indices ? NULL : gradient->values;
    bool ok = true;
    if (optimizer->map)
        ok = update_groups(optimizer, weights, gradient, dense, rate, error);
    else if (scatters || !gradient->indices)
        update_dense(optimizer, instance, optimizer->setup.slots, weights, dense, 0, optimizer->count, rate);
    else
        update_sparse(optimizer, instance, optimizer->setup.slots, weights, gradient, rate);
    for (uint64_t i = 0; scatters && i < gradient->count; i++)
        optimizer->dense_gradient[gradient->indices[i]] = 0;
    return ok && instance_succeeded(instance, SSPFW_OK, error);
}
