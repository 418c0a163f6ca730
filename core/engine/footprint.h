/* Finding which weights a sparse push covers: all of the dense tensors, and the rows that its batches touch.
 *
 * A model with `touch` says which rows those are. In any other, row r belongs to column r of the data. The
 * columns are then renumbered from 0 as they first occur, so that a step works on a few kilobytes however
 * large the model is. */
#ifndef CORE_ENGINE_FOOTPRINT_H
#define CORE_ENGINE_FOOTPRINT_H

#include "core/engine/model.h"

/* Start it as {0}. */
struct footprint {
    uint64_t *indices; /* each once */
    uint64_t count, capacity;

    /* With renumbering, `indices` has the tensors in order, with `rows` rows of each sparse one. Checkpoints
     * leave the rest out, so after a resume `steps` is 0 until the footprint is found again. */
    uint64_t rows;
    uint32_t *columns; /* the new numbers of all batches' entries, one after another */
    uint64_t *starts;  /* of each step's in there */
    uint64_t entries, entry_capacity, steps, step_capacity;
};

/* One thread's means of finding them. Start it as {0}. Must not move once created. */
struct surveyor {
    sspfw_rows marker; /* first, so that `mark` finds the whole from it */
    struct model *net;
    struct arena arena;
    struct footprint *found;
    struct arena *found_memory;
    uint8_t *marked; /* with `touch`: a bit for each weight */

    /* With renumbering: a hash table from a column to its new number, and the columns in the order of those.
     */
    struct renaming *table;
    uint32_t *seen;
    uint64_t table_capacity, seen_capacity;
    int table_bits;
};

static inline bool model_is_renumbered(const struct model *owner) {
    return !owner->plugin.source->as.model.touch;
}

void surveyor_create(struct surveyor *made, struct model *net);

/* Begin, then add each step's batch while it is in the model, then end. */
void footprint_begin(struct surveyor *finder, struct footprint *found, struct arena *arena);
bool footprint_add(struct surveyor *finder, struct error *error);
void footprint_end(struct surveyor *finder);

/* Gives the batch of that step of the push its new column numbers. */
void footprint_renumber(const struct footprint *covered, uint64_t step, sspfw_batch *batch);

/* How many floats of a tensor a renumbered footprint has. They stand for the tensor's first ones. */
static inline uint64_t footprint_share(const struct footprint *covered, const struct tensor *which) {
    const uint32_t flags = which->declared.flags;
    return flags & SSPFW_TENSOR_BUFFER   ? 0
           : flags & SSPFW_TENSOR_SPARSE ? covered->rows * which->declared.row_width
                                         : which->extent;
}

void surveyor_destroy(struct surveyor *finder);

#endif
