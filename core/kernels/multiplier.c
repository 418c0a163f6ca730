/* Turns a product of plain matrices into calls of the kernels. */
#include "core/kernels/multiplier.h"

#include "core/kernels/kernels.h"

enum {
    BLOCK = 256 /* if the columns of b are not contiguous, b is copied in squares of this side */
};

struct multiplier {
    sspfw_multiplier public; /* first, so that `multiply` can cast it */
    struct kernels kernels;
    float *block;
};

static void multiply_block(const struct multiplier *multiplier, const sspfw_product *whole, int64_t term,
                           int64_t terms, int64_t column, int64_t columns) {
    const sspfw_matrix a = whole->a, b = whole->b;
    const float *corner = b.values + term * b.row_step + column * b.column_step;
    const bool is_contiguous = b.column_step == 1 || whole->columns == 1;
    if (!is_contiguous && b.row_step == 1)
        multiplier->kernels.ops->transpose(multiplier->block, columns, corner, b.column_step, columns, terms);
    else if (!is_contiguous)
        for (int64_t i = 0; i < terms; i++)
            for (int64_t j = 0; j < columns; j++)
                multiplier->block[i * columns + j] = corner[i * b.row_step + j * b.column_step];
    const struct product product = {
        .a = a.values + term * a.column_step,
        .b = is_contiguous ? corner : multiplier->block,
        .c = whole->c + column,
        .rows = {NO_AXIS, NO_AXIS, {(int64_t)whole->rows, .a = a.row_step, .c = whole->c_row_step}},
        .depth = {NO_AXIS, NO_AXIS, {terms, .a = a.column_step, .b = is_contiguous ? b.row_step : columns}},
        .columns = columns,
        .bias = whole->bias && term == 0 ? whole->bias + column : NULL,
        .addend = whole->add || term > 0 ? whole->c + column : NULL};
    multiplier->kernels.multiply(&multiplier->kernels, &product);
}

static void multiply(const sspfw_multiplier *public, const sspfw_product *product) {
    const struct multiplier *multiplier = (const struct multiplier *)public;
    const struct vector_ops *ops = multiplier->kernels.ops;
    const sspfw_matrix a = product->a, b = product->b;
    const int64_t rows = (int64_t)product->rows, depth = (int64_t)product->depth,
                  columns = (int64_t)product->columns;
    if (rows == 0 || columns == 0)
        return;
    if (columns == 1 && !product->add && a.column_step == 1 && a.row_step == depth && b.row_step == 1)
        ops->matvec(product->c, product->c_row_step, product->bias ? *product->bias : 0, a.values, b.values,
                    rows, depth);
    else if (rows == 1 && !product->add && !product->bias && b.column_step == 1 && b.row_step == columns)
        ops->matvec_transposed(product->c, b.values, a.values, a.column_step, depth, columns);
    else if (b.column_step == 1 || columns == 1)
        multiply_block(multiplier, product, 0, depth, 0, columns);
    else
        for (int64_t column = 0; column < columns; column += BLOCK)
            for (int64_t term = 0; term < MAX(depth, 1); term += BLOCK)
                multiply_block(multiplier, product, term, MIN(depth - term, BLOCK), column,
                               MIN(columns - column, BLOCK));
}

const sspfw_multiplier *multiplier_create(const sspfw_host *host, sspfw_model_setup *setup) {
    struct multiplier *multiplier = host->allocate(host, 1, sizeof *multiplier);
    if (!multiplier || kernels_choose(&multiplier->kernels, host, setup) != SSPFW_OK)
        return NULL;
    multiplier->public.multiply = multiply;
    multiplier->block = host->allocate(host, BLOCK * BLOCK, sizeof(float));
    return multiplier->block ? &multiplier->public : NULL;
}
