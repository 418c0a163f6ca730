/* The steps that have no weights: activations, pooling, dropout and changes of layout. */
#include "plugins/nn/step.h"

#include <inttypes.h>
#include <sspfw/random.h>
#include <string.h>

static void copy_rows(float *to, const float *from, int64_t rows, shape form) {
    memcpy(to, from, (size_t)(rows * shape_floats(form)) * sizeof(float));
}

/* ---- Activations ---- */

static void activate(const step *self, const flow *now) {
    const activation *function = self->state;
    now->table->maps->activate(*function, now->output, now->input, now->rows * shape_floats(self->in));
}

static void activate_backward(const step *self, const flow *now) {
    const activation *function = self->state;
    now->table->maps->slope(*function, now->input_gradient, now->output_gradient, NULL, now->output,
                            now->rows * shape_floats(self->in));
}

bool network_activation(network *net, activation function) {
    static const step_kind kind = {
        .forward = activate, .backward = activate_backward, .size = sizeof function};
    step *before = net->tip.source;
    if (function == RELU && before->kind && before->kind->fuses_relu) {
        before->relu = true;
        return true;
    }
    const step *made = network_add(net, &kind, net->tip.form);
    if (made)
        *(activation *)made->state = function;
    return made != NULL;
}

/* ---- Pooling ---- */

static pooling pooling_now(const step *self, const flow *now) {
    pooling job = *(const pooling *)self->state;
    job.rows = now->rows;
    job.gate = self->source->relu;
    return job;
}

static void pool(const step *self, const flow *now) {
    const pooling job = pooling_now(self, now);
    now->table->maps->pool(&job, now->output, now->input);
}

static void pool_backward(const step *self, const flow *now) {
    const pooling job = pooling_now(self, now);
    now->table->maps->unpool(&job, now->input_gradient, now->output_gradient);
}

bool network_pool(network *net, bool maximum, int64_t height, int64_t width, int64_t stride) {
    static const step_kind kinds[] = {
        {.forward = pool, .backward = pool_backward, .size = sizeof(pooling)},
        {.forward = pool, .backward = pool_backward, .size = sizeof(pooling), .fuses_gate = true}};
    const shape in = net->tip.form;
    if (height > in.height || width > in.width)
        return network_refuse(net,
                              "has a kernel of %" PRId64 ", but its input is only %" PRId64 " x %" PRId64
                              "; use a smaller `kernel`, or leave the layer out",
                              height, in.height, in.width);
    const shape out = {.channels = in.channels,
                       .height = (in.height - height) / stride + 1,
                       .width = (in.width - width) / stride + 1};
    const step *made = network_interleave(net) ? network_add(net, &kinds[maximum], out) : NULL;
    if (!made)
        return false;
    pooling *job = made->state;
    *job = (pooling){.channels = in.channels,
                     .height = in.height,
                     .width = in.width,
                     .out_height = out.height,
                     .out_width = out.width,
                     .window_height = height,
                     .window_width = width,
                     .stride = stride,
                     .maximum = maximum};
    if (!maximum || !made->learns || !net->setup->training)
        return true;
    job->winners =
        network_memory(net, (int64_t)net->setup->max_rows, (uint64_t)shape_floats(out) * sizeof(int32_t));
    return job->winners != NULL;
}

/* ---- Dropout. The backward pass draws the same numbers again, so no mask is kept. ---- */

static void drop_into(const step *self, const flow *now, float *to, const float *from) {
    dropping job = *(const dropping *)self->state;
    job.rows = now->rows;
    job.key = sspfw_random_key(now->pass->random, self->number);
    if (now->pass->training)
        now->table->maps->drop(&job, to, from);
    else
        copy_rows(to, from, now->rows, self->in);
}

static void drop(const step *self, const flow *now) {
    drop_into(self, now, now->output, now->input);
}

static void drop_backward(const step *self, const flow *now) {
    drop_into(self, now, now->input_gradient, now->output_gradient);
}

bool network_dropout(network *net, double rate, bool whole_channels) {
    static const step_kind kind = {.forward = drop, .backward = drop_backward, .size = sizeof(dropping)};
    if (whole_channels && !network_interleave(net))
        return false;
    const step *made = network_add(net, &kind, net->tip.form);
    if (!made)
        return false;
    const int64_t pixels = whole_channels ? made->in.height * made->in.width : 1;
    *(dropping *)made->state =
        (dropping){.pixels = pixels, .channels = shape_floats(made->in) / pixels, .rate = rate};
    return true;
}

/* ---- Between planar and interleaved ---- */

static void switch_layout(const flow *now, float *to, const float *from, shape form) {
    const int64_t floats = shape_floats(form), lines = form.planar ? form.channels : form.height * form.width;
    if (lines == 1 || lines == floats)
        copy_rows(to, from, now->rows, form);
    else
        for (int64_t row = 0; row < now->rows; row++)
            now->table->maps->transpose(to + row * floats, from + row * floats, lines, floats / lines);
}

static void reorder(const step *self, const flow *now) {
    switch_layout(now, now->output, now->input, self->in);
}

static void reorder_backward(const step *self, const flow *now) {
    switch_layout(now, now->input_gradient, now->output_gradient, self->out);
}

static bool add_reordering(network *net) {
    static const step_kind kind = {.forward = reorder, .backward = reorder_backward};
    shape out = net->tip.form;
    out.planar = !out.planar;
    return network_add(net, &kind, out) != NULL;
}

bool network_interleave(network *net) {
    return !net->tip.form.planar || add_reordering(net);
}

/* Steps with weights all write interleaved rows, so the tip cannot be planar here. */
bool network_add_output(network *net) {
    return add_reordering(net);
}
