/* The calls of sspfw_replica. An invalid call does nothing, and fails the worker plugin with a message. */
#include <inttypes.h>
#include <string.h>

#include "core/base/minmax.h"
#include "core/engine/worker/plugin_worker.h"
#include "core/model/vector.h"

static bool require(struct replica *replica, bool condition, const char *call, const char *fault) {
    return REQUIRE(replica->worker, condition, "it calls `%s` on server `%s`%s", call,
                   replica->client.spec->name, fault);
}

/* Copies the rows into the batch of this thread's model, and returns that. NULL if it cannot take them. */
static struct model *load_rows(struct replica *replica, const char *call, const float *x, uint64_t rows) {
    struct model *model = &replica->worker->context->plugin_models[replica->client.spec->index];
    if (!require(replica, !model->setup.data->sparse, call, ", whose model takes sparse rows") ||
        !require(replica, !model->setup.data->vocabulary, call,
                 ", whose model takes tokens, which only the built-in worker can give it"))
        return NULL;
    model->batch.rows = rows;
    memcpy(model->batch.x, x, rows * replica->abi.inputs * sizeof(float));
    return model;
}

static void infer(sspfw_replica *abi, const float *weights, const float *x, uint64_t rows, float *output) {
    struct replica *replica = (struct replica *)abi;
    struct plugin_worker *worker = replica->worker;
    if (!plugin_worker_may_call(worker, "infer"))
        return;
    replica->forwarded = false;
    struct parameters values = replica->client.values;
    if (weights)
        values.weights = thread_context_align(worker->context, weights, abi->count);
    const uint64_t max_rows = worker->context->plugin_models[replica->client.spec->index].setup.max_rows;
    for (uint64_t done = 0; done < rows; done += max_rows) {
        struct model *model =
            load_rows(replica, "infer", x + done * abi->inputs, min_u64(rows - done, max_rows));
        if (!model)
            return;
        model->batch.training = 0;
        if (!model_infer(model, &values, NULL, worker->error))
            return;
        memcpy(output + done * abi->outputs, model->output, model->batch.rows * abi->outputs * sizeof(float));
    }
}

static void forward(sspfw_replica *abi, const float *x, uint64_t rows, float *output) {
    struct replica *replica = (struct replica *)abi;
    struct plugin_worker *worker = replica->worker;
    if (!plugin_worker_may_call(worker, "forward") ||
        !require(replica, !replica->pushed, "forward", " after a push in that step") ||
        !REQUIRE(worker, rows > 0 && rows <= replica->max_rows,
                 "it calls `forward` on server `%s` with %" PRIu64 " rows, and opened it for 1 to %" PRIu64,
                 replica->client.spec->name, rows, replica->max_rows))
        return;
    struct model *model = load_rows(replica, "forward", x, rows);
    if (!model)
        return;
    model->batch.training = 1;
    model->batch.random = sspfw_random_bits(&worker->random);
    replica->pass = model_training_pass(model, &replica->client.values, sspfw_random_bits(&worker->random),
                                        replica->client.gradient);
    replica->forwarded = model_forward(model, &replica->pass, worker->error);
    memcpy(output, model->output, rows * abi->outputs * sizeof(float));
}

static void clear_frozen_gradient(const struct client *client) {
    const struct server_spec *spec = client->spec;
    copy_frozen((struct group_span){&spec->groups.frozen_weights, .count = spec->layout->weights},
                client->gradient, NULL);
}

static void backward(sspfw_replica *abi, const float *output_gradient) {
    struct replica *replica = (struct replica *)abi;
    struct plugin_worker *worker = replica->worker;
    if (!plugin_worker_may_call(worker, "backward") ||
        !require(replica, replica->forwarded, "backward",
                 ", and the call before it in that step was no `forward`"))
        return;
    struct model *model = &worker->context->plugin_models[replica->client.spec->index];
    replica->forwarded = false;
    replica->rows += model->batch.rows;
    memcpy(model->output_gradient, output_gradient, model->batch.rows * abi->outputs * sizeof(float));
    layout_clear_sparse(&model->layout, replica->client.gradient);
    model_backward(model, &replica->pass, worker->error);
    clear_frozen_gradient(&replica->client);
}

static void pull(sspfw_replica *abi) {
    struct replica *replica = (struct replica *)abi;
    if (plugin_worker_may_call(replica->worker, "pull"))
        ENQUEUE(replica->worker, 0, .kind = REQUEST_PULL, .target = replica->client.spec->index);
}

static void push(struct replica *replica, bool of_weights, double loss) {
    const char *call = of_weights ? "push_weights" : "push_gradient";
    struct client *client = &replica->client;
    if (!plugin_worker_may_call(replica->worker, call) ||
        !require(replica, replica->uses & (of_weights ? SSPFW_WILL_PUSH_WEIGHTS : SSPFW_WILL_PUSH_GRADIENTS),
                 call,
                 of_weights ? ", which it did not open with SSPFW_WILL_PUSH_WEIGHTS"
                            : ", which it did not open with SSPFW_WILL_PUSH_GRADIENTS") ||
        !require(replica, !replica->pushed, call, " after a push in that step"))
        return;
    const struct layout *layout = client->spec->layout;
    clear_frozen_gradient(client);
    const bool finite =
        floats_finite(of_weights ? client->values.weights : client->gradient, layout->weights) &&
        floats_finite(client->values.buffers, layout->buffers);
    replica->pushed = true;
    replica->forwarded = false;
    if (of_weights)
        client_count(client, finite, loss, replica->rows);
    else
        client_step(client, finite, loss, replica->rows, replica->worker->error);
    replica->rows = 0;
    if (of_weights || !client_wants_step(client, false))
        ENQUEUE(replica->worker, 0, .kind = REQUEST_PUSH, .target = client->spec->index,
                .of_weights = of_weights);
}

static void push_gradient(sspfw_replica *abi, double loss) {
    push((struct replica *)abi, false, loss);
}

static void push_weights(sspfw_replica *abi, double loss) {
    push((struct replica *)abi, true, loss);
}

static void save(sspfw_replica *abi) {
    struct replica *replica = (struct replica *)abi;
    const struct client *client = &replica->client;
    const struct job *job = replica->worker->job;
    const bool monitored =
        setting(&job->settings, "train.early_stopping") || setting(&job->settings, "eval.target");
    if (!plugin_worker_may_call(replica->worker, "save") ||
        !require(replica, !monitored || client->spec != job->main_server, "save",
                 ", whose weights `train.early_stopping` or `eval.target` chooses") ||
        !require(replica, parameters_finite(&client->values, client->spec->layout), "save",
                 " with weights that are not finite"))
        return;
    const struct layout *layout = client->spec->layout;
    const uint64_t floats = layout->weights + layout->buffers;
    float *payload =
        ENQUEUE(replica->worker, floats * sizeof(float), .kind = REQUEST_SAVE, .target = client->spec->index,
                .value_count = floats, .version = client->answer.header.version);
    if (payload)
        parameters_copy(&(struct parameters){payload, payload + layout->weights}, &client->values, layout);
}

void replica_attach(struct replica *replica) {
    sspfw_replica *abi = &replica->abi;
    abi->infer = infer;
    abi->forward = forward;
    abi->backward = backward;
    abi->pull = pull;
    abi->push_gradient = push_gradient;
    abi->push_weights = push_weights;
    abi->save = save;
}
