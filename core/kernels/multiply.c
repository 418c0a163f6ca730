/* The tuned product: a tile of c stays in registers while a block of b stays in the first-level cache.
 *
 *     for each block of rows
 *         for each part of the sum
 *             for each panel of columns, copied together first if that pays
 *                 for each tile of rows
 */
#include "core/kernels/kernels.h"
#include "core/kernels/tile.h"

/* The block sizes, tuned for each width of vector. */
enum {
#if VECTOR_BYTES == 64
    MAX_WIDTH = 4,          /* the most vectors across a tile */
    ACCUMULATORS = 24,      /* vectors in a tile */
    PANEL_FLOATS = 8192,    /* floats of b in one panel */
    MIN_ROWS_TO_PACK = 128, /* with fewer rows, a panel is read in place */
#elif VECTOR_BYTES == 32
    MAX_WIDTH = 2,
    ACCUMULATORS = 12,
    PANEL_FLOATS = 4096,
    MIN_ROWS_TO_PACK = 24,
#else
    MAX_WIDTH = 4,
    ACCUMULATORS = 20,
    PANEL_FLOATS = 4096,
    MIN_ROWS_TO_PACK = 24,
#endif
    MAX_HEIGHT = 9 /* each row of a tile takes a general register */
};

/* The width of a tile for the last columns, which do not fill a vector. */
#define PARTIAL_VECTOR 0

/* A panel: the block of b for one part of the sum and one tile's width of columns. */
struct panel {
    const struct product *part;
    int64_t column;
    const float *b; /* the panel's first float, in b or in its packed copy */
    int64_t b_steps[AXES];
};

INLINE int max_tile_height(int width) {
    return width * MAX_HEIGHT <= ACCUMULATORS ? MAX_HEIGHT : ACCUMULATORS / width;
}

INLINE void accumulate(vector *sums, const struct panel *panel, const int64_t *a_offsets, int height,
                       int width, int64_t lanes) {
    const struct axis *depth = panel->part->depth;
    const int64_t terms = depth[INNER].count, a_step = depth[INNER].a, b_step = panel->b_steps[INNER];
    const float *rows[MAX_HEIGHT];
    UNROLLED for (int i = 0; i < height; i++) {
        rows[i] = panel->part->a + a_offsets[i];
        OPAQUE(rows[i]);
    }
    for (int64_t outer = 0; outer < depth[0].count; outer++)
        for (int64_t middle = 0; middle < depth[1].count; middle++) {
            int64_t at = outer * depth[0].a + middle * depth[1].a;
            const float *b = panel->b + outer * panel->b_steps[0] + middle * panel->b_steps[1];
#if VECTOR_BYTES == 32 /* a term is only 12 multiply-adds here, so the loop's overhead matters */
#pragma GCC unroll 2
#endif
            for (int64_t remaining = terms; remaining > 0; remaining--, at += a_step, b += b_step) {
                OPAQUE(at);
                OPAQUE(b);
                FOR_EACH_I_AND_J {
                    sums[i * width + j] += rows[i][at] * load(b + j * LANES, lanes);
                }
            }
        }
}

INLINE void compute_tile(const struct panel *panel, const int64_t *a_offsets, const int64_t *c_offsets,
                         int height, int vectors) {
    if (vectors > MAX_WIDTH || height > max_tile_height(vectors))
        return;
    const int width = vectors == PARTIAL_VECTOR ? 1 : vectors;
    const int64_t lanes = vectors == PARTIAL_VECTOR ? panel->part->columns & (LANES - 1) : LANES;
    vector sums[MAX_HEIGHT * MAX_WIDTH];
    FOR_EACH_I_AND_J {
        sums[i * width + j] = splat(0);
    }
    accumulate(sums, panel, a_offsets, height, width, lanes);
    apply_epilogue(sums, panel->part, panel->column, c_offsets, height, width, lanes);
}

typedef void tile_function(const struct panel *panel, const int64_t *a_offsets, const int64_t *c_offsets);

#define EACH_HEIGHT(X, w) X(1, w) X(2, w) X(3, w) X(4, w) X(5, w) X(6, w) X(7, w) X(8, w) X(9, w)
#define EACH_TILE(X) EACH_HEIGHT(X, 0) EACH_HEIGHT(X, 1) EACH_HEIGHT(X, 2) EACH_HEIGHT(X, 3) EACH_HEIGHT(X, 4)
#define DEFINE_TILE(height, width)                                                                           \
    static void tile_##height##_by_##width(const struct panel *panel, const int64_t *a_offsets,              \
                                           const int64_t *c_offsets) {                                       \
        compute_tile(panel, a_offsets, c_offsets, height, width);                                            \
    }
#define LIST_TILE(height, width) [width][height] = tile_##height##_by_##width,

EACH_TILE(DEFINE_TILE)
static tile_function *const tiles[][MAX_HEIGHT + 1] = {EACH_TILE(LIST_TILE)};

/* Copies a panel to contiguous memory. In place, a narrow panel of a wide b falls into few cache sets, above
 * all if b's width is a power of two. */
static void pack(struct panel *panel, int width, vector *packed) {
    const struct axis *depth = panel->part->depth;
    vector *to = packed;
    for (int64_t i = 0; i < depth[0].count; i++)
        for (int64_t j = 0; j < depth[1].count; j++) {
            const float *from = panel->b + i * depth[0].b + j * depth[1].b;
            for (int64_t k = 0; k < depth[INNER].count; k++, from += depth[INNER].b, to += width) {
                UNROLLED for (int v = 0; v < MAX_WIDTH; v++) {
                    if (v < width)
                        to[v] = load(from + v * LANES, LANES);
                }
            }
        }
    panel->b = (const float *)packed;
    panel->b_steps[2] = (int64_t)width * LANES;
    panel->b_steps[1] = panel->b_steps[2] * depth[2].count;
    panel->b_steps[0] = panel->b_steps[1] * depth[1].count;
}

static void multiply_block(const struct product *part, int64_t rows, const int64_t *a_offsets,
                           const int64_t *c_offsets) {
    vector packed[PANEL_FLOATS / LANES];
    const struct axis *depth = part->depth;
    int64_t column = FOR_THIS_WIDTH(multiply_skipping_zeros)(part, rows, a_offsets, c_offsets);
    while (column < part->columns) {
        const int width = (int)next_block_size((part->columns - column) / LANES, MAX_WIDTH);
        struct panel panel = {part, column, part->b + column, {depth[0].b, depth[1].b, depth[2].b}};
        if (width != PARTIAL_VECTOR && rows >= MIN_ROWS_TO_PACK && part->columns >= 2 * width * LANES)
            pack(&panel, width, packed);
        const int64_t max_height = max_tile_height(width);
        for (int64_t row = 0, height = 0; row < rows; row += height) {
            height = next_block_size(rows - row, max_height);
            tiles[width][height](&panel, a_offsets + row, c_offsets + row);
        }
        column += width == PARTIAL_VECTOR ? LANES : width * LANES;
    }
}

void FOR_THIS_WIDTH(multiply)(const struct kernels *kernels, const struct product *product) {
    (void)kernels;
    const struct product simplified = product_simplify(product);
    const int64_t all_rows = axes_count(simplified.rows), vectors = (simplified.columns + LANES - 1) / LANES;
    const int64_t max_terms = PANEL_FLOATS / LANES / MIN(vectors, MAX_WIDTH);
    int64_t a_offsets[BLOCK_ROWS], c_offsets[BLOCK_ROWS];
    for (int64_t first = 0, rows = 0; first < all_rows; first += rows) {
        rows = next_block_size(all_rows - first, BLOCK_ROWS);
        product_find_rows(&simplified, first, rows, a_offsets, c_offsets);
        struct product part;
        for (int64_t done = 0; product_next_part(&simplified, max_terms, &done, &part);)
            do
                multiply_block(&part, rows, a_offsets, c_offsets);
            while (product_repeat(&part));
    }
}
