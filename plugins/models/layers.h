/* For the graphs whose layers come from their options: a mistake names the layer's place in the config. */
#pragma once

#include <sspfw/graph.h>

/* The upper limit of a layer's `out`. */
#define MAX_UNITS 16777216

struct layer {
    const sspfw_value *config;
    char name[256]; /* its place in the list, such as "3", or "3.1" in a list within a layer */
};

/* Chooses the loss, and returns the features. */
sspfw_node *begin_model(const sspfw_host *host, sspfw_graph *g);

/* Names the layer, and makes it the subject of errors. `parent` is the name of the layer whose list it is in,
 * or "". */
void begin_layer(const sspfw_host *host, sspfw_graph *g, struct layer *layer, const char *parent,
                 uint64_t index, const char *type);

/* Lists a layer for `sspfw check`, and returns its output. */
sspfw_node *list_layer(const sspfw_graph *g, const char *type, sspfw_node *output);
