/* The checks of an optimizer: a few updates of made-up weights, whole and in parts. */
#include "core/model/optimizer.h"
#include "core/model/vector.h"
#include "core/probe/kinds.h"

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

struct recipe {
    const struct plugin *source;
    const sspfw_value *section;
    const struct environment *shared;
};

static float *fenced_copy(struct arena *arena, struct redzone **fences, const char *name, const float *from,
                          uint64_t count) {
    float *copy = redzone_allocate(arena, fences, name, count, sizeof(float));
    if (!copy)
        memory_exhausted();
    return memcpy(copy, from, count * sizeof(float));
}

/* `work` has all but the arrays. */
static bool update_part(const struct optimizer *rule, struct vectors *all, uint64_t first, sspfw_update work,
                        struct error *fault) {
    struct arena arena = {0};
    struct redzone *fences = NULL;
    const size_t bytes = work.count * sizeof(float);
    work.weights = fenced_copy(&arena, &fences, "update->weights", all->weights + first, work.count);
    work.gradient = fenced_copy(&arena, &fences, "update->gradient", all->gradient + first, work.count);
    for (uint32_t slot = 0; slot < rule->setup.slots; slot++)
        work.slots[slot] = fenced_copy(&arena, &fences, arena_printf(&arena, "update->slots[%u]", slot),
                                       all->slots[slot] + first, work.count);
    rule->instance.plugin->as.optimizer.update(rule->instance.self, &work);
    const bool sound =
        instance_succeeded(&rule->instance, SSPFW_OK, fault) && redzones_intact(fences, "`update`", fault) &&
        (memcmp(work.gradient, all->gradient + first, bytes) == 0 ||
         fail(fault, "`update` changes the gradient, which a policy may use again; work on locals"));
    memcpy(all->weights + first, work.weights, bytes);
    for (uint32_t slot = 0; slot < rule->setup.slots; slot++)
        memcpy(all->slots[slot] + first, work.slots[slot], bytes);
    arena_free(&arena);
    return sound;
}

/* Some weights never have a gradient, as in a sparse model. */
static bool train(const struct recipe *from, bool in_parts, struct vectors *all, struct error *fault) {
    static const uint64_t part_sizes[] = {1, 7, 0, 256, 16, 33};
    struct optimizer rule = {0};
    bool sound = optimizer_create(&rule, from->source, from->section, 0, from->shared, fault);
    uint64_t stream = 0, parts = 0;
    memset(all, 0, sizeof *all);
    for (size_t i = 0; i < WEIGHTS; i++)
        all->weights[i] = (float)sspfw_random_normal(&stream);
    for (uint64_t step = 1; sound && step <= UPDATES; step++) {
        for (size_t i = 0; i < WEIGHTS; i++)
            all->gradient[i] = i % 10 == 9 ? 0 : (float)sspfw_random_normal(&stream);
        sspfw_update work = {.step = step, .rate = section_number(from->section, "lr", 0)};
        for (uint64_t first = 0; sound && first < WEIGHTS; first += work.count) {
            work.count = in_parts ? part_sizes[parts++ % (sizeof part_sizes / sizeof *part_sizes)] : WEIGHTS;
            work.count = work.count < WEIGHTS - first ? work.count : WEIGHTS - first;
            sound = update_part(&rule, all, first, work, fault);
        }
    }
    sound = sound && redzones_intact(rule.instance.redzones, "it", fault);
    optimizer_destroy(&rule);
    return sound;
}

static bool check_finite(const struct vectors *all, struct error *fault) {
    for (size_t i = 0; i < WEIGHTS; i++)
        if (!isfinite(all->weights[i]))
            return fail(fault, "a weight whose gradient is %g becomes %g; look for a division by zero",
                        (double)all->gradient[i], (double)all->weights[i]);
    return true;
}

/* A loop's vector part and its tail may round differently, hence the tolerance. */
static bool check_same(const struct vectors *one, const struct vectors *other, float tolerance,
                       const char *how, const char *advice, struct error *fault) {
    for (size_t i = 0; i < WEIGHTS; i++)
        if (!(fabsf(one->weights[i] - other->weights[i]) <= tolerance * fmaxf(1, fabsf(one->weights[i]))))
            return fail(fault, "after %d updates weight %zu is %.9g, and %.9g %s; %s", UPDATES, i,
                        (double)one->weights[i], (double)other->weights[i], how, advice);
    return true;
}

bool probe_optimizer(struct findings *found, const struct plugin *source, const sspfw_value *section,
                     const struct environment *shared) {
    const struct recipe from = {source, section, shared};
    struct error *fault = &found->fault;
    struct vectors *whole = arena_alloc(&found->arena, 3, sizeof *whole), *parts = whole + 1,
                   *again = whole + 2;
    return findings_note(found, "bounds",
                         train(&from, false, whole, fault) && train(&from, true, parts, fault)) &&
           findings_note(found, "finite weights", check_finite(whole, fault)) &&
           findings_note(found, "repeatable",
                         train(&from, false, again, fault) &&
                             check_same(whole, again, 0, "in a second, identical try",
                                        "keep all state in the slots, and none in globals", fault)) &&
           findings_note(
               found, "parts of the weights",
               check_same(whole, parts, 2e-6F, "when they come in parts, as on shards",
                          "a weight may depend only on its own gradient and slots, and on update->step",
                          fault));
}
