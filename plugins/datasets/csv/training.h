/* The training file, held as text while a layout is learnt from it. */
#ifndef DATASETS_CSV_TRAINING_H
#define DATASETS_CSV_TRAINING_H

#include "plugins/datasets/csv/encoder.h"
#include "plugins/datasets/csv/sheet.h"

typedef struct {
    size_t offset; /* of its cells */
    uint64_t line;
} stored_row;

typedef struct {
    layout *form;
    sheet table;
    encoder coder;
    buffer text;   /* every cell, each ended by a zero byte */
    buffer stored; /* the memory of `rows` */
    stored_row *rows;
    uint64_t count;
    uint64_t untargeted; /* rows that were dropped for lack of a target */
    const char **cells;  /* of the current row */
    uint8_t *splits;     /* of each row */
} training_file;

/* Reads the file, and sets the names and roles of the columns. Keeps only the rows that have a target. */
bool training_read(training_file *file, layout *form);

/* Makes a row the encoder's current one. */
void training_select(training_file *file, uint64_t row);

/* Sets the roles from the options and from what the cells look like. */
bool training_assign_roles(training_file *file);

/* Learns scales, categories and classes from the rows whose split is SSPFW_TRAIN. */
bool training_learn(training_file *file);

void training_free(training_file *file);

#endif
