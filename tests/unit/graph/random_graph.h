/* A `build` that makes a random graph from a seed. Its subject's `context` is a recipe. */
#pragma once

#include <sspfw/graph.h>
#include <stdbool.h>

struct recipe {
    uint64_t seed;
    bool has_dropout, has_loss;

    /* A custom operator copies each node. Then nothing is fused, every node is row-major, no operator has one
     * value twice, and no memory is reused. */
    bool isolated;
};

/* It sets the number of outputs in the subject's data to that of its graph. */
sspfw_node *build_random_graph(const sspfw_host *host, sspfw_graph *g);
