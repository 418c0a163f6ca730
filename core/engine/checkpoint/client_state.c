/* A client in a checkpoint, at any point between two steps. */
#include <string.h>

#include "core/base/hash.h"
#include "core/engine/checkpoint/state.h"

_Static_assert(sizeof(struct request_header) == 88 && sizeof(struct answer_header) == 32,
               "these are stored as they are");

void optimizer_archive(struct optimizer *optimizer, struct archive *part) {
    ARCHIVE(part, optimizer->steps);
    for (uint32_t slot = 0; slot < optimizer->setup.slots; slot++)
        floats_archive(optimizer->slots[slot], optimizer->count, part);
}

static uint64_t name_hash(const struct saved_memory *saved) {
    return hash_bytes(saved->name, strlen(saved->name), 0);
}

/* Archives the memory that a plugin got from host->keep. Each block is found again by its name, in whatever
 * order the plugin then asks for them. */
void saved_memory_archive(const struct instance *instance, struct archive *part) {
    uint64_t count = 0;
    for (const struct saved_memory *saved = instance->saved; saved; saved = saved->next)
        count++;
    uint64_t stored = count;
    ARCHIVE(part, stored);
    part->owner->damaged |= stored != count;
    for (const struct saved_memory *next = instance->saved; next && !part->owner->damaged;
         next = next->next) {
        uint64_t name = name_hash(next), size = next->size;
        ARCHIVE(part, name);
        ARCHIVE(part, size);
        const struct saved_memory *saved = instance->saved;
        while (saved && (name_hash(saved) != name || saved->size != size))
            saved = saved->next;
        if (saved)
            archive_array(part, saved->bytes, size);
        part->owner->damaged |= !saved;
    }
}

static void archive_working_set(struct client *client, struct archive *part,
                                struct working_set *working_set) {
    const uint64_t weights = client->spec->layout->weights;
    archive_count(part, &working_set->count, weights);
    working_set->indices = arena_grow(&client->arena, working_set->indices, &working_set->capacity,
                                      working_set->count, sizeof *working_set->indices);
    archive_bytes(part, working_set->indices, working_set->count * sizeof *working_set->indices);
    for (uint64_t i = 0; i < working_set->count; i++)
        part->owner->damaged |= working_set->indices[i] >= weights;
}

void client_archive_persistent(struct client *client, struct archive *part) {
    ARCHIVE(part, client->push_header);
    part->owner->damaged |= client->push_header.has_vector || client->push_header.value_count > 0 ||
                            client->push_header.finite_steps > client->push_header.steps;
    ARCHIVE(part, client->invalid_streak);
    saved_memory_archive(&client->policy, part);
    if (client->reports)
        archive_bytes(part, client->reports, client->spec->metric_count * sizeof *client->reports);
    if (client->answer.extras)
        floats_archive(
            client->answer.extras,
            (answer_vectors(client->spec) + client->spec->push_extras) * client->spec->layout->weights, part);
    part->owner->needs_format_2 |= client->reports || client->answer.extras;
    if (client->compressor.residual && !client->spec->chooses)
        floats_archive(client->compressor.residual, client->spec->layout->weights, part);
    if (client->optimizer)
        optimizer_archive(client->optimizer, part);
}

static void archive_vectors(struct client *client, struct archive *part) {
    const struct server_spec *spec = client->spec;
    uint64_t count = spec->layout->weights;
    if (spec->sparse) {
        archive_working_set(client, part, &client->working_set);
        archive_working_set(client, part, &client->next_working_set);
        count = client->begun ? client->working_set.count : client->next_working_set.count;
        if (part->owner->loading)
            client_reserve(client, count, NULL);
    }
    floats_archive(client->values.weights, count, part);
    floats_archive(client->values.buffers, spec->layout->buffers, part);
    if (client->sent_copy.weights)
        parameters_archive(&client->answer.values, spec->layout, part);
    if (client->push_header.steps > 0)
        floats_archive(client->gradient, count, part);
    bool has_total = client->begun && client->abi.total;
    ARCHIVE(part, has_total);
    if (has_total && client->abi.steps_per_push > 1)
        floats_archive(client->total, count, part);
    if (!part->owner->loading)
        return;
    client->abi.count = count;
    client->abi.weights = client->values.weights;
    client->abi.gradient = client->gradient;
    client->abi.total = !has_total ? NULL : client->abi.steps_per_push > 1 ? client->total : client->gradient;
}

void client_archive_push(struct client *client, struct archive *part) {
    ARCHIVE(part, client->begun);
    ARCHIVE(part, client->last_finite);
    ARCHIVE(part, client->rate);
    ARCHIVE(part, client->abi.steps);
    ARCHIVE(part, client->abi.rate_factor);
    ARCHIVE(part, client->answer.header);
    archive_vectors(client, part);
}
