/* Drawing, starting and abandoning participants, and giving them slots. */
#include "core/engine/server/population.h"

#include <sspfw/random.h>
#include <stdlib.h>

#include "core/base/compare.h"
#include "core/base/minmax.h"
#include "core/engine/server/arguments.h"
#include "core/model/vector.h"

static const uint64_t max_assigned_steps = UINT32_MAX;

static struct server *server_of(sspfw_server *abi) {
    return (struct server *)abi;
}

static const sspfw_peer *peer(const sspfw_server *abi, uint32_t number) {
    static const sspfw_peer idle = {0};
    const struct server *server = (const struct server *)abi;
    const struct participant *participant =
        server_has_worker(server, number) ? population_find(server->population, number) : NULL;
    return participant ? &participant->peer : &idle;
}

static bool is_idle(const sspfw_server *abi, uint32_t number) {
    const sspfw_peer *state = peer(abi, number);
    return !state->busy && !state->waiting;
}

static bool is_online(const struct population *population, uint32_t number) {
    return !population->presence || population->presence->is_online(population->presence, number);
}

static uint64_t steps_left(const struct server *server) {
    const uint64_t total = server->spec->job->settings.steps;
    return total - min_u64(total, server->steps + server->population->steps_under_way);
}

/* Goes through everyone, and keeps each who is available with the chance that makes the choice uniform. */
static uint32_t draw_by_scan(const struct server *server, uint64_t *stream) {
    uint32_t chosen = SSPFW_NOBODY, available = 0;
    for (uint32_t number = 0; number < server->abi.workers; number++)
        if (is_idle(&server->abi, number) && is_online(server->population, number) &&
            sspfw_random_below(stream, ++available) == 0)
            chosen = number;
    return chosen;
}

/* A draw that finds nobody leaves the later ones as they would have been. */
static uint32_t draw(sspfw_server *abi) {
    struct server *server = server_of(abi);
    struct population *population = server->population;
    if (abi->busy + abi->waiting == abi->workers || steps_left(server) == 0)
        return SSPFW_NOBODY;
    uint64_t stream =
        sspfw_random_key(sspfw_random_key(server->spec->job->settings.seed, STREAM_DRAWS), population->draws);
    uint32_t chosen = SSPFW_NOBODY;
    for (uint32_t tries = 0; chosen == SSPFW_NOBODY && tries < abi->workers; tries++) {
        const uint32_t number = (uint32_t)sspfw_random_below(&stream, abi->workers);
        chosen = is_idle(abi, number) && is_online(population, number) ? number : SSPFW_NOBODY;
    }
    if (chosen == SSPFW_NOBODY)
        chosen = draw_by_scan(server, &stream);
    population->draws += chosen != SSPFW_NOBODY;
    population->starved |= chosen == SSPFW_NOBODY;
    return chosen;
}

struct participant *population_add(struct population *population, uint32_t number) {
    struct participant *participant = &population->participants[population->count++];
    *participant = (struct participant){.number = number, .slot = NONE};
    population->places[number] = population->count;
    return participant;
}

static bool may_start(struct server *server, uint32_t number, uint64_t steps) {
    const sspfw_server *abi = &server->abi;
    if (number == SSPFW_NOBODY || !server_has_worker(server, number))
        return false;
    const char *problem = !server->policy.created                    ? "in `create`"
                          : !is_idle(abi, number)                    ? "which was not idle"
                          : steps == 0 || steps > max_assigned_steps ? "with no steps, or with 2^32 or more"
                          : abi->busy + abi->waiting == server->spec->pushers ? "beyond its `max_active`"
                                                                              : NULL;
    if (problem)
        instance_fail(&server->policy, "it started worker %u, %s", number, problem);
    return !problem && steps_left(server) > 0;
}

static uint32_t start(sspfw_server *abi, uint32_t number, uint64_t steps) {
    struct server *server = server_of(abi);
    struct population *population = server->population;
    if (!may_start(server, number, steps))
        return 0;
    if (!is_online(population, number)) {
        population->starved = true;
        return 0;
    }
    struct participant *participant = population_find(population, number);
    participant = participant ? participant : population_add(population, number);
    participant->peer.busy = 1;
    participant->peer.base_version = abi->version;
    participant->steps = (uint32_t)min_u64(steps, steps_left(server));
    participant->next_step += participant->steps;
    population->steps_under_way += participant->steps;
    population->queued[population->queued_count++] = number;
    abi->busy++;
    return 1;
}

static void end_work(struct server *server, struct participant *participant) {
    participant->peer.busy = 0;
    server->population->steps_under_way -= participant->steps;
    server->abi.busy--;
}

static struct server_worker *leave_slot(struct server *server, struct participant *participant) {
    struct server_worker *slot = &server->workers[participant->slot];
    slot->participant = NULL;
    participant->slot = NONE;
    return slot;
}

static void abandon(sspfw_server *abi, uint32_t number) {
    struct server *server = server_of(abi);
    struct population *population = server->population;
    if (!peer(abi, number)->busy) {
        instance_fail(&server->policy, "it abandoned worker %u, which was not busy", number);
        return;
    }
    struct participant *participant = population_find(population, number);
    end_work(server, participant);
    population->abandoned++;
    if (participant->slot != NONE) {
        ready_list_add(server->abandoned, leave_slot(server, participant)->index);
        return;
    }
    uint32_t kept = 0;
    for (uint32_t i = 0; i < population->queued_count; i++)
        if (population->queued[i] != number)
            population->queued[kept++] = population->queued[i];
    population->queued_count = kept;
}

static void dismiss(sspfw_server *abi, uint32_t number) {
    struct server *server = server_of(abi);
    if (!peer(abi, number)->waiting) {
        instance_fail(&server->policy, "it dismissed worker %u, which was not waiting", number);
        return;
    }
    struct participant *participant = population_find(server->population, number);
    participant->peer.waiting = 0;
    participant->peer.push = NULL;
    abi->waiting--;
    population_free_slot(server, leave_slot(server, participant));
}

static void answer(sspfw_server *abi, uint32_t number, const float *weights) {
    (void)weights;
    instance_fail(&server_of(abi)->policy,
                  "it answered worker %u; a policy with `choose` calls `dismiss`, and later `start`", number);
}

static const uint32_t *active(sspfw_server *abi) {
    const struct server *server = server_of(abi);
    struct population *population = server->population;
    uint32_t count = population->queued_count;
    memcpy(population->listed, population->queued, count * sizeof *population->listed);
    for (uint32_t slot = 0; slot < server->spec->pushers; slot++)
        if (server->workers[slot].participant)
            population->listed[count++] = server->workers[slot].participant->number;
    qsort(population->listed, count, sizeof *population->listed, compare_u32);
    population->listed[count] = SSPFW_NOBODY;
    return population->listed;
}

bool population_create(struct server *server, struct error *error) {
    struct arena *arena = &server->arena;
    const uint32_t size = server->spec->job->settings.population, slots = server->spec->pushers;
    struct population *population = server->population = arena_alloc(arena, 1, sizeof *population);
    *population =
        (struct population){.places = arena_try_reserve(arena, size, sizeof(uint32_t)),
                            .participants = arena_try_reserve(arena, size, sizeof(struct participant)),
                            .free_slots = arena_alloc(arena, slots, sizeof(uint32_t)),
                            .queued = arena_alloc(arena, slots, sizeof(uint32_t)),
                            .listed = arena_alloc(arena, slots + 1, sizeof(uint32_t))};
    sspfw_server *abi = &server->abi;
    abi->workers = abi->remaining = size;
    abi->peer = peer;
    abi->answer = answer;
    abi->dismiss = dismiss;
    abi->draw = draw;
    abi->start = start;
    abi->abandon = abandon;
    abi->active = active;
    return (population->places && population->participants) ||
           refuse(error, "there is not enough address space for %u workers", size);
}

bool population_take_push(struct server *server, struct server_worker *slot, struct error *error) {
    struct participant *participant = slot->participant;
    struct population *population = server->population;
    const struct request_header *header = &slot->request->header;
    const uint64_t count = server->spec->own_vectors * server->slice.count;
    end_work(server, participant);
    participant->peer.waiting = 1;
    server->abi.waiting++;
    population->invalid_steps = header->finite_steps > 0 ? 0 : population->invalid_steps + header->steps;
    if (population->invalid_steps >= MAX_INVALID_STREAK && !server->divergence.cause)
        server->divergence.cause = DIVERGED_STREAK;
    if (server->spec->own_vectors == 0 || !header->has_vector)
        return true;
    if (!participant->own_vectors &&
        !(participant->own_vectors = floats_allocate(&server->arena, count, error)))
        return false;
    memcpy(participant->own_vectors, slot->request->extras, count * sizeof(float));
    return true;
}

void population_free_slot(struct server *server, struct server_worker *slot) {
    server->population->free_slots[server->population->free_count++] = slot->index;
}

void population_answer_slot(struct server *server, struct server_worker *slot) {
    slot->peer.waiting = 0;
    slot->participant->peer.base_version = server->abi.version;
    ready_list_add(server->ready, slot->index);
}

void population_fill_slots(struct server *server) {
    struct population *population = server->population;
    const uint32_t count = (uint32_t)min_u64(population->queued_count, population->free_count);
    for (uint32_t i = 0; i < count; i++) {
        struct server_worker *slot = &server->workers[population->free_slots[--population->free_count]];
        slot->participant = population_find(population, population->queued[i]);
        slot->participant->slot = slot->index;
        population_answer_slot(server, slot);
    }
    population->queued_count -= count;
    memmove(population->queued, population->queued + count, population->queued_count * sizeof(uint32_t));
}

void population_write_answer(struct server *server, const struct server_worker *slot, struct answer *answer) {
    const struct participant *participant = slot->participant;
    answer->assignment = (struct assignment){participant->number, participant->steps,
                                             participant->next_step - participant->steps};
    if (server->spec->own_vectors == 0)
        return;
    float *own_vectors = answer->extras + server->spec->answer_extras * server->slice.count;
    const uint64_t size = server->spec->own_vectors * server->slice.count * sizeof(float);
    if (participant->own_vectors)
        memcpy(own_vectors, participant->own_vectors, size);
    else
        memset(own_vectors, 0, size);
}

void population_destroy(struct population *population) {
    for (uint32_t i = 0; population && i < population->count; i++)
        histogram_free(&population->participants[i].statistics.staleness);
}
