/* A server in a checkpoint. */
#include "core/engine/state.h"

#include "core/engine/vector.h"

/* A float for every weight, of which this server has its part. */
static void archive_row(const struct server *hub, struct archive *part, float *row) {
    part->position = hub->part.first * sizeof(float);
    archive_bytes(part, row, hub->part.count * sizeof(float));
}

static void archive_sums(struct server *hub, struct checkpoint *state) {
    struct arena scratch = {0};
    float *row = arena_alloc(&scratch, hub->sum_count ? hub->part.count : 0, sizeof(float));
    for (unsigned i = 0; i < hub->sum_count; i++) {
        sum_export(hub->sums[i], row);
        archive_row(hub, checkpoint_part(state, "server.%s.sum.%u", hub->spec->name, i), row);
        if (state->loading)
            sum_import(hub->sums[i], row);
    }
    arena_free(&scratch);
}

static void archive_policy(struct server *hub, struct checkpoint *state, bool same_workers,
                           bool with_scalars) {
    for (const struct kept_memory *kept = hub->policy.kept; kept; kept = kept->next) {
        if (kept->flags & SSPFW_OF_WORKERS && !same_workers)
            continue;
        const uint64_t rows = kept->flags & SSPFW_PER_WEIGHT && hub->part.count > 0
                                  ? kept->size / sizeof(float) / hub->part.count
                                  : 0;
        for (unsigned row = 0; row < rows; row++)
            archive_row(hub, checkpoint_part(state, "policy.%s.%s.%u", hub->spec->name, kept->name, row),
                        (float *)kept->bytes + row * hub->part.count);
        if (!(kept->flags & SSPFW_PER_WEIGHT) && with_scalars)
            archive_bytes(checkpoint_part(state, "policy.%s.%s", hub->spec->name, kept->name), kept->bytes,
                          kept->size);
    }
}

static void archive_histogram(struct histogram *counts, struct archive *part) {
    struct arena scratch = {0};
    const struct bar *bars = histogram_bars(counts, &scratch);
    uint64_t used = counts->used;
    archive_count(part, &used, part->size / sizeof(struct bar));
    for (uint64_t i = 0; i < used; i++) {
        struct bar each = part->owner->loading ? (struct bar){0} : bars[i];
        ARCHIVE(part, each);
        if (part->owner->loading && each.pushes > 0)
            histogram_add(counts, each.staleness, each.pushes);
    }
    arena_free(&scratch);
}

static void archive_seat(struct seat *of, struct archive *part) {
    ARCHIVE(part, of->peer.clock);
    ARCHIVE(part, of->peer.left);
    ARCHIVE(part, of->peer.waiting);
    ARCHIVE(part, of->accepted);
    ARCHIVE(part, of->push.steps);
    ARCHIVE(part, of->push.base_version);
    ARCHIVE(part, of->push.staleness);
    ARCHIVE(part, of->push.loss);
    ARCHIVE(part, of->steps);
    ARCHIVE(part, of->invalid_steps);
    ARCHIVE(part, of->rejected_steps);
    ARCHIVE(part, of->pushes);
    ARCHIVE(part, of->bytes_pushed);
    ARCHIVE(part, of->bytes_pulled);
    archive_histogram(&of->staleness, part);
}

static void take_up(struct server *hub, uint32_t place, const struct resumption *how) {
    struct seat *of = &hub->seats[place];
    of->peer.left = of->peer.left || how->lost;
    of->peer.waiting = of->peer.waiting && !how->lost;
    of->peer.push = of->peer.waiting && of->accepted ? &of->push : NULL;
    of->push.worker = place;
    hub->face.remaining += !of->peer.left;
    hub->face.waiting += of->peer.waiting;
}

static void archive_seats(struct server *hub, struct archive *part, const struct resumption *how) {
    uint64_t count = hub->face.workers;
    archive_count(part, &count, how && how->new_workers ? MAX_WORKERS : count);
    for (uint32_t place = 0; place <= count; place++) {
        if (!how || (place < count && !how->new_workers)) {
            archive_seat(&hub->seats[place], part);
            if (how)
                take_up(hub, place, how);
            continue;
        }
        struct seat gone = {0};
        archive_seat(&gone, part);
        seat_add(&hub->seats[hub->face.workers], &gone);
        histogram_free(&gone.staleness);
    }
}

static void archive_counters(struct server *hub, struct archive *part) {
    uint32_t diverged = hub->diverged;
    ARCHIVE(part, diverged);
    hub->diverged = (enum divergence)diverged;
    ARCHIVE(part, hub->face.version);
    ARCHIVE(part, hub->steps);
    ARCHIVE(part, hub->samples);
    ARCHIVE(part, hub->rate);
    ARCHIVE(part, hub->rule.steps);
    ARCHIVE(part, hub->stopped);
    ARCHIVE(part, hub->unchecked);
    ARCHIVE(part, hub->sound_version);
    if (!hub->leads)
        return;
    const struct layout *plan = hub->spec->plan;
    ARCHIVE(part, hub->pulls);
    ARCHIVE(part, hub->renewals);
    ARCHIVE(part, hub->bytes_pulled);
    ARCHIVE(part, hub->has_kept);
    ARCHIVE(part, hub->kept_version);
    ARCHIVE(part, hub->buffer_pushes);
    archive_bytes(part, hub->buffer_sums, hub->part.buffers * sizeof *hub->buffer_sums);
    floats_archive(hub->values.buffers, hub->part.buffers, part);
    if (hub->has_kept)
        parameters_archive(&hub->kept, plan, checkpoint_part(part->owner, "server.%s.kept", hub->spec->name));
    if (hub->sound_version > 0) {
        hub->sound = hub->spare;
        parameters_archive(&hub->sound, plan,
                           checkpoint_part(part->owner, "server.%s.last_finite", hub->spec->name));
    }
}

void server_archive(struct server *hub, struct checkpoint *state, const struct resumption *how) {
    const char *name = hub->spec->name;
    const bool with_scalars = how || hub->leads;
    archive_row(hub, checkpoint_part(state, "server.%s.weights", name), hub->values.weights);
    for (uint32_t slot = 0; slot < hub->rule.setup.slots; slot++)
        archive_row(hub, checkpoint_part(state, "server.%s.optimizer.%u", name, slot), hub->rule.slots[slot]);
    archive_sums(hub, state);
    archive_policy(hub, state, !how || !(how->new_workers || how->lost), with_scalars);
    if (!with_scalars)
        return;
    archive_counters(hub, checkpoint_part(state, "server.%s", name));
    archive_seats(hub, checkpoint_part(state, "server.%s.seats", name), how);
}
