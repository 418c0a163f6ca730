/* What built-in and plugin workers have in common: the budget, the one open request, and leaving. */
#include "core/engine/worker/worker.h"

#include "core/engine/job/budget.h"
#include "core/engine/job/wire.h"

bool worker_create(struct worker *worker, const struct job *job, uint32_t index, struct error *error) {
    const struct role_spec *role = job_role(job, index);
    worker->job = job;
    worker->participant = worker->index = index;
    worker->is_slot = job->main_server->chooses;
    worker->overlap = role->overlap;
    worker->budget = job_budget(job, index);
    worker->key = job_step_key(job, index);
    if (role->plugin) {
        worker->plugin_worker = arena_alloc(&worker->client.arena, 1, sizeof *worker->plugin_worker);
        return plugin_worker_create(worker->plugin_worker, job, role, index - role->first, error);
    }
    worker->joining = true;
    worker->answer = &worker->client.answer;
    return trainer_create(worker, error);
}

bool worker_restart(struct worker *worker, const struct job *job, uint32_t index, uint64_t steps,
                    uint64_t requests, const struct request *open, struct error *error) {
    struct arena arena = {0};
    struct received_request copy = {0};
    const bool copied = !open || request_round_trip(&copy, &arena, open, job, SINGLE_PROCESS);
    worker_destroy(worker);
    *worker = (struct worker){.waiting = open != NULL,
                              .steps = steps,
                              .requests = requests,
                              .request = copy.request,
                              .loaded_request = arena};
    if (!copied)
        return fail(error, "worker %u made a request that does not decode", index);
    if (!worker_create(worker, job, index, error))
        return false;
    worker->joining = false;
    worker->restarting = open || !worker->plugin_worker;
    if (open)
        worker_prepare_answer(worker);
    return true;
}

void worker_prepare_answer(struct worker *worker) {
    const struct request_header *header = &worker->request.header;
    if (worker->plugin_worker)
        worker->answer = plugin_worker_answer_for(worker->plugin_worker, header);
    else if (worker->client.spec->sparse)
        client_reserve(&worker->client, worker->request.wanted_count, NULL);
}

enum action worker_next(const struct worker *worker, bool stopping) {
    if (worker->unsent)
        return worker->left ? ACTION_LEAVE : ACTION_REQUEST;
    if (worker->waiting && (!worker->overlap || worker->restarting))
        return ACTION_WAIT;
    if (worker->restarting || worker_is_abandoned(worker))
        return ACTION_REQUEST;
    if (worker->is_slot)
        return client_wants_step(&worker->client, false) ? ACTION_STEP : ACTION_REQUEST;
    const bool may_step = !stopping && !worker->converged && worker->steps < worker->budget &&
                          worker->steps < worker->allowance;
    if (worker->plugin_worker && plugin_worker_has_request(worker->plugin_worker, !may_step))
        return ACTION_REQUEST;
    if (worker->plugin_worker)
        return may_step ? ACTION_STEP : ACTION_LEAVE;
    const struct client *client = &worker->client;
    if (may_step && client_wants_step(client, worker->waiting))
        return ACTION_STEP;
    return worker->waiting ? ACTION_WAIT : client->push_header.steps > 0 ? ACTION_REQUEST : ACTION_LEAVE;
}

bool worker_step(struct worker *worker, struct thread_context *context, struct error *error) {
    const uint64_t step = worker->steps++;
    if (worker->plugin_worker)
        return plugin_worker_step(worker->plugin_worker, context, worker->key, step, &worker->converged,
                                  error);
    return trainer_step(worker, context, step, error);
}

static void complete_header(struct worker *worker) {
    struct request_header *header = &worker->request.header;
    header->worker = worker->index;
    header->converged = worker->converged;
    const bool quits = worker->plugin_worker && worker->converged;
    header->steps_left = worker->budget > worker->steps && !quits ? worker->budget - worker->steps : 0;
    header->bytes = request_bytes(&worker->request, worker->job);
    worker->requests++;
    worker->left = header->kind == REQUEST_LEAVE;
    worker->waiting = !worker->left;
}

bool worker_join(struct worker *worker, struct thread_context *context, struct error *error) {
    worker->joining = worker->restarting = worker->leave_handled = false;
    worker->allowance = 0;
    client_discard_push(&worker->client);
    if (!trainer_make_request(worker, REQUEST_JOIN, context, error))
        return false;
    complete_header(worker);
    return true;
}

bool worker_make_request(struct worker *worker, enum action next, struct thread_context *context,
                         struct error *error) {
    if (worker->restarting)
        return worker_join(worker, context, error);
    if (worker_is_abandoned(worker))
        client_discard_push(&worker->client);
    if (next == ACTION_LEAVE)
        worker->request = (struct request){.header.kind = REQUEST_LEAVE};
    else if (worker->plugin_worker
                 ? !plugin_worker_make_request(worker->plugin_worker, &worker->request, error)
                 : !trainer_make_request(worker, REQUEST_PUSH, context, error))
        return false;
    if (worker->plugin_worker)
        worker->answer = plugin_worker_answer_for(worker->plugin_worker, &worker->request.header);
    complete_header(worker);
    return true;
}

/* A built-in worker takes up the answer's weights in client_begin, at its next step. */
void worker_receive(struct worker *worker) {
    worker->waiting = false;
    worker->allowance = worker->restarting ? 0 : worker->answer->header.allowance;
    if (worker->restarting)
        worker->restarting = !worker->plugin_worker;
    else if (worker->plugin_worker)
        plugin_worker_receive(worker->plugin_worker, &worker->request.header);
    else if (worker->is_slot)
        trainer_assign(worker, worker->answer->assignment);
    if (worker->loaded_request.blocks)
        arena_free(&worker->loaded_request);
}

void worker_destroy(struct worker *worker) {
    arena_free(&worker->loaded_request);
    arena_free(&worker->sampler_arena);
    if (worker->plugin_worker)
        plugin_worker_destroy(worker->plugin_worker);
    client_destroy(&worker->client);
    *worker = (struct worker){0};
}
