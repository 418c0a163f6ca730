/* The checks of an optimizer: a few updates of random weights, whole and in parts. */
#include "core/model/optimizer.h"
#include "core/model/vector.h"
#include "core/probe/checks.h"

#include <inttypes.h>
#include <sspfw/random.h>
#include <string.h>

enum {
    WEIGHTS = 531,
    UPDATES = 6
};

struct vectors {
    float weights[WEIGHTS], gradient[WEIGHTS], slots[SSPFW_MAX_SLOTS][WEIGHTS];
};

struct optimizer_check {
    const struct plugin *plugin;
    const sspfw_value *section;
    const struct environment *environment;
};

static float *copy_with_redzones(struct arena *arena, struct redzone **redzones, const char *name,
                                 const float *from, uint64_t count) {
    float *copy = redzone_allocate(arena, redzones, name, count, sizeof(float));
    if (!copy)
        memory_exhausted();
    return memcpy(copy, from, count * sizeof(float));
}

/* `update` comes with every field but its arrays. */
static bool update_part(const struct optimizer *optimizer, struct vectors *vectors, uint64_t first,
                        sspfw_update update, struct error *fault) {
    struct arena arena = {0};
    struct redzone *redzones = NULL;
    const size_t bytes = update.count * sizeof(float);
    update.weights =
        copy_with_redzones(&arena, &redzones, "update->weights", vectors->weights + first, update.count);
    update.gradient =
        copy_with_redzones(&arena, &redzones, "update->gradient", vectors->gradient + first, update.count);
    for (uint32_t slot = 0; slot < optimizer->setup.slots; slot++)
        update.slots[slot] =
            copy_with_redzones(&arena, &redzones, arena_printf(&arena, "update->slots[%u]", slot),
                               vectors->slots[slot] + first, update.count);
    optimizer->instance.plugin->as.optimizer.update(optimizer->instance.self, &update);
    const bool ok =
        instance_succeeded(&optimizer->instance, SSPFW_OK, fault) &&
        redzones_intact(redzones, "`update`", fault) &&
        (memcmp(update.gradient, vectors->gradient + first, bytes) == 0 ||
         fail(fault, "`update` changes the gradient, which a policy may use again; work on locals"));
    memcpy(vectors->weights + first, update.weights, bytes);
    for (uint32_t slot = 0; slot < optimizer->setup.slots; slot++)
        memcpy(vectors->slots[slot] + first, update.slots[slot], bytes);
    arena_free(&arena);
    return ok;
}

/* Every tenth weight never has a gradient, as in a sparse model. */
static bool train(const struct optimizer_check *check, bool in_parts, struct vectors *vectors,
                  struct error *fault) {
    static const uint64_t part_sizes[] = {1, 7, 0, 256, 16, 33};
    struct optimizer optimizer = {0};
    bool ok = optimizer_create(&optimizer, check->plugin, check->section, 0, check->environment, fault);
    uint64_t stream = 0, parts = 0;
    memset(vectors, 0, sizeof *vectors);
    for (size_t i = 0; i < WEIGHTS; i++)
        vectors->weights[i] = (float)sspfw_random_normal(&stream);
    for (uint64_t step = 1; ok && step <= UPDATES; step++) {
        for (size_t i = 0; i < WEIGHTS; i++)
            vectors->gradient[i] = i % 10 == 9 ? 0 : (float)sspfw_random_normal(&stream);
        sspfw_update update = {.step = step, .rate = section_number(check->section, "lr", 0)};
        for (uint64_t first = 0; ok && first < WEIGHTS; first += update.count) {
            update.count =
                in_parts ? part_sizes[parts++ % (sizeof part_sizes / sizeof *part_sizes)] : WEIGHTS;
            update.count = update.count < WEIGHTS - first ? update.count : WEIGHTS - first;
            ok = update_part(&optimizer, vectors, first, update, fault);
        }
    }
    ok = ok && redzones_intact(optimizer.instance.redzones, "it", fault);
    optimizer_destroy(&optimizer);
    return ok;
}

static bool check_finite(const struct vectors *vectors, struct error *fault) {
    for (size_t i = 0; i < WEIGHTS; i++)
        if (!isfinite(vectors->weights[i]))
            return fail(fault, "a weight whose gradient is %g becomes %g; look for a division by zero",
                        (double)vectors->gradient[i], (double)vectors->weights[i]);
    return true;
}

/* A loop's vector part and its tail may round differently, hence the tolerance. */
static bool check_same(const struct vectors *one, const struct vectors *other, float tolerance,
                       const char *when, const char *advice, struct error *fault) {
    for (size_t i = 0; i < WEIGHTS; i++)
        if (!(fabsf(one->weights[i] - other->weights[i]) <= tolerance * fmaxf(1, fabsf(one->weights[i]))))
            return fail(fault, "after %d updates weight %zu is %.9g, and %.9g %s; %s", UPDATES, i,
                        (double)one->weights[i], (double)other->weights[i], when, advice);
    return true;
}

bool probe_optimizer(struct findings *findings, const struct plugin *plugin, const sspfw_value *section,
                     const struct environment *environment) {
    const struct optimizer_check check = {plugin, section, environment};
    struct error *fault = &findings->fault;
    struct vectors whole = {0}, parts = {0}, again = {0};
    return findings_record(findings, "bounds",
                           train(&check, false, &whole, fault) && train(&check, true, &parts, fault)) &&
           findings_record(findings, "finite weights", check_finite(&whole, fault)) &&
           findings_record(findings, "repeatable",
                           train(&check, false, &again, fault) &&
                               check_same(&whole, &again, 0, "in a second, identical try",
                                          "keep all state in the slots, and none in globals", fault)) &&
           findings_record(
               findings, "parts of the weights",
               check_same(&whole, &parts, 2e-6F, "when they come in parts, as on shards",
                          "a weight may depend only on its own gradient and slots, and on update->step",
                          fault));
}
