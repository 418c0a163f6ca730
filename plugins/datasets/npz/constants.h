/* The columns of `x` that had one value in all training rows. Training says nothing about their weights, so
 * every other row gets that same value there. */
#pragma once

#include "plugins/datasets/common/buffer.h"
#include "plugins/datasets/common/schema.h"

/* Start it as {0}. */
struct constant_columns {
    struct buffer columns;
    uint64_t replaced; /* values that differed, since the last report */
};

/* `x` is [rows, features]. */
bool constants_find(struct constant_columns *constants, const sspfw_host *host, const float *x, uint64_t rows,
                    uint64_t features);

void constants_apply(struct constant_columns *constants, float *row);

/* Warns of the values in `path` that were replaced, if there were any. */
void constants_report(struct constant_columns *constants, const sspfw_host *host, const char *path);

/* These write a list of [column, value] pairs, or NULL for none, and restore the columns from it. */
json_t *constants_to_json(const struct constant_columns *constants);
bool constants_restore(struct constant_columns *constants, const sspfw_host *host, const json_t *pairs,
                       uint64_t features);
