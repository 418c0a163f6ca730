/* Handling requests: statistics, the policy's calls, versions, and the watch for divergence. */
#include "core/engine/server.h"

#include "core/base/log.h"
#include "core/engine/services.h"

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
    return optimizer_create(&hub->rule, work->optimizer, work->optimizer_section, work->plan->weights,
                            &work->shared, error);
}

static void note_sparse_costs(const server *hub) {
    const job *work = hub->work;
    char note[512];
    if (work->sparse && !hub->rule.setup.skips_zeros)
        snprintf(
            note, sizeof note,
            "note: with these options `%s` changes all %.3g weights in every update, though a batch touches "
            "few; `lazy: true` under `optimizer` changes only those, which is faster and not the same",
            work->optimizer->name, (double)work->plan->parameters);
    else if (work->plan->has_sparse && !work->sparse)
        snprintf(note, sizeof note,
                 "note: policy `%s` takes only dense pushes, so each one moves all %.3g weights",
                 work->policy->name, (double)work->plan->parameters);
    else
        return;
    log_once(false, note);
}

bool server_create(server *made, const job *work, failure *error) {
    const uint32_t workers = work->set.workers;
    made->work = work;
    made->own_rate = -1;
    made->ungranted = work->set.steps;
    made->rate = schedule_rate(&work->rates, 0);
    made->seats = arena_take(&made->memory, workers, sizeof *made->seats);
    made->answered = arena_take(&made->memory, workers, sizeof *made->answered);
    made->buffer_sums = arena_take(&made->memory, work->plan->buffers, sizeof *made->buffer_sums);
    if (!parameters_allocate(&made->values, &made->memory, work->plan, error))
        return false;
    parameters_copy(&made->values, &work->first, work->plan);
    made->sound = work->first;
    if (!parameters_allocate(&made->spare, &made->memory, work->plan, error))
        return false;
    made->face = (sspfw_server){.count = work->plan->weights,
                                .weights = made->values.weights,
                                .workers = workers,
                                .remaining = workers,
                                .bound = -1};
    services_attach(made);
    if (!start_policy(made, error))
        return false;
    note_sparse_costs(made);
    return true;
}

void server_inspect(server *hub) {
    const layout *plan = hub->work->plan;
    hub->unchecked = 0;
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
        for (uint64_t i = 0; i < hub->work->plan->buffers; i++) {
            hub->values.buffers[i] = (float)(hub->buffer_sums[i] / hub->buffer_pushes);
            hub->buffer_sums[i] = 0;
        }
        hub->buffer_pushes = 0;
    }
    if (hub->unchecked >= INSPECTION_PERIOD * hub->face.count)
        server_inspect(hub);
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
        hub->unchecked += asked->vector.count;
        for (uint64_t i = 0; i < hub->work->plan->buffers; i++)
            hub->buffer_sums[i] += (double)asked->buffers[i];
        hub->buffer_pushes += hub->work->plan->buffers > 0;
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
    from->invalid_steps += head->steps - head->finite_steps;
    from->rejected_steps += *judged == VERDICT_REJECTED ? head->steps : 0;
    histogram_add(&from->staleness, from->push.staleness, 1);
    return true;
}

bool server_handle(server *hub, const request *asked, answer *reply, verdict *judged, failure *error) {
    const request_header *head = &asked->head;
    const sspfw_policy *calls = &hub->work->policy->as.policy;
    seat *from = &hub->seats[head->worker];
    from->asked = asked;
    from->reply = reply;
    if (head->kind == REQUEST_LEAVE) {
        from->peer.left = 1;
        hub->face.remaining--;
        hub->converged += head->converged;
        hub->ungranted += from->allowance > from->steps ? from->allowance - from->steps : 0;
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
        server_inspect(hub);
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
    uint64_t more = wanted > to->allowance ? wanted - to->allowance : 0;
    more = more < hub->ungranted ? more : hub->ungranted;
    hub->ungranted -= more;
    return to->allowance += more;
}

void server_answer(server *hub, uint32_t worker) {
    seat *to = &hub->seats[worker];
    if (!to->reply_has_weights)
        seat_send_weights(to, hub->values.weights, hub->face.count);
    if (hub->work->plan->buffers > 0)
        memcpy(to->reply->values.buffers, hub->values.buffers, hub->work->plan->buffers * sizeof(float));
    to->reply->head.version = hub->face.version;
    to->reply->head.rate = hub->rate;
    to->reply->head.allowance = grant(hub, to);
}

bool server_finish(server *hub, failure *error) {
    if (hub->work->policy->as.policy.finish)
        hub->work->policy->as.policy.finish(hub->policy.self, &hub->face);
    commit(hub);
    uint64_t invalid_steps = 0;
    for (uint32_t worker = 0; worker < hub->face.workers; worker++)
        invalid_steps += hub->seats[worker].invalid_steps;
    if (invalid_steps > hub->steps / 2 && !hub->diverged)
        hub->diverged = DIVERGED_MOSTLY;
    return policy_sound(hub, SSPFW_OK, error);
}

void server_destroy(server *hub) {
    for (uint32_t worker = 0; hub->seats && worker < hub->work->set.workers; worker++)
        histogram_free(&hub->seats[worker].staleness);
    optimizer_destroy(&hub->rule);
    instance_stop(&hub->policy);
    arena_free(&hub->memory);
}
