/* The server and the monitor in a checkpoint. A change to what is archived here is a new checkpoint format.
 */
#include "core/engine/state.h"

#include "core/engine/vector.h"

_Static_assert(sizeof(standing) == 48 && sizeof(metrics_row) == 72, "these are stored as they are");

void parameters_archive(const parameters *values, const layout *plan, archive *part) {
    archive_bytes(part, values->weights, plan->weights * sizeof(float));
    archive_bytes(part, values->buffers, plan->buffers * sizeof(float));
}

standing standing_load(checkpoint *state, uint32_t index) {
    standing was;
    archive *part = checkpoint_part(state, "standings");
    part->position = index * sizeof was;
    ARCHIVE(part, was);
    return was;
}

/* A float for every weight, of which this server has its part. */
static void archive_row(const server *hub, archive *part, float *row) {
    part->position = hub->part.first * sizeof(float);
    archive_bytes(part, row, hub->part.count * sizeof(float));
}

static void archive_sums(server *hub, checkpoint *state) {
    arena scratch = {0};
    float *row = arena_take(&scratch, hub->sum_count ? hub->part.count : 0, sizeof(float));
    for (unsigned i = 0; i < hub->sum_count; i++) {
        sum_export(hub->sums[i], row);
        archive_row(hub, checkpoint_part(state, "server.sum.%u", i), row);
        if (state->loading)
            sum_import(hub->sums[i], row);
    }
    arena_free(&scratch);
}

static void archive_policy(server *hub, checkpoint *state, bool same_workers, bool with_scalars) {
    for (const kept_memory *kept = hub->policy.kept; kept; kept = kept->next) {
        if (kept->flags & SSPFW_OF_WORKERS && !same_workers)
            continue;
        const uint64_t rows =
            kept->flags & SSPFW_PER_WEIGHT ? kept->size / sizeof(float) / hub->part.count : 0;
        for (unsigned row = 0; row < rows; row++)
            archive_row(hub, checkpoint_part(state, "policy.%s.%u", kept->name, row),
                        (float *)kept->bytes + row * hub->part.count);
        if (!(kept->flags & SSPFW_PER_WEIGHT) && with_scalars)
            archive_bytes(checkpoint_part(state, "policy.%s", kept->name), kept->bytes, kept->size);
    }
}

static void archive_histogram(histogram *counts, archive *part) {
    arena scratch = {0};
    const bar *bars = histogram_bars(counts, &scratch);
    uint64_t used = counts->used;
    archive_count(part, &used, part->size / sizeof(bar));
    for (uint64_t i = 0; i < used; i++) {
        bar each = part->owner->loading ? (bar){0} : bars[i];
        ARCHIVE(part, each);
        if (part->owner->loading && each.pushes > 0)
            histogram_add(counts, each.staleness, each.pushes);
    }
    arena_free(&scratch);
}

static void archive_seat(seat *of, archive *part) {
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

static void save_seats(server *hub, checkpoint *state) {
    archive *standings = checkpoint_part(state, "standings"), *seats = checkpoint_part(state, "seats");
    for (uint32_t index = 0; index <= hub->face.workers; index++) {
        seat *of = &hub->seats[index];
        standing now = {of->peer.clock, of->steps,        of->requests,          of->allowance,
                        of->peer.left,  of->peer.waiting, of->peer.push != NULL, of->converged};
        ARCHIVE(standings, now);
        archive_seat(of, seats);
    }
}

static void take_up(server *hub, uint32_t index, const standing *was, const resumption *how) {
    seat *of = &hub->seats[index];
    of->joining = standing_joins(was, how);
    of->peer = (sspfw_peer){
        .clock = was->clock, .left = was->left || how->lost, .waiting = was->waiting && !how->lost};
    of->peer.push = of->peer.waiting && was->accepted ? &of->push : NULL;
    of->push.worker = index;
    of->requests = was->requests;
    of->converged = was->converged;
    of->allowance = of->peer.left || was->allowance < was->steps ? was->steps : was->allowance;
    of->allowance += standing_gains_step(was, how, index);
    hub->face.remaining += !of->peer.left;
    hub->face.waiting += of->peer.waiting;
    hub->converged += of->converged;
    hub->granted += of->allowance;
}

static void load_seats(server *hub, checkpoint *state, const resumption *how) {
    archive *seats = checkpoint_part(state, "seats");
    seat *former = &hub->seats[hub->face.workers];
    for (uint32_t index = 0; index <= how->old_workers; index++) {
        if (index < how->old_workers && !how->new_workers) {
            const standing was = standing_load(state, index);
            archive_seat(&hub->seats[index], seats);
            take_up(hub, index, &was, how);
            continue;
        }
        seat gone = {0};
        archive_seat(&gone, seats);
        seat_add(former, &gone);
        histogram_free(&gone.staleness);
    }
    hub->granted += former->steps;
}

static void archive_counters(server *hub, archive *part) {
    uint32_t diverged = hub->diverged;
    ARCHIVE(part, diverged);
    hub->diverged = (divergence)diverged;
    ARCHIVE(part, hub->face.version);
    ARCHIVE(part, hub->steps);
    ARCHIVE(part, hub->samples);
    ARCHIVE(part, hub->rate);
    ARCHIVE(part, hub->rule.steps);
    ARCHIVE(part, hub->stopped);
    ARCHIVE(part, hub->unchecked);
    ARCHIVE(part, hub->sound_version);
    if (hub->part.first > 0)
        return;
    ARCHIVE(part, hub->buffer_pushes);
    archive_bytes(part, hub->buffer_sums, hub->part.buffers * sizeof *hub->buffer_sums);
    archive_bytes(part, hub->values.buffers, hub->part.buffers * sizeof(float));
    if (hub->sound_version > 0) {
        hub->sound = hub->spare;
        parameters_archive(&hub->sound, hub->work->plan, checkpoint_part(part->owner, "server.last_finite"));
    }
}

void server_archive(server *hub, checkpoint *state, const resumption *how) {
    const bool with_scalars = how || hub->part.first == 0;
    archive_row(hub, checkpoint_part(state, "server.weights"), hub->values.weights);
    for (uint32_t slot = 0; slot < hub->rule.setup.slots; slot++)
        archive_row(hub, checkpoint_part(state, "server.optimizer.%u", slot), hub->rule.slots[slot]);
    archive_sums(hub, state);
    archive_policy(hub, state, !how || !(how->new_workers || how->lost), with_scalars);
    if (!with_scalars)
        return;
    archive_counters(hub, checkpoint_part(state, "server"));
    if (how)
        load_seats(hub, state, how);
    else
        save_seats(hub, state);
}

void server_reseat(server *hub, uint32_t index, const request *asked, answer *reply) {
    hub->seats[index].asked = asked;
    hub->seats[index].reply = reply;
    hub->seats[index].push.vector = &asked->vector;
}

void monitor_archive(monitor *watch, const layout *plan, checkpoint *state) {
    archive *part = checkpoint_part(state, "monitor");
    ARCHIVE(part, watch->next_steps);
    ARCHIVE(part, watch->last_version);
    ARCHIVE(part, watch->reached);
    ARCHIVE(part, watch->disappointments);
    ARCHIVE(part, watch->best_row);
    ARCHIVE(part, watch->has_kept);
    ARCHIVE(part, watch->kept_version);
    if (watch->has_kept)
        parameters_archive(&watch->kept, plan, part);
}
