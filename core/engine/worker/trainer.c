/* The built-in training loop: batches of the dataset, their gradients, and pushes to the main server. */
#include "core/data/class_weights.h"
#include "core/engine/worker/worker.h"

/* `share` is the worker's number among the built-in ones. */
static void take_rows(struct worker *worker, uint32_t share) {
    arena_free(&worker->sampler_arena);
    sampler_start(&worker->sampler, &worker->sampler_arena, &worker->job->settings, &worker->job->partition,
                  share);
    worker->client.abi.rows = worker->sampler.rows.count;
    worker->client.abi.batches = worker->sampler.batches;
}

bool trainer_create(struct worker *worker, struct error *error) {
    const struct job *job = worker->job;
    const struct role_spec *role = job->built_in_role;
    if (!client_create(&worker->client, job->main_server, error))
        return false;
    take_rows(worker, worker->index - role->first);
    return client_start_policy(&worker->client,
                               role_pusher_number(role, job->main_server->index, worker->index), error);
}

void trainer_assign(struct worker *worker, struct assignment assignment) {
    if (assignment.participant != worker->participant)
        take_rows(worker, assignment.participant);
    worker->client.abi.worker = worker->participant = assignment.participant;
    worker->client.abi.steps_per_push = assignment.steps;
    worker->key = job_step_key(worker->job, assignment.participant);
    worker->steps = assignment.first_step;
}

static bool read_batch(struct worker *worker, struct model *model, uint64_t step, struct error *error) {
    model->batch.rows = sampler_rows(&worker->sampler, step, model->indices);
    model->batch.random = sspfw_random_key(worker->key, step);
    return dataset_read(&worker->job->dataset, SSPFW_TRAIN, model->indices, &model->batch, error);
}

/* Finds the weights touched by the push that starts with step `first`. It reads past the budget, since a
 * resumed run may have a larger one. */
static bool find_working_set(struct worker *worker, struct thread_context *context,
                             struct working_set *working_set, uint64_t first, struct error *error) {
    working_set_begin(&context->collector, working_set, &worker->client.arena);
    for (uint64_t step = first; step - first < worker->client.abi.steps_per_push; step++)
        if (!read_batch(worker, &context->model, step, error) ||
            !working_set_add_batch(&context->collector, error))
            return false;
    working_set_end(&context->collector);
    return true;
}

/* Reads the step's batch and, with sparse pushes, numbers its columns as the working set does. */
static bool prepare_batch(struct worker *worker, struct thread_context *context, uint64_t step,
                          struct error *error) {
    struct client *client = &worker->client;
    const bool renumbered = client->spec->sparse && model_is_renumbered(&context->model);
    const bool just_resumed = renumbered && client->working_set.steps == 0;
    if (just_resumed &&
        !find_working_set(worker, context, &client->working_set, step - client->push_header.steps, error))
        return false;
    if (just_resumed && client->working_set.count != client->abi.count)
        return fail(error, "the saved state of worker %u does not match its next rows", worker->index);
    if (!read_batch(worker, &context->model, step, error))
        return false;
    if (client->spec->model_spec.class_weights)
        class_weights_apply(client->spec->model_spec.class_weights, context->model.setup.data,
                            &context->model.batch);
    if (renumbered)
        working_set_renumber(&client->working_set, client->push_header.steps, &context->model.batch);
    return true;
}

/* Reads the batch of step number `step`, computes its gradient, and hands that to the client. */
bool trainer_step(struct worker *worker, struct thread_context *context, uint64_t step, struct error *error) {
    struct client *client = &worker->client;
    const sspfw_batch *batch = &context->model.batch;
    if (!client->begun)
        client_begin(client);
    double loss = 0;
    bool finite = false;
    if (!prepare_batch(worker, context, step, error) ||
        !thread_context_gradient(context, &client->values, client->spec->sparse ? &client->working_set : NULL,
                                 sspfw_random_key(batch->random, STREAM_MODEL), client->gradient, &loss,
                                 &finite, error))
        return false;
    worker->converged |= finite && loss < worker->job->settings.tolerance;
    return client_step(client, finite, loss, batch->rows, error);
}

/* Finds the weights that the next push will touch, so that the answer can bring just those. */
static bool ask_for_next_working_set(struct worker *worker, struct thread_context *context,
                                     struct error *error) {
    struct working_set *next = &worker->client.next_working_set;
    struct request *request = &worker->request;
    if (!find_working_set(worker, context, next, worker->steps, error))
        return false;
    request->wanted_indices = next->indices;
    request->wanted_count = next->count;
    request->vector.values = client_reserve(&worker->client, next->count, request->vector.values);
    return true;
}

bool trainer_make_request(struct worker *worker, enum request_kind kind, struct thread_context *context,
                          struct error *error) {
    struct client *client = &worker->client;
    struct request *request = &worker->request;
    const struct server_spec *spec = client->spec;
    if (kind == REQUEST_PUSH)
        client_push(client, request, false);
    else
        *request = (struct request){.header.kind = REQUEST_JOIN};
    if (spec->sparse && !ask_for_next_working_set(worker, context, error))
        return false;
    request->header.target = spec->index;
    request->header.worker_steps = request->header.steps;
    request->header.steps_per_push = client->abi.steps_per_push;
    request->header.wanted_count = spec->sparse ? request->wanted_count : spec->layout->weights;
    if (spec->overlap && kind == REQUEST_PUSH)
        client_begin(client); /* reads the last answer now, before the next can overwrite it */
    return client_ok(client, error);
}
