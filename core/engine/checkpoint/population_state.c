/* The participants of a policy that chooses, in a checkpoint. */
#include "core/base/minmax.h"
#include "core/engine/checkpoint/state.h"
#include "core/engine/server/population.h"
#include "core/model/vector.h"

static void archive_participant(struct server *server, struct participant *participant,
                                struct archive *part) {
    bool has_vectors = participant->own_vectors != NULL;
    ARCHIVE(part, participant->peer.clock);
    ARCHIVE(part, participant->peer.waiting);
    ARCHIVE(part, participant->peer.busy);
    ARCHIVE(part, participant->peer.base_version);
    ARCHIVE(part, participant->slot);
    ARCHIVE(part, participant->steps);
    ARCHIVE(part, participant->next_step);
    ARCHIVE(part, participant->compute_seconds);
    ARCHIVE(part, participant->wait_seconds);
    ARCHIVE(part, has_vectors);
    statistics_archive(&participant->statistics, part);
    if (!has_vectors || participant->own_vectors)
        return;
    participant->own_vectors =
        floats_allocate(&server->arena, server->spec->own_vectors * server->slice.count, &server->error);
    part->owner->damaged |= !participant->own_vectors;
}

/* A list of at most `capacity` numbers, each below `limit`. */
static void archive_numbers(uint32_t *numbers, uint32_t *count, uint32_t capacity, uint32_t limit,
                            struct archive *part) {
    uint64_t stored = *count;
    archive_count(part, &stored, capacity);
    *count = (uint32_t)stored;
    archive_bytes(part, numbers, stored * sizeof *numbers);
    for (uint32_t i = 0; i < *count; i++)
        part->owner->damaged |= numbers[i] >= limit;
}

static void archive_records(struct server *server, struct archive *part) {
    struct population *population = server->population;
    const uint32_t size = server->abi.workers, slots = server->spec->pushers;
    uint64_t count = population->count;
    archive_count(part, &count, size);
    for (uint64_t i = 0; i < count && !part->owner->damaged; i++) {
        uint32_t number = population->participants[i].number;
        ARCHIVE(part, number);
        part->owner->damaged |= number >= size;
        if (number < size)
            archive_participant(server,
                                part->owner->loading ? population_add(population, number)
                                                     : &population->participants[i],
                                part);
    }
    archive_numbers(population->free_slots, &population->free_count, slots, slots, part);
    archive_numbers(population->queued, &population->queued_count, slots, size, part);
    ARCHIVE(part, population->draws);
    ARCHIVE(part, population->abandoned);
    ARCHIVE(part, population->invalid_steps);
}

/* If the checkpoint lacks the slots' state, everyone is idle, and the slots join again. */
static bool restore_links(struct server *server, bool slots_lost) {
    struct population *population = server->population;
    server->abi.remaining = server->abi.workers;
    server->abi.waiting = 0;
    if (slots_lost)
        population->free_count = population->queued_count = 0;
    for (struct participant *each = population->participants;
         each < population->participants + population->count; each++) {
        if (slots_lost) {
            each->peer.busy = each->peer.waiting = 0;
            each->slot = NONE;
        }
        server->abi.busy += each->peer.busy;
        server->abi.waiting += each->peer.waiting;
        population->steps_under_way += each->peer.busy ? each->steps : 0;
        if (each->slot == NONE)
            continue;
        if (each->slot >= server->spec->pushers)
            return false;
        struct server_worker *slot = &server->workers[each->slot];
        slot->participant = each;
        slot->push.worker = each->number;
        each->peer.push = slot->peer.push;
    }
    for (uint32_t i = 0; i < population->queued_count; i++)
        if (!population_find(population, population->queued[i]))
            return false;
    return true;
}

/* Each shard adds its slices of all the vectors to one part, after those of the shard before it. This loads
 * what the server needs of the slices from `first` to `end`. */
static void load_own_vectors(struct server *server, struct archive *part, uint64_t vectors, uint64_t first,
                             uint64_t end) {
    const struct population *population = server->population;
    const struct slice *slice = &server->slice;
    const uint64_t from = max_u64(first, slice->first), to = min_u64(end, slice->first + slice->count);
    uint64_t position = vectors * first + (from - first);
    for (uint32_t i = 0; from < to && i < population->count; i++)
        for (uint64_t vector = 0;
             population->participants[i].own_vectors && vector < server->spec->own_vectors; vector++) {
            part->position = position * sizeof(float);
            floats_archive(population->participants[i].own_vectors + vector * slice->count +
                               (from - slice->first),
                           to - from, part);
            position += end - first;
        }
}

void population_archive(struct server *server, struct checkpoint *checkpoint,
                        const struct resumption *resumption) {
    const struct population *population = server->population;
    const struct job *job = server->spec->job;
    uint64_t shards = job->environment.ranks > 0 && server->slice.count < server->spec->layout->weights
                          ? job->settings.shards
                          : 1;
    checkpoint->needs_format_2 = true;
    if (resumption || server->is_leader) {
        struct archive *part = checkpoint_part(checkpoint, "population");
        archive_count(part, &shards, server->spec->layout->weights);
        archive_records(server, part);
    }
    if (resumption && (checkpoint->damaged || !restore_links(server, resumption->workers_lost))) {
        checkpoint->damaged = true;
        return;
    }
    struct archive *part = checkpoint_part(checkpoint, "population.vectors");
    uint64_t vectors = 0;
    for (uint32_t i = 0; i < population->count; i++) {
        float *own_vectors = population->participants[i].own_vectors;
        vectors += own_vectors ? server->spec->own_vectors : 0;
        if (own_vectors && !resumption)
            floats_archive(own_vectors, server->spec->own_vectors * server->slice.count, part);
    }
    const uint64_t weights = server->spec->layout->weights;
    for (uint64_t shard = 0; resumption && shard < shards; shard++)
        load_own_vectors(server, part, vectors, weights * shard / shards, weights * (shard + 1) / shards);
}
