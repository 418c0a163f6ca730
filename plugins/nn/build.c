/* Builds a network's list of steps. */
#include "plugins/nn/options.h"
#include "plugins/nn/step.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

static struct shape batch_shape(const sspfw_data *data) {
    if (data->rank != 2 && data->rank != 3)
        return (struct shape){(int64_t)data->features, 1, 1, .flat = true};
    const uint64_t *last = &data->shape[data->rank - 1];
    const int64_t channels = data->rank == 3 ? (int64_t)data->shape[0] : 1;
    return (struct shape){channels, (int64_t)last[-1], (int64_t)last[0], .planar = channels > 1};
}

bool network_start(struct network *net, const sspfw_host *host, sspfw_model_setup *setup) {
    *net = (struct network){.host = host, .setup = setup, .config = host->options, .title = "the model"};
    if (loss_choose(host, setup) != SSPFW_OK || kernels_choose(&net->kernels, host, setup) != SSPFW_OK)
        return false;
    net->first = net->last = network_alloc(net, 1, sizeof(struct step));
    net->current = (struct step_output){net->first, batch_shape(setup->data)};
    return net->first != NULL;
}

struct step *network_add(struct network *net, const struct step_kind *kind, struct shape out) {
    if ((double)out.channels * (double)out.height * (double)out.width > INT32_MAX) {
        network_refuse(net, "would give over %d values for each row; make it smaller", INT32_MAX);
        return NULL;
    }
    struct step *step = network_alloc(net, 1, sizeof *step);
    void *state = kind->size ? network_alloc(net, 1, kind->size) : NULL;
    if (!step || (kind->size && !state))
        return NULL;
    *step = (struct step){.kind = kind,
                          .state = state,
                          .number = net->last->number + 1,
                          .previous = net->last,
                          .source = net->current.step,
                          .in = net->current.shape,
                          .out = out,
                          .needs_gradient = kind->has_weights || net->current.step->needs_gradient};
    step->source->readers++;
    net->last->next = step;
    net->last = step;
    net->current = (struct step_output){step, out};
    return step;
}

uint64_t network_tensor(const struct network *net, const char *prefix, sspfw_tensor tensor) {
    char name[128];
    (void)snprintf(name, sizeof name, "%s%s", prefix, tensor.name);
    tensor.name = name;
    return net->setup->add_tensor(net->setup, &tensor);
}

void network_flatten(struct network *net) {
    struct shape *shape = &net->current.shape;
    if (shape->planar)
        *shape = (struct shape){.channels = shape_floats(*shape), .height = 1, .width = 1};
    shape->flat = true;
}

void network_begin_layer(struct network *net, const sspfw_value *config, uint64_t index, const char *type) {
    net->config = config;
    (void)snprintf(net->title, sizeof net->title, "layer %" PRIu64 " (%s)", index, type);
    (void)snprintf(net->prefix, sizeof net->prefix, "%" PRIu64 ".", index);
}

void network_end_layer(const struct network *net, const char *type) {
    const struct shape shape = net->current.shape;
    const uint64_t sizes[] = {(uint64_t)(shape.flat ? shape_floats(shape) : shape.channels),
                              (uint64_t)shape.height, (uint64_t)shape.width};
    net->setup->add_layer(net->setup, type, shape.flat ? 1 : 3, sizes);
}

bool network_refuse(const struct network *net, const char *format, ...) {
    char message[512];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    net->host->fail_at(net->host, net->config, "%s %s", net->title, message);
    return false;
}
