/* Turning the rows of one table into inputs, targets and weights, by a layout. */
#pragma once

#include "plugins/datasets/table/format.h"

#define NO_POSITION UINT32_MAX

/* A count of the cells that one message is about, and the first of them. */
struct occurrences {
    uint64_t count;
    const char *path;
    uint64_t line;
    uint32_t column;
    struct phrase text;
};

struct cell_reports {
    struct occurrences filled, unseen, thousands;
};

/* Where a column of the layout is in this table, and how its numbers are written. */
struct binding {
    uint32_t position;
    struct cell_counts counts; /* of the cells that were sampled */
    char mark;                 /* the decimal mark, or 0 if no cell showed it */
};

/* A parallel task works with a copy, which has the task's own host and labels. */
struct encoder {
    const struct layout *layout;
    const sspfw_host *host;
    struct labels *labels;
    char delimiter;
    bool is_training;         /* this is the table that the options describe */
    bool mark_stated;         /* the options give its decimal mark */
    struct binding *bindings; /* [layout->width] */

    /* The current row. */
    const char *const *cells;
    const char *path;
    uint64_t line;
    uint64_t row;           /* its number in a store */
    uint32_t *const *slots; /* NULL, or as in struct table */
    bool is_learnt;         /* it is one of the rows that the categories were learnt from */

    struct cell_reports reports;
};

/* Starts with each column at its position in the training file. */
bool encoder_start(struct encoder *encoder, struct layout *layout, const struct heading *heading);

/* Gives each column the decimal mark that its sampled cells show, else the one that the other numeric columns
 * agree on, else `fallback`. Returns the mark of the file as a whole. */
char encoder_resolve_marks(struct encoder *encoder, char fallback);

static inline void encoder_move(struct encoder *encoder, const struct row_block *block, uint32_t row) {
    encoder->path = block->path;
    encoder->line = block->lines[row];
    encoder->row = block->first_row + row;
}

/* The slow path of encoder_number. */
bool encoder_any_number(struct encoder *encoder, uint32_t index, const char *text, double *value);

/* Reads a cell of a numeric column. The value is NaN if the cell is missing. */
__attribute__((always_inline)) static inline bool encoder_number(struct encoder *encoder, uint32_t index,
                                                                 const char *text, double *value) {
    const struct layout *layout = encoder->layout;
    struct cell_reading cell;
    if (layout->missing.custom || layout->columns[index].date_format || !cell_read_plain(text, &cell) ||
        (cell.kind != CELL_NUMBER && encoder->bindings[index].mark != '.'))
        return encoder_any_number(encoder, index, text, value);
    *value = cell.with_point;
    return true;
}

/* Encodes the current row. Its target is NaN if it is not wanted, is missing, or is of an unknown class. Its
 * weight is 1 in the first two cases, and if the table lacks that column. */
bool encode_row(struct encoder *encoder, bool wants_target, union packed_cell *packed);

void cell_reports_merge(struct cell_reports *into, const struct cell_reports *later);

/* `name` stands for all of the table's files. */
void encoder_report(const struct encoder *encoder, const char *name);
