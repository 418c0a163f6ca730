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

static bool policy_sound(const struct server *hub, int32_t result, struct error *error) {
    return error_propagate(error, &hub->error) && instance_succeeded(&hub->policy, result, error);
}

static bool start_policy(struct server *hub, struct error *error) {
    const struct server_spec *spec = hub->spec;
    const sspfw_policy *calls = &spec->policy->as.policy;
    instance_start(&hub->policy, spec->policy, spec->policy_section, calls->size, &spec->work->shared);
    const int32_t result =
        calls->create ? calls->create(hub->policy.self, &hub->policy.host, &hub->face) : SSPFW_OK;
    if (!error_propagate(error, &hub->error) || !instance_created(&hub->policy, result, error))
        return false;
    if (hub->rule.plugin.self || calls->flags & SSPFW_POLICY_LOCAL_OPTIMIZER)
        return true;
    return optimizer_create(&hub->rule, spec->optimizer, spec->optimizer_section, hub->part.count,
                            &spec->work->shared, error);
}

static void note_sparse_costs(const struct server *hub) {
    const struct server_spec *spec = hub->spec;
    char note[512];
    if (spec->sparse && !hub->rule.setup.skips_zeros)
        snprintf(note, sizeof note,
                 "note: with these options `%s` changes all %" PRIu64
                 " weights in every update, though a batch touches few; `lazy: true` under `optimizer` "
                 "changes only those, which is faster and not the same",
                 spec->optimizer->name, spec->plan->parameters);
    else if (spec->plan->has_sparse && !spec->sparse && !spec->opened)
        snprintf(note, sizeof note,
                 "note: policy `%s` takes only dense pushes, so each one moves all %" PRIu64 " weights",
                 spec->policy->name, spec->plan->parameters);
    else
        return;
    log_once(false, note);
}

static bool allocate_values(struct server *hub, struct error *error) {
    const struct server_spec *spec = hub->spec;
    if (!hub->leads) {
        hub->values.weights = floats_allocate(&hub->arena, hub->part.count, error);
        if (hub->values.weights)
            memcpy(hub->values.weights, spec->first.weights + hub->part.first,
                   hub->part.count * sizeof(float));
        return hub->values.weights != NULL;
    }
    if (!parameters_allocate(&hub->values, &hub->arena, spec->plan, error) ||
        !parameters_allocate(&hub->spare, &hub->arena, spec->plan, error) ||
        !parameters_allocate(&hub->kept, &hub->arena, spec->plan, error))
        return false;
    parameters_copy(&hub->values, &spec->first, spec->plan);
    hub->sound = spec->first;
    return true;
}

static void set_out_seats(struct server *hub) {
    const struct job *work = hub->spec->work;
    hub->seats = arena_alloc(&hub->arena, hub->spec->pushers + 1, sizeof *hub->seats);
    for (const struct role_spec *role = work->roles; role < work->roles + work->role_count; role++) {
        const uint32_t first = role->first_seat[hub->spec->index];
        for (uint32_t i = 0; first != NONE && i < role->count; i++)
            hub->seats[first + i] = (struct seat){.peer.left = 1, .worker = role->first + i};
    }
}

bool server_create(struct server *made, const struct server_spec *spec, uint32_t rank, struct roll *due,
                   struct error *error) {
    made->spec = spec;
    made->due = due;
    made->part = rank_slice(rank, spec);
    made->leads = rank_leads(rank);
    made->own_rate = -1;
    made->rate = schedule_rate(&spec->rates, 0);
    made->buffer_sums = arena_alloc(&made->arena, made->part.buffers, sizeof *made->buffer_sums);
    set_out_seats(made);
    if (!allocate_values(made, error))
        return false;
    made->face = (sspfw_server){
        .count = made->part.count, .weights = made->values.weights, .workers = spec->pushers, .bound = -1};
    services_attach(made);
    if (spec->pushers == 0) /* nothing will ever come to a policy */
        return true;
    if (!start_policy(made, error))
        return false;
    note_sparse_costs(made);
    return true;
}

void seat_add(struct seat *total, const struct seat *other) {
    total->steps += other->steps;
    total->invalid_steps += other->invalid_steps;
    total->rejected_steps += other->rejected_steps;
    total->bytes_pushed += other->bytes_pushed;
    total->bytes_pulled += other->bytes_pulled;
    for (size_t kind = 0; kind < VERDICT_KINDS; kind++)
        total->pushes[kind] += other->pushes[kind];
    histogram_merge(&total->staleness, &other->staleness);
}

void server_inspect(struct server *hub) {
    const struct layout *plan = hub->spec->plan;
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

static void commit(struct server *hub) {
    if (!hub->changed)
        return;
    hub->changed = false;
    hub->face.version++;
    hub->rate = schedule_rate(&hub->spec->rates, hub->steps);
    if (hub->buffer_pushes > 0) {
        for (uint64_t i = 0; i < hub->part.buffers; i++) {
            hub->values.buffers[i] = (float)(hub->buffer_sums[i] / hub->buffer_pushes);
            hub->buffer_sums[i] = 0;
        }
        hub->buffer_pushes = 0;
    }
    if (hub->unchecked >= INSPECTION_PERIOD * hub->spec->plan->weights)
        hub->inspection_due = true;
}

static bool judge(struct server *hub, struct seat *from, enum verdict *judged, struct error *error) {
    const struct request *asked = from->asked;
    from->push = (sspfw_push){.worker = (uint32_t)(from - hub->seats),
                              .steps = asked->head.steps,
                              .base_version = asked->head.base_version,
                              .staleness = hub->face.version - asked->head.base_version,
                              .loss = asked->head.loss / asked->head.finite_steps,
                              .vector = &asked->vector};
    *judged = VERDICT_INVALID;
    if (!asked->head.valid)
        return true;
    const int32_t result = hub->spec->policy->as.policy.push(hub->policy.self, &hub->face, &from->push);
    *judged = result == SSPFW_ACCEPTED ? VERDICT_ACCEPTED : VERDICT_REJECTED;
    if (*judged == VERDICT_ACCEPTED) {
        from->peer.push = from->peer.waiting ? &from->push : NULL;
        hub->unchecked += hub->spec->sparse ? asked->head.values : hub->spec->plan->weights;
        for (uint64_t i = 0; i < hub->part.buffers; i++)
            hub->buffer_sums[i] += (double)asked->buffers[i];
        hub->buffer_pushes += hub->part.buffers > 0;
    }
    return policy_sound(hub, result, error);
}

static bool take_push(struct server *hub, struct seat *from, enum verdict *judged, struct error *error) {
    const struct request_header *head = &from->asked->head;
    from->peer.clock++;
    from->steps += head->steps;
    hub->steps += head->steps;
    hub->samples += head->samples;
    if (!judge(hub, from, judged, error))
        return false;
    from->accepted = *judged == VERDICT_ACCEPTED;
    from->pushes[*judged]++;
    from->bytes_pushed += head->bytes;
    from->invalid_steps += head->steps - head->finite_steps;
    from->rejected_steps += *judged == VERDICT_REJECTED ? head->steps : 0;
    histogram_add(&from->staleness, from->push.staleness, 1);
    return true;
}

static void take_arrival(struct server *hub, uint32_t place) {
    hub->seats[place].peer.left = 0;
    hub->face.remaining++;
    if (hub->spec->policy->as.policy.join)
        hub->spec->policy->as.policy.join(hub->policy.self, &hub->face, place);
}

bool server_admit(struct server *hub, uint32_t place, struct error *error) {
    take_arrival(hub, place);
    commit(hub);
    return policy_sound(hub, SSPFW_OK, error);
}

static void take_pull(struct server *hub, uint32_t place, const struct request *asked, struct answer *reply) {
    const sspfw_policy *calls = &hub->spec->policy->as.policy;
    reply->head.kept = asked->head.base_version == hub->face.version;
    hub->pulls++;
    hub->renewals += !reply->head.kept;
    if (!reply->head.kept && place != NONE && calls->pull)
        calls->pull(hub->policy.self, &hub->face, place);
    roll_add(hub->due, asked->head.worker);
}

static bool take_turn(struct server *hub, uint32_t place, enum verdict *judged, struct error *error) {
    const sspfw_policy *calls = &hub->spec->policy->as.policy;
    struct seat *from = &hub->seats[place];
    const enum request_kind kind = (enum request_kind)from->asked->head.kind;
    if (kind == REQUEST_JOIN)
        take_arrival(hub, place);
    if (kind == REQUEST_LEAVE) {
        from->peer.left = 1;
        hub->face.remaining--;
    } else {
        from->peer.waiting = 1;
        hub->face.waiting++;
    }
    if (kind == REQUEST_PUSH && !take_push(hub, from, judged, error))
        return false;
    if (calls->turn && kind != REQUEST_JOIN)
        calls->turn(hub->policy.self, &hub->face, place);
    else if (from->peer.waiting)
        hub->face.answer(&hub->face, place, NULL);
    return true;
}

bool server_handle(struct server *hub, uint32_t place, const struct request *asked, struct answer *reply,
                   enum verdict *judged, struct error *error) {
    const struct request_header *head = &asked->head;
    if (head->kind == REQUEST_PULL) {
        take_pull(hub, place, asked, reply);
    } else {
        hub->seats[place].asked = asked;
        hub->seats[place].reply = reply;
        if (!take_turn(hub, place, judged, error))
            return false;
    }
    commit(hub);
    if (head->finite_steps < head->steps)
        hub->inspection_due = true;
    if (head->invalid_streak >= MAX_INVALID_STREAK && !hub->diverged)
        hub->diverged = DIVERGED_STREAK;
    return policy_sound(hub, SSPFW_OK, error);
}

void server_answer(struct server *hub, uint32_t place, const struct request *asked, struct answer *reply) {
    struct seat *to = asked->head.kind == REQUEST_PULL ? NULL : &hub->seats[place];
    const bool settled = to ? to->reply_has_weights : reply->head.kept;
    const bool borrows = reply->may_borrow && !settled && !asked->wanted;
    reply->weights = borrows ? hub->values.weights : reply->values.weights;
    if (!settled && !borrows)
        send_weights(asked, reply, hub->values.weights, hub->face.count);
    if (hub->part.buffers > 0)
        memcpy(reply->values.buffers, hub->values.buffers, hub->part.buffers * sizeof(float));
    reply->head.version = hub->face.version;
    reply->head.rate = hub->rate;
    reply->head.outcome = to && to->accepted;
    *(to ? &to->bytes_pulled : &hub->bytes_pulled) += answer_bytes(reply, asked, hub->spec->work);
}

void server_keep(struct server *hub, const struct parameters *values, uint64_t version) {
    hub->has_kept = true;
    hub->kept_version = version;
    parameters_copy(&hub->kept, values, hub->spec->plan);
}

bool server_finish(struct server *hub, struct error *error) {
    if (hub->policy.self && hub->spec->policy->as.policy.finish)
        hub->spec->policy->as.policy.finish(hub->policy.self, &hub->face);
    commit(hub);
    uint64_t invalid_steps = 0;
    for (uint32_t worker = 0; worker <= hub->face.workers; worker++)
        invalid_steps += hub->seats[worker].invalid_steps;
    if (invalid_steps > hub->steps / 2 && !hub->diverged)
        hub->diverged = DIVERGED_MOSTLY;
    return policy_sound(hub, SSPFW_OK, error);
}

void server_destroy(struct server *hub) {
    for (uint32_t worker = 0; hub->seats && worker <= hub->spec->pushers; worker++)
        histogram_free(&hub->seats[worker].staleness);
    optimizer_destroy(&hub->rule);
    instance_stop(&hub->policy);
    arena_free(&hub->arena);
}
