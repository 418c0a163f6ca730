/* What is learnt from the training file: the role of each column, and how its cells become inputs. */
#pragma once

#include "plugins/datasets/common/labels.h"
#include "plugins/datasets/common/lines.h"
#include "plugins/datasets/csv/cells.h"

/* The default of the option `encoding`. It alone is applied line by line, to what is not UTF-8. */
#define DEFAULT_ENCODING "Windows-1252"

enum {
    MAX_CATEGORIES = 1000000
};

enum column_role {
    ROLE_IGNORED,
    ROLE_NUMBER,
    ROLE_TEXT,
    ROLE_TARGET,
    ROLES
};

struct column {
    const char *name; /* "" if it has none */
    enum column_role role;
    bool constant; /* had one value in training, so its weights mean nothing; every row gets that value */

    /* A number becomes (value - mean) / scale, and a missing one is `fill`. */
    double mean, scale, fill;
    const char *date_format; /* if not NULL, the cells are dates, and their value is in days */

    /* Text sets one of `slots` inputs: that of its category or, if there are none, of its hash. */
    struct vocabulary categories;
    uint32_t slots, fill_slot;
};

struct layout {
    const sspfw_host *host;
    sspfw_data data;
    struct column *columns; /* all the training file's columns, ignored ones too */
    uint32_t width, target; /* the number of columns, and the target's index among them */
    uint32_t inputs;        /* the number of columns that are inputs */
    bool has_text;
    struct labels labels;

    /* How the file was written. */
    bool has_header, ragged;
    char delimiter, mark; /* the decimal mark is 0 if nothing showed it */
    struct encoding encoding;
    struct missing_words missing;

    json_t *schema; /* NULL unless the layout was restored; it then owns the names */
};

/* An input column's part of a row. Rows are stored in this form, and expanded as they are read. */
union packed_cell {
    float number;
    uint32_t slot; /* NO_WORD for a category that training never saw */
};

/* Counts the inputs and the features, once the roles and slots are set. */
void layout_count_features(struct layout *layout);

void layout_expand(const struct layout *layout, const union packed_cell *cells, float *x);

/* Gives the decimal mark to assume in a file with this delimiter, if its numbers show none. 0 if unknown. */
char layout_mark_for(const struct layout *layout, char delimiter);

/* Names a column in a message: "column `age`", or "column 3" if it has no name. */
struct phrase column_label(const struct layout *layout, uint32_t index);

bool layout_store(const struct layout *layout, sspfw_dataset_setup *setup);
bool layout_restore(struct layout *layout, const sspfw_host *host, const sspfw_input *input);
void layout_free(struct layout *layout);
