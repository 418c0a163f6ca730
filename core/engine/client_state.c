/* A client in a checkpoint, wherever it stands between two steps. */
#include "core/engine/state.h"

#include "core/base/hash.h"

#include <string.h>

_Static_assert(sizeof(struct request_header) == 88 && sizeof(struct answer_header) == 32,
               "these are stored as they are");

void optimizer_archive(struct optimizer *rule, struct archive *part) {
    ARCHIVE(part, rule->steps);
    for (uint32_t slot = 0; slot < rule->setup.slots; slot++)
        floats_archive(rule->slots[slot], rule->count, part);
}

static uint64_t name_hash(const struct kept_memory *kept) {
    return hash_bytes(kept->name, strlen(kept->name), 0);
}

/* Each is found again by its name, in whatever order the plugin then asks for them. */
void kept_archive(const struct instance *keeper, struct archive *part) {
    uint64_t count = 0;
    for (const struct kept_memory *kept = keeper->kept; kept; kept = kept->next)
        count++;
    uint64_t stored = count;
    ARCHIVE(part, stored);
    part->owner->damaged = part->owner->damaged || stored != count;
    for (const struct kept_memory *next = keeper->kept; next && !part->owner->damaged; next = next->next) {
        uint64_t name = name_hash(next), size = next->size;
        ARCHIVE(part, name);
        ARCHIVE(part, size);
        const struct kept_memory *kept = keeper->kept;
        while (kept && (name_hash(kept) != name || kept->size != size))
            kept = kept->next;
        if (kept)
            archive_bytes(part, kept->bytes, size);
        part->owner->damaged = part->owner->damaged || !kept;
    }
}

static void archive_footprint(struct client *self, struct archive *part, struct footprint *of) {
    const uint64_t weights = self->spec->plan->weights;
    archive_count(part, &of->count, weights);
    of->indices = arena_grow(&self->arena, of->indices, &of->capacity, of->count, sizeof *of->indices);
    archive_bytes(part, of->indices, of->count * sizeof *of->indices);
    for (uint64_t i = 0; i < of->count; i++)
        part->owner->damaged = part->owner->damaged || of->indices[i] >= weights;
}

void client_archive_lasting(struct client *self, struct archive *part) {
    ARCHIVE(part, self->gathered);
    ARCHIVE(part, self->invalid_streak);
    kept_archive(&self->policy, part);
    if (self->squeeze.residual)
        floats_archive(self->squeeze.residual, self->spec->plan->weights, part);
    if (self->rule)
        optimizer_archive(self->rule, part);
}

static void archive_vectors(struct client *self, struct archive *part) {
    const struct server_spec *spec = self->spec;
    uint64_t count = spec->plan->weights;
    if (spec->sparse) {
        archive_footprint(self, part, &self->covered);
        archive_footprint(self, part, &self->next);
        count = self->begun ? self->covered.count : self->next.count;
        if (part->owner->loading)
            client_make_room(self, count, NULL);
    }
    floats_archive(self->own.weights, count, part);
    floats_archive(self->own.buffers, spec->plan->buffers, part);
    if (self->sent.weights)
        parameters_archive(&self->reply.values, spec->plan, part);
    if (self->gathered.steps > 0)
        floats_archive(self->gradient, count, part);
    bool has_total = self->begun && self->face.total;
    ARCHIVE(part, has_total);
    if (has_total && self->face.steps_per_push > 1)
        floats_archive(self->total, count, part);
    if (!part->owner->loading)
        return;
    self->face.count = count;
    self->face.weights = self->own.weights;
    self->face.gradient = self->gradient;
    self->face.total = !has_total ? NULL : self->face.steps_per_push > 1 ? self->total : self->gradient;
}

void client_archive_push(struct client *self, struct archive *part) {
    ARCHIVE(part, self->begun);
    ARCHIVE(part, self->last_finite);
    ARCHIVE(part, self->rate);
    ARCHIVE(part, self->face.steps);
    ARCHIVE(part, self->face.rate_factor);
    ARCHIVE(part, self->reply.head);
    archive_vectors(self, part);
}
