/* The working set of a sparse push: all of the dense tensors, and the rows of sparse tensors that its batches
 * touch.
 *
 * A model with `touch` says which rows those are. In any other, row r belongs to column r of the data. The
 * columns are then renumbered from 0 as they first occur, so that a step works on a few kilobytes however
 * large the model is. */
#pragma once

#include "core/model/model.h"

/* Zero-initialize it. */
struct working_set {
    uint64_t *indices; /* of the weights, each listed once */
    uint64_t count, capacity;

    /* With renumbering, `indices` has the tensors in order, with `rows` rows of each sparse one. Checkpoints
     * leave out the members from here on, so after a resume `steps` is 0 until the set is found again. */
    uint64_t rows;
    uint32_t *columns; /* the new column numbers of all batches' entries, one after another */
    uint64_t *starts;  /* where each step's entries start in `columns` */
    uint64_t entries, entry_capacity, steps, step_capacity;
};

/* One thread's scratch memory for finding working sets. Zero-initialize it. Must not move once created. */
struct index_collector {
    sspfw_rows marker;               /* first, so that `mark` can cast it to the collector */
    struct model *model;             /* its instance's arena also holds the collector's memory */
    struct working_set *working_set; /* the one being found */
    struct arena *set_arena;         /* the memory of that set */
    uint8_t *marked;                 /* with `touch`: a bit for each weight */

    /* With renumbering: a hash table of the columns' new numbers, in which an empty cell has all bits set,
     * and the columns in the order of those numbers. */
    uint32_t *table, *columns;
    uint64_t table_capacity, column_capacity;
    int table_bits;
};

static inline bool model_is_renumbered(const struct model *model) {
    return !model->callbacks.touch;
}

void index_collector_create(struct index_collector *collector, struct model *model);

/* Call working_set_begin, then working_set_add_batch with each step's batch in the model, then
 * working_set_end. */
void working_set_begin(struct index_collector *collector, struct working_set *working_set,
                       struct arena *arena);
bool working_set_add_batch(struct index_collector *collector, struct error *error);
void working_set_end(struct index_collector *collector);

/* Gives the batch of that step of the push its new column numbers. */
void working_set_renumber(const struct working_set *working_set, uint64_t step, sspfw_batch *batch);

/* How many floats of a tensor a renumbered working set has. The model sees them as its first ones. */
static inline uint64_t working_set_floats(const struct working_set *working_set,
                                          const struct tensor *tensor) {
    const uint32_t flags = tensor->declared.flags;
    return flags & SSPFW_TENSOR_BUFFER   ? 0
           : flags & SSPFW_TENSOR_SPARSE ? working_set->rows * tensor->declared.row_width
                                         : tensor->extent;
}
