/* The arrays `x` and `y` of one archive, as rows of inputs and targets. */
#pragma once

#include "plugins/datasets/common/split.h"
#include "plugins/datasets/npz/array.h"

struct array_pair {
    struct zip_archive archive;
    struct array x, y;
    bool has_targets;
    bool as_given; /* rows with two axes get no channel */
    uint64_t rows;
};

static inline uint64_t targets_per_row(const sspfw_data *data) {
    return data->task == SSPFW_REGRESSION ? data->outputs : data->positions ? data->positions : 1;
}

/* Whether each label is its class's number, as under the option `classes`. */
static inline bool has_numbered_classes(const sspfw_data *data) {
    return data->task == SSPFW_CLASSIFICATION && !data->classes;
}

/* Whether the open archive holds both splits, as Keras's do: it has `x_train` and `x_test`, and no `x`. */
bool pair_has_test_arrays(const struct array_pair *pair);

/* Starts on `x` and `y` of the open archive, or else on the arrays of `split`, such as `x_test` and `y_test`.
 * It opens `y` only if targets are wanted. */
bool pair_select(struct array_pair *pair, uint32_t split, bool targets);

/* Opens the archive, and then calls pair_select. The pair must be zeroed or closed. */
bool pair_open(struct array_pair *pair, const sspfw_host *host, const char *path, uint32_t split,
               bool targets);

/* Sets the features and the shape of `data`. */
void pair_describe(const struct array_pair *pair, sspfw_data *data);

/* Requires that rows and targets have the same form as in `reference`: "training", or the path of a file. */
bool pair_check(const struct array_pair *pair, const sspfw_data *data, const struct labels *labels,
                const char *reference);

/* Reads all of `y`, as a class_key_reader does. */
bool pair_read_class_keys(struct array_pair *pair, uint64_t *keys);

/* Reads all of `y`, and requires finite values. Adds the labels of the training rows, unless `labels` is
 * NULL. */
bool pair_gather_labels(struct array_pair *pair, const uint8_t *splits, struct labels *labels);

/* Reads the next row. A target that is not wanted, is missing or is of an unknown class is NaN. Tokens
 * come as floats, which hold them exactly. */
bool pair_next(struct array_pair *pair, const sspfw_data *data, double scale, struct labels *labels, float *x,
               float *y);

/* Closing a zeroed or closed pair does nothing. */
void pair_close(struct array_pair *pair);
