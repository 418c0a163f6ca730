/* An agent in a checkpoint, wherever it stands between two of its plugin's steps. */
#include "core/engine/state.h"

_Static_assert(sizeof(struct errand) == 32, "it is stored as it is");

struct plugin_archive {
    sspfw_archive face; /* first, so that `transfer` finds the whole from it */
    struct archive *part;
};

static void transfer(sspfw_archive *face, void *bytes, uint64_t size) {
    archive_bytes(((struct plugin_archive *)face)->part, bytes, size);
}

static void archive_replica(struct replica *copy, struct archive *part) {
    ARCHIVE(part, copy->face.version);
    ARCHIVE(part, copy->face.rate);
    ARCHIVE(part, copy->face.renewed);
    ARCHIVE(part, copy->face.verdict);
    ARCHIVE(part, copy->rows);
    client_archive_lasting(&copy->link, part);
    client_archive_push(&copy->link, part);
    if (copy->link.gathered.steps == 0) /* the plugin may want it all the same */
        floats_archive(copy->face.gradient, copy->face.count, part);
}

/* Records that have come and are not yet received count in the answer alone. That may be from another queue,
 * and then a few spare records are saved. */
static void archive_end(struct agent *self, struct queue_end *end, struct archive *part) {
    uint64_t count = end->face.count > self->reply.head.outcome ? end->face.count : self->reply.head.outcome;
    count = count < end->room ? count : end->room;
    count = count < end->face.capacity ? count : end->face.capacity;
    archive_count(part, &count, end->face.capacity);
    archive_count(part, &end->face.count, count);
    queue_end_make_room(end, count);
    archive_bytes(part, end->records, count * end->record_size);
}

static bool is_possible(const struct agent *self, const struct errand *each) {
    const struct job *work = self->work;
    const struct request asked = {
        .head = {.kind = (uint8_t)each->kind, .target = each->target, .values = each->values}};
    const bool for_queue = is_for_queue(&asked.head);
    if (each->kind >= REQUEST_KINDS || each->target >= (for_queue ? work->queue_count : work->server_count))
        return false;
    if (is_for_server(&asked.head))
        return self->replicas[each->target] != NULL;
    return (!for_queue || self->ends[each->target]) && each->cargo <= self->cargo_size &&
           request_bytes(&asked, work) - sizeof(struct request_frame) <= self->cargo_size - each->cargo;
}

static void archive_errands(struct agent *self, struct archive *part) {
    struct arena *arena = &self->plugin.arena;
    const bool loading = part->owner->loading;
    ARCHIVE(part, self->worked);
    archive_count(part, &self->errand_count, loading ? part->size / sizeof(struct errand) : NO_LIMIT);
    archive_count(part, &self->errands_done, self->errand_count);
    archive_count(part, &self->cargo_size, loading ? part->size : NO_LIMIT);
    self->errands =
        arena_grow(arena, self->errands, &self->errand_capacity, self->errand_count, sizeof(struct errand));
    self->cargo = arena_grow(arena, self->cargo, &self->cargo_capacity, self->cargo_size, 1);
    archive_bytes(part, self->errands, self->errand_count * sizeof(struct errand));
    archive_bytes(part, self->cargo, self->cargo_size);
    for (uint64_t i = 0; i < self->errand_count; i++)
        part->owner->damaged = part->owner->damaged || !is_possible(self, &self->errands[i]);
}

void agent_archive(struct agent *self, struct archive *part) {
    const sspfw_worker *calls = &self->plugin.source->as.worker;
    ARCHIVE(part, self->reply.head);
    archive_errands(self, part);
    for (uint32_t i = 0; i < self->work->server_count; i++)
        if (self->replicas[i])
            archive_replica(self->replicas[i], part);
    for (uint32_t i = 0; i < self->work->queue_count; i++)
        if (self->ends[i])
            archive_end(self, self->ends[i], part);
    for (struct meter *each = self->meters; each; each = each->next) {
        ARCHIVE(part, each->seen.count);
        ARCHIVE(part, each->seen.sum);
        ARCHIVE(part, each->seen.last);
    }
    for (struct updater *each = self->updaters; each; each = each->next)
        optimizer_archive(&each->rule, part);
    kept_archive(&self->plugin, part);
    struct plugin_archive own = {{part->owner->loading, transfer}, part};
    if (calls->archive)
        calls->archive(self->plugin.self, &own.face);
    if (part->owner->loading && (part->position != part->size || instance_failed(&self->plugin)))
        part->owner->damaged = true;
}
