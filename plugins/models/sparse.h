/* A linear map of sparse rows: all of `linear` on such data, and the first-order part of `fm`. */
#pragma once

#include <sspfw/model.h>
#include <stdbool.h>

struct linear_map {
    uint64_t outputs;
    uint64_t weight; /* [features][outputs] */
    uint64_t bias;   /* [outputs] */
    bool has_bias;
};

/* Declares `weight` and `bias`. They start as zeros, so that an unseen feature adds nothing to the output. */
struct linear_map sparse_declare(sspfw_model_setup *setup, bool has_bias);

/* Both read the `columns`, `values` and `lengths` of pass->batch. */
void sparse_forward(const struct linear_map *map, const sspfw_pass *pass);

/* Adds to the gradient of `weight`, and writes that of `bias`. */
void sparse_backward(const struct linear_map *map, const sspfw_pass *pass);

/* Writes the gradient of `bias`, if there is one. */
void linear_bias_gradient(const struct linear_map *map, const sspfw_pass *pass);
