/* A linear map of sparse rows: all of `linear` on such data, and the first-order part of `fm`. */
#ifndef PLUGINS_NN_SPARSE_H
#define PLUGINS_NN_SPARSE_H

#include <sspfw/model.h>
#include <stdbool.h>

typedef struct {
    uint64_t outputs;
    uint64_t weight; /* [features][outputs] */
    uint64_t bias;   /* [outputs] */
    bool has_bias;
} sparse_map;

/* Declares `weight` and `bias`. They start as zeros, so that a feature never seen has no say. */
sparse_map sparse_declare(sspfw_model_setup *setup, bool has_bias);

/* Both read the `columns`, `values` and `lengths` of pass->batch. */
void sparse_forward(const sparse_map *map, const sspfw_pass *pass);

/* Adds to the gradient of `weight`, and writes that of `bias`. */
void sparse_backward(const sparse_map *map, const sspfw_pass *pass);

/* Marks the batch's columns as rows of `tensor`. */
void sparse_touch(uint64_t tensor, const sspfw_batch *batch, sspfw_rows *rows);

/* sums[j] = the sum over r of matrix[r][j]. */
static inline void sum_rows(float *sums, const float *matrix, uint64_t rows, uint64_t columns) {
    for (uint64_t j = 0; j < columns; j++) {
        float sum = 0;
        for (uint64_t r = 0; r < rows; r++)
            sum += matrix[r * columns + j];
        sums[j] = sum;
    }
}

#endif
