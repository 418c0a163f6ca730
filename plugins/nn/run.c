/* Runs the steps of a network, forward and backward. */
#include "plugins/nn/step.h"

static const float *output_of(const struct step *step, const sspfw_pass *pass) {
    return step->output ? step->output->data : pass->batch->x;
}

static struct step_args forward_args(const struct network *net, const struct step *step,
                                     const sspfw_pass *pass) {
    return (struct step_args){.pass = pass,
                              .kernels = &net->kernels,
                              .ops = net->kernels.ops,
                              .rows = (int64_t)pass->batch->rows,
                              .input = output_of(step->source, pass),
                              .addend = step->addend ? output_of(step->addend, pass) : NULL,
                              .output = step->output ? step->output->data : pass->output,
                              .scratch = net->scratch};
}

int32_t network_forward(void *self, const sspfw_pass *pass) {
    const struct network *net = self;
    for (const struct step *step = net->first->next; step; step = step->next) {
        const struct step_args args = forward_args(net, step, pass);
        step->kind->forward(step, &args);
    }
    return SSPFW_OK;
}

int32_t network_backward(void *self, const sspfw_pass *pass) {
    const struct network *net = self;
    for (const struct step *step = net->last; step->needs_gradient; step = step->previous) {
        struct step_args args = forward_args(net, step, pass);
        args.output_gradient = step->gradient ? step->gradient->data : pass->output_gradient;
        args.input_gradient = step->input_gradient ? step->input_gradient->data : NULL;
        args.gradient_addend = step->gradient_addend ? step->gradient_addend->data : NULL;
        args.relu_output = step->source->relu ? args.input : NULL;
        step->kind->backward(step, &args);
        if (args.relu_output && !step->kind->fuses_relu_backward)
            args.ops->activate_backward(RELU, args.input_gradient, args.input_gradient, NULL,
                                        args.relu_output, args.rows * shape_floats(step->in));
    }
    return SSPFW_OK;
}
