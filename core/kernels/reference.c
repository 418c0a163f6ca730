/* The matrix product as plain loops, summed in double precision. The tests compare the other kernels with it.
 */
#include "core/kernels/kernels.h"

static double sum_terms(const struct product *product, int64_t row, int64_t column) {
    const struct axis *depth = product->depth;
    double sum = 0;
    for (int64_t i = 0; i < depth[0].count; i++)
        for (int64_t j = 0; j < depth[1].count; j++)
            for (int64_t k = 0; k < depth[2].count; k++)
                sum += (double)product->a[row + i * depth[0].a + j * depth[1].a + k * depth[2].a] *
                       product->b[column + i * depth[0].b + j * depth[1].b + k * depth[2].b];
    return sum;
}

static void multiply_once(const struct product *product) {
    const struct axis *rows = product->rows;
    for (int64_t i = 0; i < rows[0].count; i++)
        for (int64_t j = 0; j < rows[1].count; j++)
            for (int64_t k = 0; k < rows[2].count; k++) {
                const int64_t a_offset = i * rows[0].a + j * rows[1].a + k * rows[2].a;
                const int64_t c_offset = i * rows[0].c + j * rows[1].c + k * rows[2].c;
                for (int64_t column = 0; column < product->columns; column++)
                    product_store(product, c_offset, column, (float)sum_terms(product, a_offset, column));
            }
}

void multiply_reference(const struct kernels *kernels, const struct product *product) {
    (void)kernels;
    struct product current = *product;
    do
        multiply_once(&current);
    while (product_repeat(&current));
}
