/* The training file, held as text while a layout is learnt from it or matched to it. */
#pragma once

#include "plugins/datasets/csv/encoder.h"
#include "plugins/datasets/csv/findings.h"
#include "plugins/datasets/csv/table.h"

struct stored_row {
    size_t offset; /* of the row's cells in `text` */
    uint64_t line;
};

struct training_file {
    struct layout *layout;
    struct table table;
    struct encoder encoder;
    struct buffer text;       /* every cell, each ended by a zero byte */
    struct buffer row_memory; /* the memory of `rows` */
    struct stored_row *rows;
    uint64_t row_count;
    uint64_t missing_targets; /* rows that were dropped for lack of a target */
    struct findings findings;
    const char **cells; /* of the current row */
    uint8_t *splits;    /* each row's split */
};

/* Reads the file. Unless the layout is a restored one, it also sets the names of the columns. */
bool training_read(struct training_file *file, struct layout *layout);

/* Makes a row the encoder's current one. */
void training_select(struct training_file *file, uint64_t row);

/* Sets the roles from the options and from what the cells look like. Drops the rows that have no target. */
bool training_assign_roles(struct training_file *file);

/* In place of training_assign_roles and training_learn, finds a restored layout's columns in the file. */
bool training_match_layout(struct training_file *file);

/* Learns scales, categories and classes from the rows whose split is SSPFW_TRAIN. */
bool training_learn(struct training_file *file);

void training_free(struct training_file *file);
