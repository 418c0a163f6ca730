/* The cells of a batch that `predict --keep` copies to its output. */
#pragma once

#include "plugins/datasets/table/encoder.h"

/* Start it as {0}. */
struct kept_cells {
    const sspfw_host *host;
    uint32_t count;
    uint32_t *positions;   /* of the kept columns in the file */
    struct buffer text;    /* the cells, each ended by a zero byte */
    struct buffer offsets; /* size_t [rows, count]: where each starts in `text` */
};

/* Finds the columns input->keep in a file that the encoder is bound to. The cells of earlier rows stay. */
bool kept_bind(struct kept_cells *kept, const sspfw_input *input, const struct encoder *encoder,
               const struct heading *heading);

/* Starts a new batch. */
void kept_clear(struct kept_cells *kept);

/* `cells` are all of a row's, in the file's order. */
bool kept_add_row(struct kept_cells *kept, const char *const *cells);

const char *kept_text(const struct kept_cells *kept, uint64_t row, uint32_t index);

void kept_free(struct kept_cells *kept);
