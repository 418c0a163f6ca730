/* The training files or the test files, held as text while a layout is learnt from them or matched to them.
 */
#pragma once

#include "plugins/datasets/common/split.h"
#include "plugins/datasets/table/encoder.h"
#include "plugins/datasets/table/findings.h"

enum {
    SPLIT_NONE = SSPFW_TEST + 1 /* the split of a row that has no target */
};

/* Start it with only the layout set. */
struct table {
    struct layout *layout;
    const char *name;       /* of the files, for messages */
    struct heading heading; /* of the first file */
    struct row_store store;
    struct encoder encoder;
    uint8_t *splits;          /* [store.rows] */
    uint64_t missing_targets; /* the rows of SPLIT_NONE */
    struct findings findings;

    /* For each column NULL, or in sparse rows [store.rows]: the number of each row's category, or NO_WORD. */
    uint32_t **slots;
    bool is_learnt; /* the layout comes from this table's training rows, whose `slots` are then set */
};

/* Reads the training files. Unless the layout is a restored one, it also sets the names of the columns. */
bool table_read_training(struct table *table, const struct file_list *files);

/* Reads the test files, finds the layout's columns in them, and sets the splits. */
bool table_read_test(struct table *table, const struct file_list *files);

/* Gives SPLIT_NONE to the rows that have no target, and `split` to the others. `may_lack` is false if all are
 * known to have one. */
bool table_find_targets(struct table *table, uint8_t split, bool may_lack);

/* Moves the rows of `test_fraction` to SSPFW_TEST. */
bool table_hold_out(struct table *table);

/* Sets the roles from the options and from what the cells look like, and finds the rows with a target. */
bool table_assign_roles(struct table *table);

/* In place of table_assign_roles and table_learn, finds a restored layout's columns in the files. */
bool table_match_layout(struct table *table);

/* Sets table->slots[index] to a new array. */
bool table_allocate_slots(struct table *table, uint32_t index);

/* Learns scales, categories and classes from the rows whose split is SSPFW_TRAIN. */
bool table_learn(struct table *table);

/* Encodes the rows into new arrays, which it sets in `packed` for each split that the table has rows of, and
 * counts them. */
bool table_pack(struct table *table, union packed_cell *packed[2], struct split_counts *counts);

void table_free(struct table *table);
