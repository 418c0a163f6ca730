/* A server in a checkpoint. The format's "seats" are its workers, and "kept" its chosen weights. */
#include "core/engine/checkpoint/state.h"
#include "core/model/accumulator.h"

static void archive_weights(const struct server *server, struct archive *part, float *slice) {
    archive_slice(part, &server->slice, slice, NULL);
}

static void archive_accumulators(struct server *server, struct checkpoint *checkpoint) {
    for (unsigned i = 0; i < server->accumulator_count; i++) {
        if (checkpoint->loading)
            accumulator_clear(server->accumulators[i]);
        archive_slice(checkpoint_part(checkpoint, "server.%s.sum.%u", server->spec->name, i), &server->slice,
                      NULL, accumulator_storage(server->accumulators[i]));
    }
}

/* The buffers follow the weights, except in a sparse model, whose shards add to the part after the leader. */
static void archive_copy(struct server *server, struct spare_copy *copy, struct checkpoint *checkpoint,
                         const char *what) {
    const struct server_spec *spec = server->spec;
    struct archive *part = checkpoint_part(checkpoint, "server.%s.%s", spec->name, what);
    if (!server_create_copy(server, copy, &server->error)) {
        checkpoint->damaged = true;
        return;
    }
    archive_slice(part, &server->held, copy->values.weights, &copy->file.storage);
    if (server->held.buffers == 0)
        return;
    part->position = spec->layout->weights * sizeof(float);
    if (checkpoint->loading ? part->size == part->position : spec->sparse)
        part = checkpoint_part(checkpoint, "server.%s.%s.buffers", spec->name, what);
    floats_archive(copy->values.buffers, server->held.buffers, part);
}

/* Scalars are the same on every shard, so only the leader saves them. */
static void archive_policy(struct server *server, struct checkpoint *checkpoint, bool same_workers,
                           bool with_scalars) {
    const char *name = server->spec->name;
    const uint64_t count = server->slice.count;
    for (const struct saved_memory *saved = server->policy.saved; saved; saved = saved->next) {
        if (saved->flags & SSPFW_OF_WORKERS && !same_workers)
            continue;
        const bool per_weight = saved->flags & SSPFW_PER_WEIGHT;
        for (unsigned i = 0; per_weight && count > 0 && i < saved->size / sizeof(float) / count; i++)
            archive_weights(server, checkpoint_part(checkpoint, "policy.%s.%s.%u", name, saved->name, i),
                            (float *)saved->bytes + i * count);
        if (!per_weight && with_scalars)
            archive_array(checkpoint_part(checkpoint, "policy.%s.%s", name, saved->name), saved->bytes,
                          saved->size);
    }
}

static void archive_worker(struct server_worker *worker, struct archive *part) {
    ARCHIVE(part, worker->peer.clock);
    ARCHIVE(part, worker->peer.left);
    ARCHIVE(part, worker->peer.waiting);
    ARCHIVE(part, worker->accepted);
    ARCHIVE(part, worker->push.steps);
    ARCHIVE(part, worker->push.base_version);
    ARCHIVE(part, worker->push.staleness);
    ARCHIVE(part, worker->push.loss);
    statistics_archive(&worker->statistics, part);
}

static void restore_worker(struct server *server, uint32_t pusher, const struct resumption *resumption) {
    struct server_worker *worker = &server->workers[pusher];
    worker->peer.left = worker->peer.left || resumption->workers_lost;
    worker->peer.waiting = worker->peer.waiting && !resumption->workers_lost;
    worker->peer.push = worker->peer.waiting && worker->accepted ? &worker->push : NULL;
    worker->push.worker = pusher;
    server->abi.remaining += !worker->peer.left;
    server->abi.waiting += worker->peer.waiting;
}

/* A record for each pusher, and then one for `former_workers`. */
static void archive_workers(struct server *server, struct archive *part,
                            const struct resumption *resumption) {
    const bool workers_changed = resumption && resumption->workers_changed;
    uint64_t count = server->spec->pushers;
    archive_count(part, &count, workers_changed ? MAX_WORKERS : count);
    for (uint32_t pusher = 0; pusher < count && !workers_changed; pusher++) {
        archive_worker(&server->workers[pusher], part);
        if (resumption)
            restore_worker(server, pusher, resumption);
    }
    if (!resumption)
        archive_worker(&(struct server_worker){.statistics = server->former_workers}, part);
    for (uint64_t i = 0; resumption && i <= (workers_changed ? count : 0); i++) {
        struct server_worker former = {0};
        archive_worker(&former, part);
        statistics_merge(&server->former_workers, &former.statistics);
        histogram_free(&former.statistics.staleness);
    }
}

static void archive_counters(struct server *server, struct archive *part) {
    uint32_t diverged = server->divergence.cause;
    ARCHIVE(part, diverged);
    server->divergence.cause = (enum divergence_cause)diverged;
    ARCHIVE(part, server->abi.version);
    ARCHIVE(part, server->steps);
    ARCHIVE(part, server->samples);
    ARCHIVE(part, server->abi.rate);
    ARCHIVE(part, server->optimizer.steps);
    ARCHIVE(part, server->stopped);
    ARCHIVE(part, server->divergence.unchecked_floats);
    ARCHIVE(part, server->divergence.last_finite_version);
    ARCHIVE(part, server->pulls);
    ARCHIVE(part, server->pulls_with_weights);
    ARCHIVE(part, server->bytes_pulled);
    ARCHIVE(part, server->has_chosen);
    ARCHIVE(part, server->chosen_version);
    if (!server->is_leader)
        return;
    ARCHIVE(part, server->buffer_pushes);
    archive_bytes(part, server->buffer_sums, server->slice.buffers * sizeof *server->buffer_sums);
    floats_archive(server->values.buffers, server->slice.buffers, part);
}

/* The time, the timer and the buffers' weight have a part of their own, which is left out where checkpoint
 * format 1 would do. */
static void archive_revision_2(struct server *server, struct checkpoint *checkpoint) {
    if (!checkpoint->loading && !server_policy(server)->timer &&
        server->buffer_weight == server->buffer_pushes)
        return;
    struct archive *part = checkpoint_part(checkpoint, "server.%s.time", server->spec->name);
    if (checkpoint->loading && part->size == 0) {
        server->buffer_weight = server->buffer_pushes;
        return;
    }
    checkpoint->needs_format_2 = true;
    ARCHIVE(part, server->abi.time);
    ARCHIVE(part, server->timer);
    ARCHIVE(part, server->buffer_weight);
    if (!server_policy(server)->timer)
        server->timer = INFINITY;
}

void server_archive(struct server *server, struct checkpoint *checkpoint,
                    const struct resumption *resumption) {
    const char *name = server->spec->name;
    const bool with_scalars = resumption || server->is_leader;
    /* The leader gathers the other shards' weights only once they change, so it loads all that it holds. */
    archive_slice(checkpoint_part(checkpoint, "server.%s.weights", name),
                  resumption ? &server->held : &server->slice, server->values.weights, NULL);
    for (uint32_t slot = 0; slot < server->optimizer.setup.slots; slot++)
        archive_weights(server, checkpoint_part(checkpoint, "server.%s.optimizer.%u", name, slot),
                        server->optimizer.slots[slot]);
    for (uint32_t i = 0; i < server->spec->answer_extras; i++)
        archive_weights(server, checkpoint_part(checkpoint, "server.%s.extras.%u", name, i),
                        server->abi.extras + i * server->slice.count);
    archive_accumulators(server, checkpoint);
    archive_policy(server, checkpoint,
                   !resumption || !(resumption->workers_changed || resumption->workers_lost), with_scalars);
    if (with_scalars) {
        archive_counters(server, checkpoint_part(checkpoint, "server.%s", name));
        archive_revision_2(server, checkpoint);
        archive_workers(server, checkpoint_part(checkpoint, "server.%s.seats", name), resumption);
    }
    if (server->population)
        population_archive(server, checkpoint, resumption);
    if (server->has_chosen && server_keeps_copies(server))
        archive_copy(server, &server->chosen, checkpoint, "kept");
    if (server->divergence.last_finite_version > 0 && server_keeps_copies(server))
        archive_copy(server, &server->last_finite, checkpoint, "last_finite");
    if (!resumption)
        return;
    struct push_statistics total = server_statistics(server);
    server->bytes_sent = total.bytes_pushed + total.bytes_pulled;
    histogram_free(&total.staleness);
}
