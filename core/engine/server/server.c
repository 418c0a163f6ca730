/* Handling requests: the calls to the policy, new versions, and answers. */
#include "core/engine/server/server.h"

#include <inttypes.h>
#include <string.h>

#include "core/base/log.h"
#include "core/engine/job/wire.h"
#include "core/model/vector.h"

static const sspfw_policy *policy_of(const struct server *server) {
    return &server->spec->policy->as.policy;
}

/* Checks the `result` of a call to the policy, and the calls that the policy made during it. */
static bool policy_ok(const struct server *server, int32_t result, struct error *error) {
    return error_propagate(error, &server->error) && instance_succeeded(&server->policy, result, error);
}

static bool start_policy(struct server *server, struct error *error) {
    const struct server_spec *spec = server->spec;
    const sspfw_policy *callbacks = policy_of(server);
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

bool server_create(struct server *server, const struct server_spec *spec, uint32_t rank,
                   struct ready_list *ready, struct error *error) {
    server->spec = spec;
    server->ready = ready;
    server->slice = rank_slice(rank, spec);
    server->groups = group_map_of_slice(&spec->groups.weights, &server->slice, &server->arena);
    server->frozen_weights = group_map_of_slice(&spec->groups.frozen_weights, &server->slice, &server->arena);
    server->frozen = (struct group_span){&server->frozen_weights, .count = server->slice.count};
    server->is_leader = rank_is_leader(rank);
    server->own_rate = -1;
    server->rate = schedule_rate(&spec->schedule, 0);
    server->buffer_sums = arena_alloc(&server->arena, server->slice.buffers, sizeof *server->buffer_sums);
    create_workers(server);
    if (!allocate_values(server, error))
        return false;
    server->abi = (sspfw_server){.count = server->slice.count,
                                 .weights = server->values.weights,
                                 .workers = spec->pushers,
                                 .bound = -1};
    services_attach(server);
    if (spec->pushers == 0) /* no request will ever reach a policy */
        return true;
    if (!start_policy(server, error))
        return false;
    note_sparse_costs(server);
    return true;
}

/* Undoes what the policy's edits did to frozen weights. */
static void end_edit(struct server *server) {
    server->edited = false;
    copy_frozen(server->frozen, server->values.weights, server->unedited);
    if (server->spec->groups.given && server->steps > 0 && server->optimizer.steps == 0 &&
        !(policy_of(server)->flags & SSPFW_POLICY_LOCAL_OPTIMIZER))
        instance_fail(&server->policy, "it changes the weights without the optimizer, so `groups` cannot "
                                       "apply; remove them, or have it call `optimize`");
}

static void average_buffers(struct server *server) {
    struct group_span span = {&server->spec->groups.frozen_buffers, .count = server->slice.buffers};
    while (group_span_next(&span))
        for (uint64_t i = span.start; span.group != GROUP_FROZEN && i < span.start + span.length; i++)
            server->values.buffers[i] = (float)(server->buffer_sums[i] / server->buffer_pushes);
    memset(server->buffer_sums, 0, server->slice.buffers * sizeof *server->buffer_sums);
    server->buffer_pushes = 0;
}

/* If the policy has changed the weights, makes them a new version. */
static void commit(struct server *server) {
    if (!server->changed)
        return;
    server->changed = false;
    server->abi.version++;
    server->rate = schedule_rate(&server->spec->schedule, server->steps);
    if (server->edited)
        end_edit(server);
    if (server->buffer_pushes > 0)
        average_buffers(server);
    divergence_note_version(&server->divergence, server->spec->layout);
}

static bool call_policy_push(struct server *server, struct server_worker *worker, enum verdict *verdict,
                             struct error *error) {
    const struct request *request = worker->request;
    worker->push = (sspfw_push){.worker = (uint32_t)(worker - server->workers),
                                .steps = request->header.steps,
                                .base_version = request->header.base_version,
                                .staleness = server->abi.version - request->header.base_version,
                                .loss = request->header.loss / request->header.finite_steps,
                                .vector = &request->vector};
    *verdict = VERDICT_INVALID;
    if (!request->header.has_vector)
        return true;
    const int32_t result = policy_of(server)->push(server->policy.self, &server->abi, &worker->push);
    *verdict = result == SSPFW_ACCEPTED ? VERDICT_ACCEPTED : VERDICT_REJECTED;
    if (*verdict == VERDICT_ACCEPTED) {
        worker->peer.push = worker->peer.waiting ? &worker->push : NULL;
        server->divergence.unchecked_floats +=
            server->spec->sparse ? request->header.value_count : server->spec->layout->weights;
        for (uint64_t i = 0; i < server->slice.buffers; i++)
            server->buffer_sums[i] += (double)request->buffers[i];
        server->buffer_pushes += server->slice.buffers > 0;
    }
    return policy_ok(server, result, error);
}

static bool handle_push(struct server *server, struct server_worker *worker, enum verdict *verdict,
                        struct error *error) {
    const struct request_header *header = &worker->request->header;
    worker->peer.clock++;
    server->steps += header->steps;
    server->samples += header->samples;
    if (!call_policy_push(server, worker, verdict, error))
        return false;
    worker->accepted = *verdict == VERDICT_ACCEPTED;
    statistics_add_push(&worker->statistics, header, *verdict, worker->push.staleness);
    server->bytes_sent += header->bytes;
    return true;
}

static void add_worker(struct server *server, uint32_t pusher) {
    server->workers[pusher].peer.left = 0;
    server->abi.remaining++;
    if (policy_of(server)->join)
        policy_of(server)->join(server->policy.self, &server->abi, pusher);
}

bool server_admit(struct server *server, uint32_t pusher, struct error *error) {
    add_worker(server, pusher);
    commit(server);
    return policy_ok(server, SSPFW_OK, error);
}

static void handle_pull(struct server *server, uint32_t pusher, const struct request *request,
                        struct answer *answer) {
    answer->header.unchanged = request->header.base_version == server->abi.version;
    server->pulls++;
    server->pulls_with_weights += !answer->header.unchanged;
    if (!answer->header.unchanged && pusher != NONE && policy_of(server)->pull)
        policy_of(server)->pull(server->policy.self, &server->abi, pusher);
    ready_list_add(server->ready, request->header.worker);
}

/* Handles a join, a push or a leave. The worker waits until it is answered: by the policy's `turn`, now or
 * during another worker's request, or else at once. */
static bool handle_pusher_request(struct server *server, uint32_t pusher, enum verdict *verdict,
                                  struct error *error) {
    struct server_worker *worker = &server->workers[pusher];
    const enum request_kind kind = (enum request_kind)worker->request->header.kind;
    if (kind == REQUEST_JOIN)
        add_worker(server, pusher);
    if (kind == REQUEST_LEAVE) {
        worker->peer.left = 1;
        server->abi.remaining--;
    } else {
        worker->peer.waiting = 1;
        server->abi.waiting++;
    }
    if (kind == REQUEST_PUSH && !handle_push(server, worker, verdict, error))
        return false;
    if (policy_of(server)->turn && kind != REQUEST_JOIN)
        policy_of(server)->turn(server->policy.self, &server->abi, pusher);
    else if (worker->peer.waiting)
        server->abi.answer(&server->abi, pusher, NULL);
    return true;
}

bool server_handle(struct server *server, uint32_t pusher, const struct request *request,
                   struct answer *answer, enum verdict *verdict, struct error *error) {
    const struct request_header *header = &request->header;
    if (header->kind == REQUEST_PULL) {
        handle_pull(server, pusher, request, answer);
    } else {
        server->workers[pusher].request = request;
        server->workers[pusher].answer = answer;
        if (!handle_pusher_request(server, pusher, verdict, error))
            return false;
    }
    commit(server);
    divergence_note_request(&server->divergence, header);
    return policy_ok(server, SSPFW_OK, error);
}

void server_answer(struct server *server, uint32_t pusher, const struct request *request,
                   struct answer *answer) {
    struct server_worker *worker = request->header.kind == REQUEST_PULL ? NULL : &server->workers[pusher];
    const bool needs_weights = !(worker ? worker->policy_chose_weights : answer->header.unchanged);
    const bool borrows = needs_weights && answer->may_borrow && !request->wanted_indices;
    answer->weights = borrows ? server->values.weights : answer->values.weights;
    if (needs_weights && !borrows)
        copy_weights_to_answer(request, answer, server->values.weights, server->abi.count);
    if (server->slice.buffers > 0)
        memcpy(answer->values.buffers, server->values.buffers, server->slice.buffers * sizeof(float));
    answer->header.version = server->abi.version;
    answer->header.rate = server->rate;
    answer->header.outcome = worker && worker->accepted;
    const uint64_t bytes = answer_bytes(answer, request, server->spec->job);
    *(worker ? &worker->statistics.bytes_pulled : &server->bytes_pulled) += bytes;
    server->bytes_sent += bytes;
}

struct push_statistics server_statistics(const struct server *server) {
    struct push_statistics total = {.bytes_pulled = server->bytes_pulled};
    statistics_merge(&total, &server->former_workers);
    for (uint32_t pusher = 0; pusher < server->abi.workers; pusher++)
        statistics_merge(&total, &server->workers[pusher].statistics);
    return total;
}

bool server_finish(struct server *server, struct error *error) {
    if (server->policy.self && policy_of(server)->finish)
        policy_of(server)->finish(server->policy.self, &server->abi);
    commit(server);
    uint64_t invalid_steps = server->former_workers.invalid_steps;
    for (uint32_t pusher = 0; pusher < server->abi.workers; pusher++)
        invalid_steps += server->workers[pusher].statistics.invalid_steps;
    if (invalid_steps > server->steps / 2 && !server->divergence.cause)
        server->divergence.cause = DIVERGED_MOSTLY;
    return policy_ok(server, SSPFW_OK, error);
}

void server_destroy(struct server *server) {
    for (uint32_t pusher = 0; server->workers && pusher < server->spec->pushers; pusher++)
        histogram_free(&server->workers[pusher].statistics.staleness);
    histogram_free(&server->former_workers.staleness);
    optimizer_destroy(&server->optimizer);
    instance_stop(&server->policy);
    spare_copy_destroy(&server->last_finite);
    spare_copy_destroy(&server->chosen);
    arena_free(&server->arena);
}
