/* Handling requests: statistics, the policy's calls, versions, and the watch for divergence. */
#include "core/engine/server.h"

#include "core/base/log.h"
#include "core/engine/services.h"
#include "core/engine/vector.h"
#include "core/engine/wire.h"

#include <inttypes.h>
#include <string.h>

/* The weights are inspected once in this many of their size in pushes, which keeps the cost to a few percent.
 */
enum {
    INSPECTION_PERIOD = 64
};

static bool policy_sound(const server *hub, int32_t result, failure *error) {
    return failure_pass(error, &hub->error) && instance_succeeded(&hub->policy, result, error);
}

static bool start_policy(server *hub, failure *error) {
    const job *work = hub->work;
    const sspfw_policy *calls = &work->policy->as.policy;
    instance_start(&hub->policy, work->policy, work->policy_section, calls->size, &work->shared);
    const int32_t result =
        calls->create ? calls->create(hub->policy.self, &hub->policy.host, &hub->face) : SSPFW_OK;
    if (!failure_pass(error, &hub->error) || !instance_created(&hub->policy, result, error))
        return false;
    if (hub->rule.plugin.self || calls->flags & SSPFW_POLICY_LOCAL_OPTIMIZER)
        return true;
    return optimizer_create(&hub->rule, work->optimizer, work->optimizer_section, hub->part.count,
                            &work->shared, error);
}

static void note_sparse_costs(const server *hub) {
    const job *work = hub->work;
    char note[512];
    if (work->sparse && !hub->rule.setup.skips_zeros)
        snprintf(note, sizeof note,
                 "note: with these options `%s` changes all %" PRIu64
                 " weights in every update, though a batch touches few; `lazy: true` under `optimizer` "
                 "changes only those, which is faster and not the same",
                 work->optimizer->name, work->plan->parameters);
    else if (work->plan->has_sparse && !work->sparse)
        snprintf(note, sizeof note,
                 "note: policy `%s` takes only dense pushes, so each one moves all %" PRIu64 " weights",
                 work->policy->name, work->plan->parameters);
    else
        return;
    log_once(false, note);
}

static bool allocate_values(server *hub, failure *error) {
    const job *work = hub->work;
    if (hub->part.first > 0) {
        hub->values.weights = floats_allocate(&hub->memory, hub->part.count, error);
        if (hub->values.weights)
            memcpy(hub->values.weights, work->first.weights + hub->part.first,
                   hub->part.count * sizeof(float));
        return hub->values.weights != NULL;
    }
    if (!parameters_allocate(&hub->values, &hub->memory, work->plan, error) ||
        !parameters_allocate(&hub->spare, &hub->memory, work->plan, error))
        return false;
    parameters_copy(&hub->values, &work->first, work->plan);
    hub->sound = work->first;
    return true;
}

bool server_create(server *made, const job *work, failure *error) {
    return server_create_shard(made, work, job_slice(work, 0, 1), error);
}

bool server_create_shard(server *made, const job *work, slice part, failure *error) {
    const uint32_t workers = work->set.workers;
    made->work = work;
    made->part = part;
    made->own_rate = -1;
    made->rate = schedule_rate(&work->rates, 0);
    made->seats = arena_take(&made->memory, workers + 1, sizeof *made->seats);
    for (uint32_t worker = 0; worker < workers; worker++)
        made->seats[worker] = (seat){.peer.left = 1, .joining = true};
    made->answered = arena_take(&made->memory, workers, sizeof *made->answered);
    made->buffer_sums = arena_take(&made->memory, part.buffers, sizeof *made->buffer_sums);
    if (!allocate_values(made, error))
        return false;
    made->face =
        (sspfw_server){.count = part.count, .weights = made->values.weights, .workers = workers, .bound = -1};
    services_attach(made);
    if (!start_policy(made, error))
        return false;
    note_sparse_costs(made);
    return true;
}

void seat_add(seat *total, const seat *other) {
    total->steps += other->steps;
    total->invalid_steps += other->invalid_steps;
    total->rejected_steps += other->rejected_steps;
    total->bytes_pushed += other->bytes_pushed;
    total->bytes_pulled += other->bytes_pulled;
    for (size_t kind = 0; kind < VERDICT_KINDS; kind++)
        total->pushes[kind] += other->pushes[kind];
    histogram_merge(&total->staleness, &other->staleness);
}

void server_inspect(server *hub) {
    const layout *plan = hub->work->plan;
    hub->unchecked = 0;
    hub->inspection_due = false;
    if (hub->sound_version == hub->face.version)
        return;
    if (!parameters_finite(&hub->values, plan)) {
        hub->diverged = DIVERGED_WEIGHTS;
        return;
    }
    hub->sound = hub->spare;
    hub->sound_version = hub->face.version;
    parameters_copy(&hub->sound, &hub->values, plan);
}

static void commit(server *hub) {
    if (!hub->changed)
        return;
    hub->changed = false;
    hub->face.version++;
    hub->rate = schedule_rate(&hub->work->rates, hub->steps);
    if (hub->buffer_pushes > 0) {
        for (uint64_t i = 0; i < hub->part.buffers; i++) {
            hub->values.buffers[i] = (float)(hub->buffer_sums[i] / hub->buffer_pushes);
            hub->buffer_sums[i] = 0;
        }
        hub->buffer_pushes = 0;
    }
    if (hub->unchecked >= INSPECTION_PERIOD * hub->work->plan->weights)
        hub->inspection_due = true;
}

static bool judge(server *hub, seat *from, verdict *judged, failure *error) {
    const request *asked = from->asked;
    from->push = (sspfw_push){.worker = asked->head.worker,
                              .steps = asked->head.steps,
                              .base_version = asked->head.base_version,
                              .staleness = hub->face.version - asked->head.base_version,
                              .loss = asked->head.loss / asked->head.finite_steps,
                              .vector = &asked->vector};
    *judged = VERDICT_INVALID;
    if (!asked->head.valid)
        return true;
    const int32_t result = hub->work->policy->as.policy.push(hub->policy.self, &hub->face, &from->push);
    *judged = result == SSPFW_ACCEPTED ? VERDICT_ACCEPTED : VERDICT_REJECTED;
    if (*judged == VERDICT_ACCEPTED) {
        from->peer.push = from->peer.waiting ? &from->push : NULL;
        hub->unchecked += hub->work->sparse ? asked->head.values : hub->work->plan->weights;
        for (uint64_t i = 0; i < hub->part.buffers; i++)
            hub->buffer_sums[i] += (double)asked->buffers[i];
        hub->buffer_pushes += hub->part.buffers > 0;
    }
    return policy_sound(hub, result, error);
}

static bool take_push(server *hub, seat *from, verdict *judged, failure *error) {
    const request_header *head = &from->asked->head;
    from->peer.clock++;
    from->steps += head->steps;
    hub->steps += head->steps;
    hub->samples += head->samples;
    if (!judge(hub, from, judged, error))
        return false;
    from->pushes[*judged]++;
    from->bytes_pushed += head->bytes;
    from->invalid_steps += head->steps - head->finite_steps;
    from->rejected_steps += *judged == VERDICT_REJECTED ? head->steps : 0;
    histogram_add(&from->staleness, from->push.staleness, 1);
    return true;
}

static void take_departure(server *hub, seat *from) {
    from->peer.left = 1;
    from->converged = from->asked->head.converged;
    hub->face.remaining--;
    hub->converged += from->converged;
    if (from->allowance > from->steps) {
        hub->granted -= from->allowance - from->steps;
        from->allowance = from->steps;
    }
}

static void take_arrival(server *hub, seat *from) {
    from->joining = false;
    from->peer.left = 0;
    hub->face.remaining++;
    if (hub->work->policy->as.policy.join)
        hub->work->policy->as.policy.join(hub->policy.self, &hub->face, from->asked->head.worker);
}

bool server_handle(server *hub, const request *asked, answer *reply, verdict *judged, failure *error) {
    const request_header *head = &asked->head;
    const sspfw_policy *calls = &hub->work->policy->as.policy;
    seat *from = &hub->seats[head->worker];
    from->asked = asked;
    from->reply = reply;
    from->requests++;
    if (head->kind == REQUEST_JOIN)
        take_arrival(hub, from);
    if (head->kind == REQUEST_LEAVE) {
        take_departure(hub, from);
    } else {
        from->peer.waiting = 1;
        hub->face.waiting++;
    }
    if (head->kind == REQUEST_PUSH && !take_push(hub, from, judged, error))
        return false;
    if (calls->turn && head->kind != REQUEST_JOIN)
        calls->turn(hub->policy.self, &hub->face, head->worker);
    else if (from->peer.waiting)
        hub->face.answer(&hub->face, head->worker, NULL);
    commit(hub);
    if (head->finite_steps < head->steps)
        hub->inspection_due = true;
    if (head->invalid_streak >= MAX_INVALID_STREAK && !hub->diverged)
        hub->diverged = DIVERGED_STREAK;
    return policy_sound(hub, SSPFW_OK, error);
}

/* `train.steps` is handed out with the answers, a push's worth at a time. So the total is exact, though no
 * worker knows what the others do. */
static uint64_t grant(server *hub, seat *to) {
    if (hub->work->set.steps == NO_LIMIT)
        return NO_LIMIT;
    const request_header *head = &to->asked->head;
    const uint64_t ahead = (uint64_t)head->steps_per_push * (hub->work->overlap ? 2 : 1);
    const uint64_t wanted = to->steps + (ahead < head->steps_left ? ahead : head->steps_left);
    const uint64_t left = hub->work->set.steps > hub->granted ? hub->work->set.steps - hub->granted : 0;
    uint64_t more = wanted > to->allowance ? wanted - to->allowance : 0;
    more = more < left ? more : left;
    hub->granted += more;
    return to->allowance += more;
}

void server_answer(server *hub, uint32_t worker) {
    seat *to = &hub->seats[worker];
    answer *reply = to->reply;
    const bool borrows = reply->may_borrow && !to->reply_has_weights && !to->asked->wanted;
    reply->weights = borrows ? hub->values.weights : reply->values.weights;
    if (!to->reply_has_weights && !borrows)
        seat_send_weights(to, hub->values.weights, hub->face.count);
    if (hub->part.buffers > 0)
        memcpy(reply->values.buffers, hub->values.buffers, hub->part.buffers * sizeof(float));
    reply->head.version = hub->face.version;
    reply->head.rate = hub->rate;
    reply->head.allowance = grant(hub, to);
    to->bytes_pulled += answer_bytes(reply, to->asked, hub->work->plan);
}

bool server_finish(server *hub, failure *error) {
    if (hub->work->policy->as.policy.finish)
        hub->work->policy->as.policy.finish(hub->policy.self, &hub->face);
    commit(hub);
    uint64_t invalid_steps = 0;
    for (uint32_t worker = 0; worker <= hub->face.workers; worker++)
        invalid_steps += hub->seats[worker].invalid_steps;
    if (invalid_steps > hub->steps / 2 && !hub->diverged)
        hub->diverged = DIVERGED_MOSTLY;
    return policy_sound(hub, SSPFW_OK, error);
}

void server_destroy(server *hub) {
    for (uint32_t worker = 0; hub->seats && worker <= hub->work->set.workers; worker++)
        histogram_free(&hub->seats[worker].staleness);
    optimizer_destroy(&hub->rule);
    instance_stop(&hub->policy);
    arena_free(&hub->memory);
}
