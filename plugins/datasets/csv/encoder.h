/* Turning the rows of one file into inputs and targets, by a layout. */
#ifndef DATASETS_CSV_ENCODER_H
#define DATASETS_CSV_ENCODER_H

#include "plugins/datasets/csv/layout.h"

#define NO_POSITION UINT32_MAX

/* Cells of one sort that deserve a mention, and the first of them. */
struct occurrences {
    uint64_t count, line;
    uint32_t column;
    struct excerpt text;
};

/* A column of the layout as this file has it. */
struct binding {
    uint32_t position;
    struct cell_counts counts; /* of the cells that were surveyed */
    char mark;                 /* the decimal one, or 0 if nothing showed it */
};

struct encoder {
    const struct layout *layout;
    const char *path;
    char delimiter;
    bool is_training;         /* this is the training file */
    struct binding *bindings; /* [form->width] */

    /* The current row. */
    const char *const *cells;
    uint64_t line;

    struct occurrences filled, unseen, thousands;
};

/* Starts with each column at its position in the training file. */
bool encoder_start(struct encoder *encoder, const struct layout *layout, const char *path, char delimiter);

/* Gives each column the decimal mark that its surveyed cells show, else that which the other columns of
 * numbers agree on, else `otherwise`. Returns the file's. */
char encoder_resolve_marks(struct encoder *encoder, char fallback);

static inline const char *encoder_cell(const struct encoder *encoder, uint32_t index) {
    return encoder->cells[encoder->bindings[index].position];
}

/* A cell of a column of numbers; NaN if it is missing. */
bool encoder_number(struct encoder *encoder, uint32_t index, double *value);

bool encode_inputs(struct encoder *encoder, union packed_cell *into);

/* NaN if the target is missing, in which case *present is false, or if its class is unknown. */
bool encode_target(struct encoder *encoder, float *y, bool *present);

void encoder_report(const struct encoder *encoder);

#endif
