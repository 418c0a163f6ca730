/* The calls of sspfw_replica. One that makes no sense fails the worker plugin, by name, and does nothing. */
#include "core/engine/agent.h"

#include "core/engine/vector.h"

#include <inttypes.h>
#include <sspfw/random.h>
#include <string.h>

static bool insist(struct replica *copy, bool condition, const char *call, const char *fault) {
    if (!condition)
        instance_fail(&copy->owner->plugin, "it calls `%s` on server `%s`%s", call, copy->link.spec->name,
                      fault);
    return condition;
}

/* The model of the present step's lane, with those rows in its batch. NULL if it cannot take them. */
static struct model *load_rows(struct replica *copy, const char *call, const float *x, uint64_t rows) {
    struct model *net = &copy->owner->on->opened[copy->link.spec->index];
    if (!insist(copy, !net->setup.data->sparse, call, ", whose model takes sparse rows"))
        return NULL;
    net->batch.rows = rows;
    memcpy(net->batch.x, x, rows * copy->face.inputs * sizeof(float));
    return net;
}

static void infer(sspfw_replica *face, const float *weights, const float *x, uint64_t rows, float *output) {
    struct replica *copy = (struct replica *)face;
    struct agent *self = copy->owner;
    if (!agent_allows(self, "infer"))
        return;
    copy->forwarded = false;
    struct parameters values = copy->link.own;
    if (weights)
        values.weights = lane_align(self->on, weights, face->count);
    const uint64_t most = self->on->opened[copy->link.spec->index].setup.max_rows;
    for (uint64_t done = 0; done < rows; done += most) {
        struct model *net =
            load_rows(copy, "infer", x + done * face->inputs, rows - done < most ? rows - done : most);
        if (!net)
            return;
        net->batch.training = 0;
        if (!model_infer(net, &values, NULL, self->error))
            return;
        memcpy(output + done * face->outputs, net->output, net->batch.rows * face->outputs * sizeof(float));
    }
}

static void forward(sspfw_replica *face, const float *x, uint64_t rows, float *output) {
    struct replica *copy = (struct replica *)face;
    struct agent *self = copy->owner;
    if (!agent_allows(self, "forward") ||
        !insist(copy, !copy->pushed, "forward", " after a push in that step"))
        return;
    if (rows == 0 || rows > copy->max_rows) {
        instance_fail(&self->plugin,
                      "it calls `forward` on server `%s` with %" PRIu64
                      " rows, and opened it for 1 to %" PRIu64,
                      copy->link.spec->name, rows, copy->max_rows);
        return;
    }
    struct model *net = load_rows(copy, "forward", x, rows);
    if (!net)
        return;
    net->batch.training = 1;
    net->batch.random = sspfw_random_bits(&self->random);
    copy->pass =
        model_training_pass(net, &copy->link.own, sspfw_random_bits(&self->random), copy->link.gradient);
    copy->forwarded = model_forward(net, &copy->pass, self->error);
    memcpy(output, net->output, rows * face->outputs * sizeof(float));
}

static void backward(sspfw_replica *face, const float *output_gradient) {
    struct replica *copy = (struct replica *)face;
    struct agent *self = copy->owner;
    if (!agent_allows(self, "backward") ||
        !insist(copy, copy->forwarded, "backward", ", and the call before it in that step was no `forward`"))
        return;
    struct model *net = &self->on->opened[copy->link.spec->index];
    copy->forwarded = false;
    copy->rows += net->batch.rows;
    memcpy(net->output_gradient, output_gradient, net->batch.rows * face->outputs * sizeof(float));
    layout_clear_sparse(&net->plan, copy->link.gradient);
    model_backward(net, &copy->pass, self->error);
}

static void pull(sspfw_replica *face) {
    struct replica *copy = (struct replica *)face;
    if (agent_allows(copy->owner, "pull"))
        agent_add_errand(copy->owner, (struct errand){.kind = REQUEST_PULL, .target = copy->link.spec->index},
                         0);
}

static void push(struct replica *copy, bool of_weights, double loss) {
    const char *call = of_weights ? "push_weights" : "push_gradient";
    struct client *link = &copy->link;
    if (!agent_allows(copy->owner, call) ||
        !insist(copy, copy->uses & (of_weights ? SSPFW_WILL_PUSH_WEIGHTS : SSPFW_WILL_PUSH_GRADIENTS), call,
                of_weights ? ", which it did not open with SSPFW_WILL_PUSH_WEIGHTS"
                           : ", which it did not open with SSPFW_WILL_PUSH_GRADIENTS") ||
        !insist(copy, !copy->pushed, call, " after a push in that step"))
        return;
    const struct layout *plan = link->spec->plan;
    const bool finite = floats_finite(of_weights ? link->own.weights : link->gradient, plan->weights) &&
                        floats_finite(link->own.buffers, plan->buffers);
    copy->pushed = true;
    copy->forwarded = false;
    if (of_weights)
        client_count(link, finite, loss, copy->rows);
    else
        client_step(link, finite, loss, copy->rows, copy->owner->error);
    copy->rows = 0;
    if (of_weights || !client_has_room(link, false))
        agent_add_errand(
            copy->owner,
            (struct errand){.kind = REQUEST_PUSH, .target = link->spec->index, .values = of_weights}, 0);
}

static void push_gradient(sspfw_replica *face, double loss) {
    push((struct replica *)face, false, loss);
}

static void push_weights(sspfw_replica *face, double loss) {
    push((struct replica *)face, true, loss);
}

static void save(sspfw_replica *face) {
    struct replica *copy = (struct replica *)face;
    const struct client *link = &copy->link;
    const struct job *work = copy->owner->work;
    const bool judged = link->spec == work->main &&
                        (setting(&work->set, "train.early_stopping") || setting(&work->set, "eval.target"));
    if (!agent_allows(copy->owner, "save") ||
        !insist(copy, !judged, "save", ", whose weights `train.early_stopping` or `eval.target` chooses") ||
        !insist(copy, parameters_finite(&link->own, link->spec->plan), "save",
                " with weights that are not finite"))
        return;
    const struct layout *plan = link->spec->plan;
    const struct errand saving = {.kind = REQUEST_SAVE,
                                  .target = link->spec->index,
                                  .values = plan->weights + plan->buffers,
                                  .wanted = link->reply.head.version};
    float *cargo = agent_add_errand(copy->owner, saving, saving.values * sizeof(float));
    if (cargo)
        parameters_copy(&(struct parameters){cargo, cargo + plan->weights}, &link->own, plan);
}

void replica_attach(struct replica *copy) {
    sspfw_replica *face = &copy->face;
    face->infer = infer;
    face->forward = forward;
    face->backward = backward;
    face->pull = pull;
    face->push_gradient = push_gradient;
    face->push_weights = push_weights;
    face->save = save;
}
