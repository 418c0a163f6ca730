/* Turning the rows of one file into inputs and targets, by a layout. */
#pragma once

#include "plugins/datasets/csv/layout.h"

#define NO_POSITION UINT32_MAX

/* A count of the cells that one message is about, and the first of them. */
struct occurrences {
    uint64_t count, line;
    uint32_t column;
    struct phrase text;
};

/* Where a column of the layout is in this file, and how its numbers are written. */
struct binding {
    uint32_t position;
    struct cell_counts counts; /* of the cells that were sampled */
    char mark;                 /* the decimal mark, or 0 if no cell showed it */
};

struct encoder {
    struct layout *layout;
    const char *path;
    char delimiter;
    bool is_training;         /* this is the file that the options describe */
    struct binding *bindings; /* [layout->width] */

    /* The current row. */
    const char *const *cells;
    uint64_t line;

    struct occurrences filled, unseen, thousands;
};

/* Starts with each column at its position in the training file. */
bool encoder_start(struct encoder *encoder, struct layout *layout, const char *path, char delimiter);

/* Counts the kind of a cell towards its column's decimal mark, and returns it. A date counts as missing. */
enum cell_kind encoder_sample(struct encoder *encoder, uint32_t index, const char *text);

/* Gives each column the decimal mark that its sampled cells show, else the one that the other numeric columns
 * agree on, else `fallback`. Returns the mark of the file as a whole. */
char encoder_resolve_marks(struct encoder *encoder, char fallback);

static inline const char *encoder_cell(const struct encoder *encoder, uint32_t index) {
    return encoder->cells[encoder->bindings[index].position];
}

/* Reads a cell of a numeric column. The value is NaN if the cell is missing. */
bool encoder_number(struct encoder *encoder, uint32_t index, double *value);

bool encode_inputs(struct encoder *encoder, union packed_cell *into);

/* Sets *y to NaN if the target is missing, in which case *present is false, or if its class is unknown. */
bool encode_target(struct encoder *encoder, float *y, bool *present);

void encoder_report(const struct encoder *encoder);
