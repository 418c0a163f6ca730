/* A model's large sparse tensors, left in a mapped weights file until a batch uses their rows. */
#pragma once

#include <sys/stat.h>

#include "core/model/model.h"
#include "core/store/safetensors.h"

/* Zero-initialize it. Must not move once opened. */
struct mapped_tables {
    sspfw_rows marker; /* first, so that the rest is found from what the model's `touch` is given */
    struct model *model;
    const struct safetensors *file;
    struct stat opened; /* the file's status when it was mapped */
    const unsigned char *file_bytes;
    float *weights;
    uint64_t weight_count;
    struct mapped_table *tables;
    uint64_t count;

    /* These are valid while a batch's rows are fetched. */
    struct error *error;
    bool file_checked;

    struct arena arena;
};

/* Allocates `values` and loads them as weights_load does, except for the large sparse tensors. The model and
 * the file must outlive `mapped`. Close it whatever the result. */
bool mapped_tables_open(struct mapped_tables *mapped, struct model *model, const struct safetensors *file,
                        struct parameters *values, struct error *error);

/* Brings in the rows that the model's current batch uses. Does nothing if no tensor is mapped. */
bool mapped_tables_fetch(struct mapped_tables *mapped, struct error *error);

void mapped_tables_close(struct mapped_tables *mapped);
