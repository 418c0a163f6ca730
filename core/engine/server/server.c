/* Handling requests: the calls to the policy, new versions, and answers. */
#include "core/engine/server/server.h"

#include <string.h>

#include "core/base/minmax.h"
#include "core/engine/job/wire.h"
#include "core/engine/server/population.h"
#include "core/model/vector.h"

/* Checks the `result` of a call to the policy, and the calls that the policy made during it. */
static bool policy_ok(const struct server *server, int32_t result, struct error *error) {
    return error_propagate(error, &server->error) && instance_succeeded(&server->policy, result, error);
}

/* Undoes what the policy's edits did to frozen weights. */
static void end_edit(struct server *server) {
    server->edited = false;
    copy_frozen(server->frozen, server->values.weights, server->unedited);
    if (server->spec->groups.given && server->steps > 0 && server->optimizer.steps == 0 &&
        !(server_policy(server)->flags & SSPFW_POLICY_LOCAL_OPTIMIZER))
        instance_fail(&server->policy, "it changes the weights without the optimizer, so `groups` cannot "
                                       "apply; remove them, or have it call `optimize`");
}

static void average_buffers(struct server *server) {
    struct group_span span = {&server->spec->groups.frozen_buffers, .count = server->slice.buffers};
    while (group_span_next(&span))
        for (uint64_t i = span.start; span.group != GROUP_FROZEN && i < span.start + span.length; i++)
            server->values.buffers[i] = (float)(server->buffer_sums[i] / server->buffer_weight);
    memset(server->buffer_sums, 0, server->slice.buffers * sizeof *server->buffer_sums);
    server->buffer_pushes = 0;
    server->buffer_weight = 0;
}

/* If the policy has changed the weights, makes them a new version. */
static void commit(struct server *server) {
    if (!server->changed)
        return;
    server->changed = false;
    server->abi.version++;
    server->abi.rate = schedule_rate(&server->spec->schedule, server->steps, server->abi.version);
    if (server->edited)
        end_edit(server);
    if (server->buffer_pushes > 0)
        average_buffers(server);
    divergence_note_version(&server->divergence, server->spec->layout);
}

static void add_buffers(struct server *server, const float *buffers, double weight) {
    if (!(weight > 0 && isfinite(weight))) {
        instance_fail(&server->policy, "it set `buffer_weight` to %g, and that must be above 0", weight);
        return;
    }
    for (uint64_t i = 0; i < server->slice.buffers; i++)
        server->buffer_sums[i] += weight * (double)buffers[i];
    server->buffer_pushes++;
    server->buffer_weight += weight;
}

/* `peer` is what the policy sees of the worker, which it knows as `number`. */
static bool call_policy_push(struct server *server, struct server_worker *worker, sspfw_peer *peer,
                             uint32_t number, enum verdict *verdict, struct error *error) {
    const struct request *request = worker->request;
    worker->push = (sspfw_push){.worker = number,
                                .steps = request->header.steps,
                                .base_version = request->header.base_version,
                                .staleness = server->abi.version - request->header.base_version,
                                .loss = request->header.loss / request->header.finite_steps};
    server_attach_request(server, worker);
    *verdict = VERDICT_INVALID;
    if (!request->header.has_vector)
        return true;
    const int32_t result = server_policy(server)->push(server->policy.self, &server->abi, &worker->push);
    *verdict = result == SSPFW_ACCEPTED ? VERDICT_ACCEPTED : VERDICT_REJECTED;
    if (*verdict == VERDICT_ACCEPTED) {
        peer->push = peer->waiting ? &worker->push : NULL;
        server->divergence.unchecked_floats +=
            server->spec->sparse ? request->header.value_count : server->spec->layout->weights;
    }
    if (*verdict == VERDICT_ACCEPTED && server->slice.buffers > 0)
        add_buffers(server, request->buffers, server->abi.buffer_weight);
    if (server->abi.buffer_weight != 1)
        server->abi.buffer_weight = 1;
    return policy_ok(server, result, error);
}

static bool handle_push(struct server *server, struct server_worker *worker, sspfw_peer *peer,
                        uint32_t number, enum verdict *verdict, struct error *error) {
    const struct request_header *header = &worker->request->header;
    peer->clock++;
    server->steps += header->steps;
    server->samples += header->samples;
    for (uint32_t i = 0; i < server->spec->metric_count; i++)
        if (worker->request->reports[i].count > 0)
            metric_add(&server->metrics[i], &worker->request->reports[i], false);
    if (!call_policy_push(server, worker, peer, number, verdict, error))
        return false;
    worker->accepted = *verdict == VERDICT_ACCEPTED;
    statistics_add_push(&worker->statistics, header, *verdict, worker->push.staleness);
    server->bytes_sent += header->bytes;
    return true;
}

static void add_worker(struct server *server, uint32_t pusher) {
    server->workers[pusher].peer.left = 0;
    server->abi.remaining++;
    if (server_policy(server)->join)
        server_policy(server)->join(server->policy.self, &server->abi, pusher);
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
    if (!answer->header.unchanged && pusher != NONE && server_policy(server)->pull)
        server_policy(server)->pull(server->policy.self, &server->abi, pusher);
    ready_list_add(server->ready, request->header.worker);
}

/* Handles a join, a push or a leave. The worker waits until it is answered: by the policy's `turn`, now or
 * during another worker's request, or else at once. */
static bool handle_pusher_request(struct server *server, uint32_t pusher, enum verdict *verdict,
                                  struct error *error) {
    struct server_worker *worker = &server->workers[pusher];
    const enum request_kind kind = (enum request_kind)worker->request->header.kind;
    if (kind == REQUEST_JOIN && worker->peer.left)
        add_worker(server, pusher);
    else if (kind == REQUEST_JOIN && server_policy(server)->pull) /* it has restarted */
        server_policy(server)->pull(server->policy.self, &server->abi, pusher);
    if (kind == REQUEST_LEAVE) {
        worker->peer.left = 1;
        server->abi.remaining--;
    } else {
        worker->peer.waiting = 1;
        server->abi.waiting++;
    }
    if (kind == REQUEST_PUSH && !handle_push(server, worker, &worker->peer, pusher, verdict, error))
        return false;
    if (server_policy(server)->turn && kind != REQUEST_JOIN)
        server_policy(server)->turn(server->policy.self, &server->abi, pusher);
    else if (worker->peer.waiting)
        server->abi.answer(&server->abi, pusher, NULL);
    return true;
}

/* Makes the new version, and then lets the policy start workers from it. */
static void choose(struct server *server) {
    commit(server);
    server->population->starved = false;
    if (!server_has_last_version(server) && !server->stopped && !instance_failed(&server->policy))
        server_policy(server)->choose(server->policy.self, &server->abi);
}

static bool handle_participant_push(struct server *server, struct server_worker *slot, enum verdict *verdict,
                                    struct error *error) {
    struct participant *participant = slot->participant;
    if (!population_take_push(server, slot, error) ||
        !handle_push(server, slot, &participant->peer, participant->number, verdict, error))
        return false;
    statistics_add_push(&participant->statistics, &slot->request->header, *verdict, slot->push.staleness);
    divergence_note_request(&server->divergence, &slot->request->header);
    if (server_policy(server)->turn)
        server_policy(server)->turn(server->policy.self, &server->abi, participant->number);
    else if (participant->peer.waiting)
        server->abi.dismiss(&server->abi, participant->number);
    choose(server);
    return true;
}

/* A slot that has no participant is new or was abandoned. One that has, and joins, has restarted. */
static bool handle_slot_request(struct server *server, struct server_worker *slot, enum verdict *verdict,
                                struct error *error) {
    slot->peer.left = 0;
    slot->peer.waiting = 1;
    if (!slot->participant)
        population_free_slot(server, slot);
    else if (slot->request->header.kind == REQUEST_JOIN)
        population_answer_slot(server, slot);
    else
        return handle_participant_push(server, slot, verdict, error);
    return true;
}

static bool end_event(struct server *server, struct error *error) {
    commit(server);
    if (server->population && !server_has_last_version(server))
        population_fill_slots(server);
    return policy_ok(server, SSPFW_OK, error);
}

bool server_handle(struct server *server, uint32_t pusher, const struct request *request,
                   struct answer *answer, enum verdict *verdict, struct error *error) {
    const struct request_header *header = &request->header;
    if (header->kind == REQUEST_PULL) {
        handle_pull(server, pusher, request, answer);
    } else {
        server->workers[pusher].request = request;
        server->workers[pusher].answer = answer;
        if (!(server->population ? handle_slot_request(server, &server->workers[pusher], verdict, error)
                                 : handle_pusher_request(server, pusher, verdict, error)))
            return false;
    }
    if (!server->population)
        divergence_note_request(&server->divergence, header);
    return end_event(server, error);
}

bool server_notify(struct server *server, struct notice notice, struct error *error) {
    const sspfw_policy *policy = server_policy(server);
    if (notice.kind == NOTICE_TIMER) {
        server->timer = INFINITY;
        policy->timer(server->policy.self, &server->abi);
    } else if (notice.kind == NOTICE_OFFLINE) {
        server->abi.abandon(&server->abi, notice.subject);
        if (policy->turn)
            policy->turn(server->policy.self, &server->abi, notice.subject);
    }
    if (server->population)
        choose(server);
    return end_event(server, error);
}

void copy_weights_to_answer(const struct request *request, const struct answer *answer, const float *weights,
                            uint64_t count) {
    if (request->wanted_indices)
        floats_gather(answer->values.weights, weights, request->wanted_indices, request->wanted_count);
    else
        memmove(answer->values.weights, weights, count * sizeof(float));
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
    if (server->spec->answer_extras > 0)
        memcpy(answer->extras, server->abi.extras,
               server->spec->answer_extras * server->slice.count * sizeof(float));
    if (server->population)
        population_write_answer(server, &server->workers[pusher], answer);
    answer->header.version = server->abi.version;
    answer->header.rate = server->abi.rate;
    answer->header.outcome = worker && worker->accepted;
    const uint64_t bytes = answer_bytes(answer, request, server->spec->job);
    *(worker ? &worker->statistics.bytes_pulled : &server->bytes_pulled) += bytes;
    server->bytes_sent += bytes;
}

void server_prefetch_sparse(const struct server *server, const struct request *request) {
    const uint64_t most = 2048; /* floats of each vector; more would not stay in the second-level cache */
    if (request->wanted_indices)
        floats_prefetch(server->values.weights, request->wanted_indices,
                        min_u64(request->wanted_count, most));
    for (uint32_t slot = 0; request->vector.indices && slot < server->optimizer.setup.slots; slot++)
        floats_prefetch(server->optimizer.slots[slot], request->vector.indices,
                        min_u64(request->vector.count, most));
}

struct push_statistics server_statistics(const struct server *server) {
    struct push_statistics total = {.bytes_pulled = server->bytes_pulled};
    statistics_merge(&total, &server->former_workers);
    for (uint32_t pusher = 0; pusher < server->spec->pushers; pusher++)
        statistics_merge(&total, &server->workers[pusher].statistics);
    return total;
}

bool server_finish(struct server *server, struct error *error) {
    const bool drops_work = server_has_last_version(server) ||
                            (server->population && server->steps < server->spec->job->settings.steps);
    if (server->policy.self && server_policy(server)->finish && !drops_work)
        server_policy(server)->finish(server->policy.self, &server->abi);
    commit(server);
    uint64_t invalid_steps = server->former_workers.invalid_steps;
    for (uint32_t pusher = 0; pusher < server->spec->pushers; pusher++)
        invalid_steps += server->workers[pusher].statistics.invalid_steps;
    if (invalid_steps > server->steps / 2 && !server->divergence.cause)
        server->divergence.cause = DIVERGED_MOSTLY;
    return policy_ok(server, SSPFW_OK, error);
}
