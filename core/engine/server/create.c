/* Creating and destroying a server. */
#include <inttypes.h>
#include <string.h>

#include "core/base/log.h"
#include "core/engine/server/population.h"
#include "core/model/vector.h"

static bool start_policy(struct server *server, struct error *error) {
    const struct server_spec *spec = server->spec;
    const sspfw_policy *callbacks = server_policy(server);
    const struct environment *environment = &spec->job->environment;
    instance_start(&server->policy, spec->policy, spec->policy_section, callbacks->size, environment);
    /* An error from a call that `create` made is already in server->error, and stands. */
    instance_create(&server->policy, callbacks->create, &server->abi, &server->error);
    if (!error_propagate(error, &server->error))
        return false;
    if (callbacks->flags & SSPFW_POLICY_LOCAL_OPTIMIZER)
        return true;
    if (server->optimizer.instance.self)
        return !spec->groups.given || refuse_at(error, spec->groups.given,
                                                "`groups` are for the config's `optimizer`, and policy `%s` "
                                                "uses one of its own; remove them, or use another policy",
                                                spec->policy->name);
    return optimizer_create(&server->optimizer, spec->optimizer, spec->optimizer_section, server->slice.count,
                            environment, error) &&
           optimizer_use_groups(&server->optimizer, &server->groups, error);
}

static void note_sparse_costs(const struct server *server) {
    const struct server_spec *spec = server->spec;
    const bool is_topk = spec->job->settings.compression == COMPRESSION_TOPK;
    char note[512] = "";
    if (spec->sparse && !server->optimizer.setup.skips_zeros)
        APPEND(note,
               "note: with these options `%s` changes all %" PRIu64
               " weights in every update, though a batch touches few; `lazy: true` under `optimizer` "
               "changes only those, which is faster and not the same",
               spec->optimizer->name, spec->layout->parameters);
    else if (spec->layout->has_sparse && !spec->sparse && !spec->opened_by_plugin)
        APPEND(note, "note: %s `%s` takes only dense pushes, so each one moves all %" PRIu64 " weights",
               is_topk ? "compression" : "policy", is_topk ? "topk" : spec->policy->name,
               spec->layout->parameters);
    if (*note)
        log_once(false, note);
}

static bool allocate_values(struct server *server, struct error *error) {
    const struct server_spec *spec = server->spec;
    if (spec->groups.frozen_parameters > 0 &&
        !(server->unedited = floats_allocate(&server->arena, server->slice.count, error)))
        return false;
    const struct slice *held = &server->held;
    server->held = server->is_leader && !spec->sparse ? layout_whole(spec->layout) : server->slice;
    server->values = (struct parameters){floats_allocate(&server->arena, held->count, error),
                                         floats_allocate(&server->arena, held->buffers, error)};
    if (!server->values.weights || !server->values.buffers)
        return false;
    memcpy(server->values.buffers, spec->initial.buffers, held->buffers * sizeof(float));
    if (spec->initial_slice.count == held->count)
        memcpy(server->values.weights, spec->initial.weights, held->count * sizeof(float));
    else
        slice_pick(held, 0, spec->layout->weights, spec->initial.weights, server->values.weights);
    return true;
}

static void create_workers(struct server *server) {
    const struct job *job = server->spec->job;
    server->workers = arena_alloc(&server->arena, server->spec->pushers, sizeof *server->workers);
    for (const struct role_spec *role = job->roles; role < job->roles + job->role_count; role++) {
        const uint32_t first = role->first_pusher[server->spec->index];
        for (uint32_t i = 0; first != NONE && i < role->count; i++)
            server->workers[first + i] = (struct server_worker){.peer.left = 1, .index = role->first + i};
    }
}

static const sspfw_bounds *bounds_in_slice(struct server *server) {
    const struct server_spec *spec = server->spec;
    sspfw_bounds *bounds = arena_alloc(&server->arena, spec->tensor_count, sizeof *bounds);
    for (uint64_t i = 0; i < spec->tensor_count; i++) {
        const sspfw_bounds *whole = &spec->tensors[i];
        const uint64_t first = slice_position(&server->slice, whole->first);
        bounds[i] = (sspfw_bounds){whole->name, first,
                                   slice_position(&server->slice, whole->first + whole->count) - first};
    }
    return bounds;
}

bool server_create(struct server *server, const struct server_spec *spec, uint32_t rank,
                   struct error *error) {
    server->spec = spec;
    server->timer = INFINITY;
    server->slice = rank_slice(rank, spec);
    server->groups = group_map_of_slice(&spec->groups.weights, &server->slice, &server->arena);
    server->frozen_weights = group_map_of_slice(&spec->groups.frozen_weights, &server->slice, &server->arena);
    server->frozen = (struct group_span){&server->frozen_weights, .count = server->slice.count};
    server->is_leader = rank_is_leader(rank);
    server->own_rate = -1;
    server->buffer_sums = arena_alloc(&server->arena, server->slice.buffers, sizeof *server->buffer_sums);
    create_workers(server);
    if (!allocate_values(server, error))
        return false;
    server->abi = (sspfw_server){
        .count = server->slice.count,
        .weights = server->values.weights,
        .workers = spec->pushers,
        .bound = -1,
        .rate = schedule_rate(&spec->schedule, 0, 0),
        .buffer_weight = 1,
        .tensors = bounds_in_slice(server),
        .tensor_count = spec->tensor_count,
        .extras = floats_allocate(&server->arena, spec->answer_extras * server->slice.count, error)};
    services_attach(server);
    if (!server->abi.extras || (spec->chooses && !population_create(server, error)))
        return false;
    if (spec->pushers == 0) /* no request will ever reach a policy */
        return true;
    if (!start_policy(server, error))
        return false;
    note_sparse_costs(server);
    return true;
}

void server_destroy(struct server *server) {
    for (uint32_t pusher = 0; server->workers && pusher < server->spec->pushers; pusher++)
        histogram_free(&server->workers[pusher].statistics.staleness);
    population_destroy(server->population);
    histogram_free(&server->former_workers.staleness);
    optimizer_destroy(&server->optimizer);
    instance_stop(&server->policy);
    spare_copy_destroy(&server->last_finite);
    spare_copy_destroy(&server->chosen);
    arena_free(&server->arena);
}
