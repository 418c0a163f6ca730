/* What is learnt from the training file: the role of each column, and how its cells become inputs. */
#ifndef DATASETS_CSV_LAYOUT_H
#define DATASETS_CSV_LAYOUT_H

#include "plugins/datasets/common/labels.h"
#include "plugins/datasets/common/utf8.h"
#include "plugins/datasets/csv/cells.h"

enum {
    MOST_CATEGORIES = 1000000
};

typedef enum {
    ROLE_IGNORED,
    ROLE_NUMBER,
    ROLE_TEXT,
    ROLE_TARGET,
    ROLES
} column_role;

typedef struct {
    const char *name; /* "" if it has none */
    column_role role;

    /* A number becomes (value - mean) / scale, and a missing one is `fill`. */
    double mean, scale, fill;

    /* Text sets one of `slots` inputs: that of its category or, if there are none, of its hash. */
    vocabulary categories;
    uint32_t slots, fill_slot;
} column;

typedef struct {
    const sspfw_host *host;
    sspfw_data data;
    column *columns; /* all that the file had */
    uint32_t width, target;
    uint32_t inputs; /* columns of numbers or text */
    bool has_text;
    labels targets;

    /* How the file was written. */
    bool has_header, ragged;
    char delimiter, mark; /* the decimal mark is 0 if nothing showed it */
    const char *encoding;
    missing_words missing;

    json_t *schema; /* in prediction, the owner of the names */
} layout;

/* An input column's part of a row. Rows are kept so, and expanded as they are read. */
typedef union {
    float number;
    uint32_t slot; /* NO_WORD for a category that training never saw */
} packed_cell;

/* Counts the inputs and the features, once the roles and slots are set. */
void layout_measure(layout *form);

void layout_expand(const layout *form, const packed_cell *cells, float *x);

typedef struct {
    char text[sizeof(excerpt) + 16];
} column_label;

/* "column `age`", or "column 3" if it has no name. */
column_label label_of(const layout *form, uint32_t index);

bool layout_store(const layout *form, sspfw_dataset_setup *setup);
bool layout_restore(layout *form, const sspfw_host *host, const sspfw_input *input);
void layout_free(layout *form);

#endif
