/* The tuned product: a tile of c stays in registers while a block of b stays in the first-level cache.
 *
 *     for each block of rows
 *         for each part of the sum
 *             for each panel of columns, copied together first if that pays
 *                 for each tile of rows
 */
#include "plugins/nn/kernels/kernels.h"
#include "plugins/nn/kernels/vector.h"

/* What there is to tune. */
enum {
#if VECTOR_BYTES == 64
    WIDEST = 4,          /* vectors across a tile */
    ACCUMULATORS = 24,   /* vectors in a tile */
    PANEL_FLOATS = 8192, /* of b, in one part and panel */
    ROWS_TO_PACK = 128,  /* with fewer rows, a panel is read where it lies */
#elif VECTOR_BYTES == 32
    WIDEST = 2,
    ACCUMULATORS = 12,
    PANEL_FLOATS = 4096,
    ROWS_TO_PACK = 24,
#else
    WIDEST = 4,
    ACCUMULATORS = 20,
    PANEL_FLOATS = 4096,
    ROWS_TO_PACK = 24,
#endif
    TALLEST = 9, /* each row of a tile takes a general register */
    BLOCK_ROWS = 216
};

/* A width for the last columns, which do not fill a vector. */
#define RAGGED 0

/* One part of the sum, for one panel of columns. */
typedef struct {
    const product *part;
    int64_t column;
    const float *b; /* at `column` */
    int64_t b_steps[AXES];
} panel;

INLINE int tallest(int width) {
    return width * TALLEST <= ACCUMULATORS ? TALLEST : ACCUMULATORS / width;
}

/* From here to `tile`, `height` and `width` are constants, so that loops over them unroll. */
#define FOR_EACH_I_AND_J UNROLLED for (int i = 0; i < height; i++) UNROLLED for (int j = 0; j < width; j++)

/* Hides where a value came from. GCC would rewrite the addresses into a form that needs more registers. */
#define OPAQUE(value) __asm__("" : "+r"(value))

INLINE void accumulate(vector sums[TALLEST][WIDEST], const panel *job, const int64_t *in_a, int height,
                       int width, int64_t lanes) {
    const axis *depth = job->part->depth;
    const int64_t terms = depth[INNER].count, a_step = depth[INNER].a, b_step = job->b_steps[INNER];
    const float *rows[TALLEST];
    UNROLLED for (int i = 0; i < height; i++) {
        rows[i] = job->part->a + in_a[i];
        OPAQUE(rows[i]);
    }
    for (int64_t outer = 0; outer < depth[0].count; outer++)
        for (int64_t middle = 0; middle < depth[1].count; middle++) {
            int64_t at = outer * depth[0].a + middle * depth[1].a;
            const float *b = job->b + outer * job->b_steps[0] + middle * job->b_steps[1];
#if VECTOR_BYTES == 32 /* a term is only 12 multiply-adds here, so the loop itself counts */
#pragma GCC unroll 2
#endif
            for (int64_t left = terms; left > 0; left--, at += a_step, b += b_step) {
                OPAQUE(at);
                OPAQUE(b);
                FOR_EACH_I_AND_J {
                    sums[i][j] += rows[i][at] * load(b + j * LANES, lanes);
                }
            }
        }
}

INLINE void finish(vector sums[TALLEST][WIDEST], const panel *job, const int64_t *in_c, int height, int width,
                   int64_t lanes) {
    const product *part = job->part;
    const int64_t column = job->column;
    if (part->bias)
        FOR_EACH_I_AND_J {
            sums[i][j] += load(part->bias + column + j * LANES, lanes);
        }
    if (part->addend)
        FOR_EACH_I_AND_J {
            sums[i][j] += load(part->addend + column + in_c[i] + j * LANES, lanes);
        }
    if (part->relu)
        FOR_EACH_I_AND_J {
            sums[i][j] = rectify(sums[i][j]);
        }
    if (part->gate)
        FOR_EACH_I_AND_J {
            sums[i][j] = gate(sums[i][j], load(part->gate + column + in_c[i] + j * LANES, lanes));
        }
    float *c = part->c + column;
    FOR_EACH_I_AND_J {
        store(c + in_c[i] + j * LANES, sums[i][j], lanes);
    }
}

INLINE void tile(const panel *job, const int64_t *in_a, const int64_t *in_c, int height, int kind) {
    if (kind > WIDEST || height > tallest(kind))
        return;
    const int width = kind == RAGGED ? 1 : kind;
    const int64_t lanes = kind == RAGGED ? job->part->columns & (LANES - 1) : LANES;
    vector sums[TALLEST][WIDEST];
    FOR_EACH_I_AND_J {
        sums[i][j] = splat(0);
    }
    accumulate(sums, job, in_a, height, width, lanes);
    finish(sums, job, in_c, height, width, lanes);
}

typedef void tile_function(const panel *job, const int64_t *in_a, const int64_t *in_c);

#define EACH_HEIGHT(X, w) X(1, w) X(2, w) X(3, w) X(4, w) X(5, w) X(6, w) X(7, w) X(8, w) X(9, w)
#define EACH_TILE(X) EACH_HEIGHT(X, 0) EACH_HEIGHT(X, 1) EACH_HEIGHT(X, 2) EACH_HEIGHT(X, 3) EACH_HEIGHT(X, 4)
#define DEFINE_TILE(height, width)                                                                           \
    static void tile_##height##_by_##width(const panel *job, const int64_t *in_a, const int64_t *in_c) {     \
        tile(job, in_a, in_c, height, width);                                                                \
    }
#define LIST_TILE(height, width) [width][height] = tile_##height##_by_##width,

EACH_TILE(DEFINE_TILE)
static tile_function *const tiles[][TALLEST + 1] = {EACH_TILE(LIST_TILE)};

/* A narrow panel of a wide b falls into few cache sets, above all if b's width is a power of two. */
static void pack(panel *job, int width, vector *packed) {
    const axis *depth = job->part->depth;
    vector *to = packed;
    for (int64_t i = 0; i < depth[0].count; i++)
        for (int64_t j = 0; j < depth[1].count; j++) {
            const float *from = job->b + i * depth[0].b + j * depth[1].b;
            for (int64_t k = 0; k < depth[INNER].count; k++, from += depth[INNER].b, to += width) {
                UNROLLED for (int v = 0; v < WIDEST; v++) {
                    if (v < width)
                        to[v] = load(from + v * LANES, LANES);
                }
            }
        }
    job->b = (const float *)packed;
    job->b_steps[2] = (int64_t)width * LANES;
    job->b_steps[1] = job->b_steps[2] * depth[2].count;
    job->b_steps[0] = job->b_steps[1] * depth[1].count;
}

static void multiply_block(const product *part, int64_t rows, const int64_t *in_a, const int64_t *in_c) {
    vector packed[PANEL_FLOATS / LANES];
    const axis *depth = part->depth;
    for (int64_t column = 0; column < part->columns;) {
        const int width = (int)next_share((part->columns - column) / LANES, WIDEST);
        panel job = {part, column, part->b + column, {depth[0].b, depth[1].b, depth[2].b}};
        if (width != RAGGED && rows >= ROWS_TO_PACK && part->columns >= 2 * width * LANES)
            pack(&job, width, packed);
        const int64_t most = tallest(width);
        for (int64_t row = 0, height = 0; row < rows; row += height) {
            height = next_share(rows - row, most);
            tiles[width][height](&job, in_a + row, in_c + row);
        }
        column += width == RAGGED ? LANES : width * LANES;
    }
}

void FOR_THIS_WIDTH(multiply)(const kernels *table, const product *job) {
    (void)table;
    const product whole = product_simplify(job);
    const int64_t all_rows = axes_count(whole.rows), vectors = (whole.columns + LANES - 1) / LANES;
    const int64_t most_terms = PANEL_FLOATS / LANES / (vectors < WIDEST ? vectors : WIDEST);
    int64_t in_a[BLOCK_ROWS], in_c[BLOCK_ROWS];
    for (int64_t first = 0, rows = 0; first < all_rows; first += rows) {
        rows = next_share(all_rows - first, BLOCK_ROWS);
        product_find_rows(&whole, first, rows, in_a, in_c);
        product part;
        for (int64_t done = 0; product_next_part(&whole, most_terms, &done, &part);)
            do
                multiply_block(&part, rows, in_a, in_c);
            while (product_repeat(&part));
    }
}
