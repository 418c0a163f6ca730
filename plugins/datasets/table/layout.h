/* What is learnt from the training files: the role of each column, and how its cells become inputs. */
#pragma once

#include "plugins/datasets/common/labels.h"
#include "plugins/datasets/common/lines.h"
#include "plugins/datasets/table/cells.h"

/* The default of csv's option `encoding`. It alone is applied line by line, to what is not UTF-8. */
#define DEFAULT_ENCODING "Windows-1252"

enum {
    MAX_COLUMNS = 1000000,
    DEFAULT_DENSE_CATEGORIES = 1000,
    MAX_DENSE_CATEGORIES = 1000000,
    MAX_SPARSE_CATEGORIES = 2000000000,
    NO_DELIMITER = '\n' /* for a table of one column */
};

enum column_role {
    ROLE_IGNORED,
    ROLE_NUMBER,
    ROLE_TEXT,
    ROLE_TARGET,
    ROLE_WEIGHT,
    ROLES
};

struct column {
    const char *name; /* "" if it has none */
    enum column_role role;
    bool constant; /* had one value in training, so its weights mean nothing; every row gets that value */

    /* A number becomes (value - mean) / scale, and a missing one is `fill`. */
    double mean, scale, fill;
    const char *date_format; /* if not NULL, the cells are dates, and their value is in days */

    /* Text sets one of `slots` features: that of its category or, if there are none, of its hash. A missing
     * cell has `fill_slot` in dense rows, and is the category "" in sparse ones. */
    struct vocabulary categories;
    uint32_t slots, fill_slot;

    uint32_t entry, first_feature; /* an input's place among a packed row's inputs, and among the features */
};

struct layout {
    const sspfw_host *host;
    const struct table_format *format;
    sspfw_data data;
    struct column *columns; /* all the training file's columns, ignored ones too */
    uint32_t width, target; /* the number of columns, and the target's index among them */
    uint32_t weight;        /* the weight's index, if data.weighted */
    uint32_t inputs;        /* the number of columns that are inputs */
    uint32_t text_inputs;   /* those of them that are text */
    uint64_t row_size;      /* the cells of a packed row */
    uint64_t min_count;
    struct labels labels;
    struct missing_words missing;

    /* How a CSV file was written. */
    bool has_header, ragged;
    char delimiter, mark; /* the decimal mark is 0 if nothing showed it */
    struct encoding encoding;

    json_t *schema; /* NULL unless the layout was restored; it then owns the names */
};

/* Rows are stored as arrays of these: the target, the weight if there is one, and then the inputs. A dense
 * row has one cell for each input, and is expanded as it is read. A sparse row has each input's feature, and
 * then each one's value. */
union packed_cell {
    float number;
    uint32_t feature; /* in a dense row, NO_WORD for a category that training never saw */
};

enum {
    PACKED_TARGET,
    PACKED_WEIGHT
};

static inline uint32_t packed_inputs_start(const struct layout *layout) {
    return layout->data.weighted ? PACKED_WEIGHT + 1 : PACKED_TARGET + 1;
}

static inline uint64_t packed_row_size(const struct layout *layout) {
    return packed_inputs_start(layout) + (layout->data.sparse ? 2 : 1) * (uint64_t)layout->inputs;
}

/* Whether the cells of a column are read as numbers. */
static inline bool is_read_as_number(const struct layout *layout, uint32_t index) {
    const enum column_role role = layout->columns[index].role;
    return role == ROLE_NUMBER || role == ROLE_WEIGHT || (role == ROLE_TARGET && !layout->labels.is_text);
}

/* Numbers the inputs and the features, once the roles and slots are set. */
bool layout_place_inputs(struct layout *layout);

/* Makes a packed row a row of the batch. Sparse entries point into `packed`. */
void layout_unpack(const struct layout *layout, const union packed_cell *packed, sspfw_batch *batch,
                   uint64_t row);

/* Gives the decimal mark to assume in a file with this delimiter, if its numbers show none. 0 if unknown. */
char layout_mark_for(const struct layout *layout, char delimiter);

/* Names a column in a message: "column `age`", or "column 3" if it has no name. */
struct phrase column_label(const struct layout *layout, uint32_t index);

bool layout_store(const struct layout *layout, sspfw_dataset_setup *setup);

/* Only the host and the format must be set. `columns` gets room for one more. */
bool layout_restore(struct layout *layout, const sspfw_input *input);

void layout_free(struct layout *layout);
