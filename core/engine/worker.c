/* What all workers have in common: budgets, one open request, and leaving. */
#include "core/engine/worker.h"

#include "core/engine/wire.h"

#include <sspfw/random.h>

bool worker_create(struct worker *made, const struct job *work, uint32_t index, struct error *error) {
    const struct role_spec *role = job_role(work, index);
    made->work = work;
    made->index = index;
    made->overlap = role->overlap;
    made->budget = job_budget(work, index);
    made->key = sspfw_random_key(sspfw_random_key(work->set.seed, FOR_STEPS), index);
    if (role->source) {
        made->custom = arena_alloc(&made->built_in.link.arena, 1, sizeof *made->custom);
        return agent_create(made->custom, work, role, index - role->first, error);
    }
    made->joining = true;
    made->reply = &made->built_in.link.reply;
    return trainer_create(&made->built_in, work, index - role->first, error);
}

enum action worker_next(const struct worker *self, bool stopping) {
    if (self->unsent)
        return self->left ? ACTION_LEAVE : ACTION_ASK;
    if (self->waiting && !self->overlap)
        return ACTION_WAIT;
    const bool may_step =
        !stopping && !self->converged && self->steps < self->budget && self->steps < self->allowance;
    if (self->custom)
        return agent_has_errand(self->custom, !may_step) ? ACTION_ASK : may_step ? ACTION_STEP : ACTION_LEAVE;
    const struct client *link = &self->built_in.link;
    if (may_step && client_has_room(link, self->waiting))
        return ACTION_STEP;
    return self->waiting ? ACTION_WAIT : link->gathered.steps > 0 ? ACTION_ASK : ACTION_LEAVE;
}

bool worker_step(struct worker *self, struct lane *on, struct error *error) {
    const uint64_t step = self->steps++;
    if (self->custom)
        return agent_step(self->custom, on, self->key, step, &self->converged, error);
    double loss = 0;
    if (!trainer_step(&self->built_in, on, self->key, step, &loss, error))
        return false;
    self->converged |= self->built_in.link.last_finite && loss < self->work->set.tolerance;
    return true;
}

static void sign(struct worker *self) {
    struct request_header *head = &self->asked.head;
    head->worker = self->index;
    head->converged = self->converged;
    head->steps_left =
        self->budget > self->steps && !(self->custom && self->converged) ? self->budget - self->steps : 0;
    head->bytes = request_bytes(&self->asked, self->work);
    self->requests++;
    self->left = head->kind == REQUEST_LEAVE;
    self->waiting = !self->left;
}

bool worker_join(struct worker *self, struct lane *on, struct error *error) {
    self->joining = self->gone = false;
    self->allowance = 0;
    if (!trainer_ask(&self->built_in, &self->asked, REQUEST_JOIN, on, self->key, self->steps, error))
        return false;
    sign(self);
    return true;
}

bool worker_ask(struct worker *self, enum action next, struct lane *on, struct error *error) {
    if (next == ACTION_LEAVE)
        self->asked = (struct request){.head.kind = REQUEST_LEAVE};
    else if (self->custom ? !agent_ask(self->custom, &self->asked, error)
                          : !trainer_ask(&self->built_in, &self->asked, REQUEST_PUSH, on, self->key,
                                         self->steps, error))
        return false;
    if (self->custom)
        self->reply = agent_reply(self->custom, &self->asked.head);
    sign(self);
    return true;
}

void worker_receive(struct worker *self) {
    self->waiting = false;
    self->allowance = self->reply->head.allowance;
    if (self->custom)
        agent_receive(self->custom, &self->asked.head);
}

void worker_destroy(struct worker *self) {
    if (self->custom)
        agent_destroy(self->custom);
    client_destroy(&self->built_in.link);
}
