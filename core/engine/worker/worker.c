/* What built-in and plugin workers have in common: the budget, the one open request, and leaving. */
#include "core/engine/worker/worker.h"

#include "core/engine/job/budget.h"
#include "core/engine/job/wire.h"

bool worker_create(struct worker *worker, const struct job *job, uint32_t index, struct error *error) {
    const struct role_spec *role = job_role(job, index);
    worker->job = job;
    worker->index = index;
    worker->overlap = role->overlap;
    worker->budget = job_budget(job, index);
    worker->key = sspfw_random_key(sspfw_random_key(job->settings.seed, STREAM_STEPS), index);
    if (role->plugin) {
        worker->plugin_worker = arena_alloc(&worker->client.arena, 1, sizeof *worker->plugin_worker);
        return plugin_worker_create(worker->plugin_worker, job, role, index - role->first, error);
    }
    worker->joining = true;
    worker->answer = &worker->client.answer;
    return trainer_create(worker, error);
}

enum action worker_next(const struct worker *worker, bool stopping) {
    if (worker->unsent)
        return worker->left ? ACTION_LEAVE : ACTION_REQUEST;
    if (worker->waiting && !worker->overlap)
        return ACTION_WAIT;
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
    worker->joining = worker->leave_handled = false;
    worker->allowance = 0;
    if (!trainer_make_request(worker, REQUEST_JOIN, context, error))
        return false;
    complete_header(worker);
    return true;
}

bool worker_make_request(struct worker *worker, enum action next, struct thread_context *context,
                         struct error *error) {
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
    worker->allowance = worker->answer->header.allowance;
    if (worker->plugin_worker)
        plugin_worker_receive(worker->plugin_worker, &worker->request.header);
    if (worker->loaded_request.blocks)
        arena_free(&worker->loaded_request);
}

void worker_destroy(struct worker *worker) {
    arena_free(&worker->loaded_request);
    if (worker->plugin_worker)
        plugin_worker_destroy(worker->plugin_worker);
    client_destroy(&worker->client);
}
