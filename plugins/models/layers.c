/* Naming and listing the layers of a model that is built from its options. */
#include "plugins/models/layers.h"

#include <inttypes.h>
#include <stdio.h>

#include "plugins/models/options.h"

sspfw_node *begin_model(const sspfw_host *host, sspfw_graph *g) {
    g->where = host->options;
    g->title = "the model";
    (void)loss_choose(host, g->setup);
    return sspfw_features(g);
}

void begin_layer(const sspfw_host *host, sspfw_graph *g, struct layer *layer, const char *parent,
                 uint64_t index, const char *type) {
    const size_t size = sizeof layer->name + 64;
    char *title = host->allocate(host, size, 1);
    (void)snprintf(layer->name, sizeof layer->name, "%.200s%s%" PRIu64, parent, *parent ? "." : "", index);
    if (title)
        (void)snprintf(title, size, "layer %s (%s)", layer->name, type);
    g->where = layer->config;
    g->title = title;
}

sspfw_node *list_layer(const sspfw_graph *g, const char *type, sspfw_node *output) {
    g->setup->add_layer(g->setup, type, output->rank, (const uint64_t *)output->shape);
    return output;
}
