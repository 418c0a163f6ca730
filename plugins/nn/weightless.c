/* The steps that have no weights: activations, pooling, dropout and changes of layout. */
#include "plugins/nn/step.h"

#include <inttypes.h>
#include <sspfw/random.h>
#include <string.h>

static void copy_rows(float *to, const float *from, int64_t rows, struct shape shape) {
    memcpy(to, from, (size_t)(rows * shape_floats(shape)) * sizeof(float));
}

/* ---- Activations ---- */

static void activate(const struct step *step, const struct step_args *args) {
    const enum activation *function = step->state;
    args->ops->activate(*function, args->output, args->input, args->rows * shape_floats(step->in));
}

static void activate_backward(const struct step *step, const struct step_args *args) {
    const enum activation *function = step->state;
    args->ops->activate_backward(*function, args->input_gradient, args->output_gradient, NULL, args->output,
                                 args->rows * shape_floats(step->in));
}

bool network_activation(struct network *net, enum activation function) {
    static const struct step_kind kind = {
        .forward = activate, .backward = activate_backward, .size = sizeof function};
    struct step *source = net->current.step;
    if (function == RELU && source->kind && source->kind->fuses_relu) {
        source->relu = true;
        return true;
    }
    const struct step *step = network_add(net, &kind, net->current.shape);
    if (step)
        *(enum activation *)step->state = function;
    return step != NULL;
}

/* ---- Pooling ---- */

static struct pooling pooling_args(const struct step *step, const struct step_args *args) {
    struct pooling pooling = *(const struct pooling *)step->state;
    pooling.rows = args->rows;
    pooling.after_relu = step->source->relu;
    return pooling;
}

static void pool(const struct step *step, const struct step_args *args) {
    const struct pooling pooling = pooling_args(step, args);
    args->ops->pool(&pooling, args->output, args->input);
}

static void pool_backward(const struct step *step, const struct step_args *args) {
    const struct pooling pooling = pooling_args(step, args);
    args->ops->pool_backward(&pooling, args->input_gradient, args->output_gradient);
}

bool network_pool(struct network *net, bool is_max, int64_t height, int64_t width, int64_t stride) {
    static const struct step_kind kinds[] = {
        {.forward = pool, .backward = pool_backward, .size = sizeof(struct pooling)},
        {.forward = pool,
         .backward = pool_backward,
         .size = sizeof(struct pooling),
         .fuses_relu_backward = true}};
    const struct shape in = net->current.shape;
    if (height > in.height || width > in.width)
        return network_refuse(net,
                              "has a kernel of %" PRId64 ", but its input is only %" PRId64 " x %" PRId64
                              "; use a smaller `kernel`, or leave the layer out",
                              height, in.height, in.width);
    const struct shape out = {.channels = in.channels,
                              .height = (in.height - height) / stride + 1,
                              .width = (in.width - width) / stride + 1};
    const struct step *step = network_interleave(net) ? network_add(net, &kinds[is_max], out) : NULL;
    if (!step)
        return false;
    struct pooling *pooling = step->state;
    *pooling = (struct pooling){.channels = in.channels,
                                .height = in.height,
                                .width = in.width,
                                .out_height = out.height,
                                .out_width = out.width,
                                .window_height = height,
                                .window_width = width,
                                .stride = stride,
                                .is_max = is_max};
    if (!is_max || !step->needs_gradient || !net->setup->training)
        return true;
    pooling->argmax =
        network_alloc(net, (int64_t)net->setup->max_rows, (uint64_t)shape_floats(out) * sizeof(int32_t));
    return pooling->argmax != NULL;
}

/* ---- Dropout. The backward pass draws the same numbers again, so no mask is kept. ---- */

static void apply_dropout(const struct step *step, const struct step_args *args, float *to,
                          const float *from) {
    struct dropout dropout = *(const struct dropout *)step->state;
    dropout.rows = args->rows;
    dropout.key = sspfw_random_key(args->pass->random, step->number);
    if (args->pass->training)
        args->ops->dropout(&dropout, to, from);
    else
        copy_rows(to, from, args->rows, step->in);
}

static void dropout_forward(const struct step *step, const struct step_args *args) {
    apply_dropout(step, args, args->output, args->input);
}

static void dropout_backward(const struct step *step, const struct step_args *args) {
    apply_dropout(step, args, args->input_gradient, args->output_gradient);
}

bool network_dropout(struct network *net, double rate, bool whole_channels) {
    static const struct step_kind kind = {
        .forward = dropout_forward, .backward = dropout_backward, .size = sizeof(struct dropout)};
    if (whole_channels && !network_interleave(net))
        return false;
    const struct step *step = network_add(net, &kind, net->current.shape);
    if (!step)
        return false;
    const int64_t pixels = whole_channels ? step->in.height * step->in.width : 1;
    *(struct dropout *)step->state =
        (struct dropout){.pixels = pixels, .channels = shape_floats(step->in) / pixels, .rate = rate};
    return true;
}

/* ---- Between planar and interleaved ---- */

static void switch_layout(const struct step_args *args, float *to, const float *from, struct shape shape) {
    const int64_t floats = shape_floats(shape),
                  lines = shape.planar ? shape.channels : shape.height * shape.width;
    if (lines == 1 || lines == floats)
        copy_rows(to, from, args->rows, shape);
    else
        for (int64_t row = 0; row < args->rows; row++)
            args->ops->transpose(to + row * floats, from + row * floats, lines, floats / lines);
}

static void reorder(const struct step *step, const struct step_args *args) {
    switch_layout(args, args->output, args->input, step->in);
}

static void reorder_backward(const struct step *step, const struct step_args *args) {
    switch_layout(args, args->input_gradient, args->output_gradient, step->out);
}

bool network_switch_layout(struct network *net) {
    static const struct step_kind kind = {.forward = reorder, .backward = reorder_backward};
    struct shape out = net->current.shape;
    out.planar = !out.planar;
    return network_add(net, &kind, out) != NULL;
}

bool network_interleave(struct network *net) {
    return !net->current.shape.planar || network_switch_layout(net);
}
