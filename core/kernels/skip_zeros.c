/* The product for an a with many zeros, such as the output of a ReLU, or images with a black background.
 *
 * A tile is one row of c, which adds up only the terms whose a is not 0. It adds them in the order of
 * multiply.c, so both files give the same results, and the choice between them changes only the speed. */
#include "core/kernels/tile.h"

enum {
    WIDTH = 8,        /* vectors across a tile: enough sums to hide the latency of a multiply-add */
    PANEL_TERMS = 64, /* a panel of b stays in the first-level cache, and a mask has a bit for each term */
    MAX_PANELS = 4,   /* in one part of the sum */
    MIN_TERMS = 16,
    LINE_FLOATS = 16, /* in a cache line */

    /* A few rows are looked at first, so that an a with hardly any zeros costs next to nothing. */
    SAMPLED_ROWS = 16,
    MAX_SAMPLED_PERCENT = 90,

/* Each multiply-add needs a load here, so skipping pays only if at most this share of a is not 0. */
#if VECTOR_BYTES == 64
    MAX_PERCENT = 72,
#elif VECTOR_BYTES == 32
    MAX_PERCENT = 80,
#else
    MAX_PERCENT = 55,
#endif
    PACKING_ROWS = 5 /* packing a panel takes as long as multiplying it by this many rows */
};

/* A block of rows, with its sum cut into panels. */
struct block {
    const struct product *part;
    const int64_t *a_offsets, *c_offsets;
    int64_t rows, panels;
    int64_t panel_terms;                            /* the last panel may have fewer */
    uint64_t masks[MAX_PANELS][BLOCK_ROWS + LANES]; /* for each row, the panel's terms whose a is not 0 */
};

static int64_t terms_of(const struct block *block, int64_t panel) {
    return MIN(block->panel_terms, block->part->depth[INNER].count - panel * block->panel_terms);
}

/* Returns a bit for each lane that is not 0, NaNs included. */
INLINE uint64_t nonzero_lanes(vector x) {
#if VECTOR_BYTES == 64
    return _mm512_cmp_ps_mask(x, splat(0), _CMP_NEQ_UQ);
#elif VECTOR_BYTES == 32
    return (uint32_t)_mm256_movemask_ps((vector)(x != 0));
#else
    const int_vector bits = (x != 0) & (int_vector){1, 2, 4, 8};
    return (uint32_t)(bits[0] | bits[1] | bits[2] | bits[3]);
#endif
}

/* The mask of one row whose terms are contiguous. */
INLINE uint64_t mask_of_row(const float *a, int64_t terms) {
    uint64_t mask = 0;
    UNROLLED for (int term = 0; term < PANEL_TERMS; term += LANES) {
        if (term < terms)
            mask |= nonzero_lanes(load(a + term, terms - term)) << term;
    }
    return mask;
}

/* The masks of contiguous rows, one in each lane, for up to 32 terms from `first` to before `end`. */
INLINE int_vector masks_of_lanes(const float *a, int64_t step, int64_t first, int64_t end, int64_t rows) {
    uint_vector masks = {0};
    for (int64_t term = end - 1; term >= first; term--)
        masks = masks + masks - (uint_vector)(load(a + term * step, rows) != 0); /* true is -1 */
    return (int_vector)masks;
}

/* Finds a panel's masks for the first `rows` rows, and returns how many bits they have set. */
static int64_t find_masks(struct block *block, int64_t panel, int64_t rows) {
    const int64_t step = block->part->depth[INNER].a, terms = terms_of(block, panel);
    const float *a = block->part->a + panel * block->panel_terms * step;
    uint64_t *masks = block->masks[panel];
    if (step == 1)
        for (int64_t row = 0; row < rows; row++)
            masks[row] = mask_of_row(a + block->a_offsets[row], terms);
    else
        for (int64_t row = 0; row < rows; row += LANES) {
            const float *first = a + block->a_offsets[row];
            const int_vector low = masks_of_lanes(first, step, 0, MIN(terms, 32), rows - row),
                             high = masks_of_lanes(first, step, 32, terms, rows - row);
            store(masks + row, (vector)SHUFFLE(low, high, LOW_HALVES), LANES);
            store(masks + row + LANES / 2, (vector)SHUFFLE(low, high, HIGH_HALVES), LANES);
        }
    int64_t nonzeros = 0;
    for (int64_t row = 0; row < rows; row++)
        nonzeros += __builtin_popcountll(masks[row]);
    return nonzeros;
}

/* Masks can be found for a sum along one axis, if either the terms or the rows are contiguous in a. */
static bool has_suitable_shape(const struct product *part, int64_t rows) {
    const struct axis depth = part->depth[INNER], row = part->rows[INNER];
    return part->columns >= WIDTH * LANES && rows >= SAMPLED_ROWS && depth.count >= MIN_TERMS &&
           depth.count <= MAX_PANELS * PANEL_TERMS && depth.count == axes_count(part->depth) &&
           (depth.a == 1 || (row.a == 1 && row.count == axes_count(part->rows)));
}

/* If it returns true, it has found all the masks. */
static bool has_enough_zeros(struct block *block) {
    if (100 * find_masks(block, 0, SAMPLED_ROWS) > MAX_SAMPLED_PERCENT * block->panel_terms * SAMPLED_ROWS)
        return false;
    const int64_t terms = block->part->depth[INNER].count;
    int64_t cost = PACKING_ROWS * terms;
    for (int64_t panel = 0; panel < block->panels; panel++)
        cost += find_masks(block, panel, block->rows);
    return 100 * cost <= MAX_PERCENT * block->rows * terms;
}

/* Copies a panel to contiguous memory, and tells whether it is all finite. If not, its terms must not be
 * skipped, since 0 times an infinity or a NaN is a NaN. */
static bool pack(vector *packed, const float *b, int64_t step, int64_t terms) {
    vector zeros[WIDTH] = {{0}};
    for (int64_t term = 0; term < terms; term++) {
        UNROLLED for (int j = 0; j < WIDTH; j++) {
            const vector x = load(b + term * step + j * LANES, LANES);
            packed[term * WIDTH + j] = x;
            zeros[j] += x * 0;
        }
    }
    UNROLLED for (int j = 1; j < WIDTH; j++) {
        zeros[0] += zeros[j];
    }
    return nonzero_lanes(zeros[0]) == 0;
}

INLINE void accumulate(vector *sums, const float *a, int64_t step, const vector *packed, uint64_t mask) {
    for (; mask != 0; mask &= mask - 1) {
        const int64_t term = (uint32_t)__builtin_ctzll(mask);
        const vector *b = packed + term * WIDTH;
        OPAQUE(b);
        UNROLLED for (int j = 0; j < WIDTH; j++) {
            sums[j] += a[term * step] * b[j];
        }
    }
}

/* Prefetches one term's row of a panel. */
INLINE void prefetch_term(const float *b, int64_t offset) {
    UNROLLED for (int j = 0; j < WIDTH * LANES; j += LINE_FLOATS) {
        prefetch_ahead(b, offset + j);
    }
}

/* Computes WIDTH vectors of each row. If b is not finite there, it writes nothing and returns false. */
static bool multiply_columns(const struct block *block, int64_t column) {
    const struct product *part = block->part;
    const struct axis depth = part->depth[INNER];
    vector packed[PANEL_TERMS * WIDTH], carried[BLOCK_ROWS][WIDTH];
    for (int64_t panel = 0; panel < block->panels; panel++) {
        const int64_t first = panel * block->panel_terms, terms = terms_of(block, panel);
        const float *a = part->a + first * depth.a, *b = part->b + first * depth.b + column;
        if (!pack(packed, b, depth.b, terms))
            return false;
        for (int64_t row = 0; row < block->rows; row++) {
            if (row < terms) /* the terms that follow are those of the next panel or the next part */
                prefetch_term(b, (terms + row) * depth.b);
            vector sums[WIDTH];
            UNROLLED for (int j = 0; j < WIDTH; j++) {
                sums[j] = panel > 0 ? carried[row][j] : splat(0);
            }
            accumulate(sums, a + block->a_offsets[row], depth.a, packed, block->masks[panel][row]);
            if (panel == block->panels - 1) {
                apply_epilogue(sums, part, column, block->c_offsets + row, 1, WIDTH, LANES);
                continue;
            }
            UNROLLED for (int j = 0; j < WIDTH; j++) {
                carried[row][j] = sums[j];
            }
        }
    }
    return true;
}

int64_t FOR_THIS_WIDTH(multiply_skipping_zeros)(const struct product *part, int64_t rows,
                                                const int64_t *a_offsets, const int64_t *c_offsets) {
    if (!has_suitable_shape(part, rows))
        return 0;
    const int64_t terms = part->depth[INNER].count;
    struct block block; /* an initializer would clear the masks */
    block.part = part;
    block.a_offsets = a_offsets;
    block.c_offsets = c_offsets;
    block.rows = rows;
    block.panels = (terms + PANEL_TERMS - 1) / PANEL_TERMS;
    block.panel_terms = (terms + block.panels - 1) / block.panels;
    int64_t column = 0;
    if (has_enough_zeros(&block))
        while (column + WIDTH * LANES <= part->columns && multiply_columns(&block, column))
            column += WIDTH * LANES;
    return column;
}
