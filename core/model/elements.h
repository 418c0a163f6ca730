/* A tensor's elements in a file's order, which need not be the order in memory, a piece at a time. */
#pragma once

#include "core/model/layout.h"

/* A model's values, of which other ranks may hold the weights. */
struct values_reader {
    struct parameters values; /* with `fetch`, only its buffers count */

    /* NULL if `values` has all. Gets the `count` weights from `first` on or, if given, those of `indices`.
     * Any thread may call it, and it reports its own failure. */
    bool (*fetch)(const struct values_reader *reader, uint64_t first, const uint64_t *indices, uint64_t count,
                  float *into);
};

/* Whether element i is float i of the tensor in memory. */
bool tensor_in_file_order(const struct tensor *tensor);

/* Reads the `count` elements from `first` on. */
bool tensor_read(const struct tensor *tensor, const struct values_reader *reader, uint64_t first,
                 uint64_t count, float *elements);

/* Writes the `count` elements from `first` on to `values`, which has just a slice. Elements outside the slice
 * are dropped. */
void tensor_write(const struct tensor *tensor, uint64_t first, uint64_t count, const float *elements,
                  const struct slice *slice, const struct parameters *values);

/* These read and write all of a tensor's elements, where this process has the whole of the values. */
void tensor_gather(const struct tensor *tensor, const struct parameters *values, float *elements);
void tensor_scatter(const struct tensor *tensor, const float *elements, const struct parameters *values);

/* The sum of the squares of a slice's weights, without their padding. */
double weights_squares(const struct layout *layout, const struct slice *slice, const float *weights);

/* A hash of the flat vectors. values_hash gives 0 if the reader fails. */
uint64_t values_hash(const struct values_reader *reader, const struct layout *layout);
uint64_t parameters_hash(const struct parameters *values, const struct layout *layout);
