/* Builds a network's list of steps. */
#include "plugins/nn/options.h"
#include "plugins/nn/step.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

static shape batch_shape(const sspfw_data *data) {
    if (data->rank != 2 && data->rank != 3)
        return (shape){(int64_t)data->features, 1, 1, .flat = true};
    const uint64_t *last = &data->shape[data->rank - 1];
    const int64_t channels = data->rank == 3 ? (int64_t)data->shape[0] : 1;
    return (shape){channels, (int64_t)last[-1], (int64_t)last[0], .planar = channels > 1};
}

bool network_start(network *net, const sspfw_host *host, sspfw_model_setup *setup) {
    *net = (network){.host = host, .setup = setup, .where = host->options, .title = "the model"};
    if (loss_choose(host, setup) != SSPFW_OK || kernels_choose(&net->table, host, setup) != SSPFW_OK)
        return false;
    net->first = net->last = network_memory(net, 1, sizeof(step));
    net->tip = (junction){net->first, batch_shape(setup->data)};
    return net->first != NULL;
}

step *network_add(network *net, const step_kind *kind, shape out) {
    if ((double)out.channels * (double)out.height * (double)out.width > INT32_MAX) {
        network_refuse(net, "would give over %d values for each row; make it smaller", INT32_MAX);
        return NULL;
    }
    step *made = network_memory(net, 1, sizeof *made);
    void *state = kind->size ? network_memory(net, 1, kind->size) : NULL;
    if (!made || (kind->size && !state))
        return NULL;
    *made = (step){.kind = kind,
                   .state = state,
                   .number = net->last->number + 1,
                   .previous = net->last,
                   .source = net->tip.source,
                   .in = net->tip.form,
                   .out = out,
                   .learns = kind->has_weights || net->tip.source->learns};
    made->source->readers++;
    net->last->next = made;
    net->last = made;
    net->tip = (junction){made, out};
    return made;
}

uint64_t network_tensor(const network *net, const char *prefix, sspfw_tensor tensor) {
    char name[128];
    (void)snprintf(name, sizeof name, "%s%s", prefix, tensor.name);
    tensor.name = name;
    return net->setup->add_tensor(net->setup, &tensor);
}

void network_flatten(network *net) {
    shape *form = &net->tip.form;
    if (form->planar)
        *form = (shape){.channels = shape_floats(*form), .height = 1, .width = 1};
    form->flat = true;
}

bool network_finish(network *net) {
    const int64_t width = shape_floats(net->tip.form);
    if ((uint64_t)width != net->setup->outputs)
        return network_refuse(net,
                              "ends the network with %" PRId64 " values for each row, but the data and the "
                              "loss need %" PRIu64 "; end with a `linear` that has no `out`",
                              width, net->setup->outputs);
    if (!net->tip.source->learns)
        return network_refuse(net, "ends a network that has no weights to train; add a `linear`");
    return network_add_output(net) && network_allocate(net);
}

void network_begin_layer(network *net, const sspfw_value *where, uint64_t index, const char *type) {
    net->where = where;
    (void)snprintf(net->title, sizeof net->title, "layer %" PRIu64 " (%s)", index, type);
    (void)snprintf(net->prefix, sizeof net->prefix, "%" PRIu64 ".", index);
}

void network_end_layer(const network *net, const char *type) {
    const shape form = net->tip.form;
    const uint64_t sizes[] = {(uint64_t)(form.flat ? shape_floats(form) : form.channels),
                              (uint64_t)form.height, (uint64_t)form.width};
    net->setup->add_layer(net->setup, type, form.flat ? 1 : 3, sizes);
}

bool network_refuse(const network *net, const char *format, ...) {
    char message[512];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    net->host->fail_at(net->host, net->where, "%s %s", net->title, message);
    return false;
}
