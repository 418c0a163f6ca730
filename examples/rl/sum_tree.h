/* A tree of sums, for drawing one of `size` items in proportion to its priority. It is 2 * size numbers, zero
 * at first: item i is node size + i, node n is the sum of nodes 2n and 2n + 1, and node 1 is the total. */
#ifndef EXAMPLES_RL_SUM_TREE_H
#define EXAMPLES_RL_SUM_TREE_H

#include <sspfw/random.h>

typedef struct {
    double *nodes;
    uint64_t size;
} sum_tree;

static inline double sum_tree_get(const sum_tree *tree, uint64_t item) {
    return tree->nodes[tree->size + item];
}

static inline void sum_tree_set(const sum_tree *tree, uint64_t item, double priority) {
    tree->nodes[tree->size + item] = priority;
    for (uint64_t node = (tree->size + item) / 2; node > 0; node /= 2)
        tree->nodes[node] = tree->nodes[2 * node] + tree->nodes[2 * node + 1];
}

/* Some priority must be above 0. An item whose priority is 0 is never drawn, however the sums have rounded.
 */
static inline uint64_t sum_tree_draw(const sum_tree *tree, uint64_t *stream) {
    double point = sspfw_random_open(stream) * tree->nodes[1];
    uint64_t node = 1;
    while (node < tree->size) {
        node *= 2;
        if (point >= tree->nodes[node] && tree->nodes[node + 1] > 0)
            point -= tree->nodes[node++];
    }
    return node - tree->size;
}

#endif
