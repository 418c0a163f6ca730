/* What passes from a dataset to a model: a description of the rows, and batches of them. */
#ifndef SSPFW_DATA_H
#define SSPFW_DATA_H

#include <stdint.h>

enum {
    SSPFW_REGRESSION = 1,
    SSPFW_CLASSIFICATION
};

/* The splits of a dataset. */
enum {
    SSPFW_TRAIN,
    SSPFW_TEST
};

#define SSPFW_MAX_RANK 8

/* The form of every row. It is stored with the weights, so a model sees the same one in prediction. */
typedef struct sspfw_data {
    uint32_t task;                  /* SSPFW_REGRESSION or SSPFW_CLASSIFICATION */
    uint32_t sparse;                /* 1 if batches use `columns`, `values` and `lengths`, and not `x` */
    uint64_t features;              /* inputs in a row */
    uint32_t rank;                  /* of `shape`; 0 for a flat row */
    uint64_t shape[SSPFW_MAX_RANK]; /* its product is `features`. An image is channels, height, width */
    uint64_t outputs;               /* the number of classes, or of regression targets */
    const char *const *classes;     /* `outputs` labels as the user wrote them; NULL for 0, 1, 2 ... */

    /* A regression target in its own units is y * target_scale + target_mean. A scale of 0 means 1. */
    double target_mean, target_scale;

    /* Revision 2. If not 0, the inputs are whole numbers below this, such as tokens, and batches use `tokens`
     * and not `x`. At most 16,777,216. */
    uint64_t vocabulary;

    /* Revision 2. If not 0, a row has a class for each of this many positions, and a model has `outputs`
     * logits for each. Losses and accuracy are then means over the positions that are not ignored. */
    uint64_t positions;

    /* Revision 2. If either is not 0, each sparse row has just these entries, in this order: one for each of
     * `categorical_fields`, which is 1 in its category's column or 0 for an unknown category, and then one
     * for each of `numeric_fields`, in the last columns. */
    uint64_t categorical_fields, numeric_fields;

    uint32_t weighted; /* revision 2; 1 if the dataset writes batch->weights */
} sspfw_data;

/* In place of a class: this position counts in no loss and no score. */
#define SSPFW_IGNORE (-1)

/* Some rows. The host owns these arrays; a dataset fills them and a model reads them. */
typedef struct sspfw_batch {
    uint64_t rows;
    float *x; /* dense: [rows, features] */

    /* Sparse: row r has lengths[r] entries, values[r][i] in column columns[r][i]. Columns are below
     * `features`, in any order; one that repeats counts as the sum. The entries are in the dataset's memory.
     */
    const uint32_t **columns;
    const float **values;
    uint32_t *lengths;

    float *y; /* classification: class numbers, [rows] or [rows, positions]. Regression: [rows, outputs] */

    uint32_t training; /* 1 in a training step, where augmentation applies */
    uint64_t random;   /* a key for random.h, another in each step */

    int32_t *tokens; /* revision 2; with a `vocabulary`: [rows, features] */

    /* Revision 2. [rows]: the weight of each row in the loss, finite and not negative. A batch's loss is the
     * sum of weight * loss, over `rows`. NULL if every weight is 1. */
    float *weights;
} sspfw_batch;

#endif
