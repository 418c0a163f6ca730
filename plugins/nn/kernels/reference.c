/* A product as its definition reads, summed in double precision. Tests hold the other paths to it. */
#include "plugins/nn/kernels/kernels.h"

static double sum_terms(const product *job, int64_t row, int64_t column) {
    const axis *depth = job->depth;
    double sum = 0;
    for (int64_t i = 0; i < depth[0].count; i++)
        for (int64_t j = 0; j < depth[1].count; j++)
            for (int64_t k = 0; k < depth[2].count; k++)
                sum += (double)job->a[row + i * depth[0].a + j * depth[1].a + k * depth[2].a] *
                       job->b[column + i * depth[0].b + j * depth[1].b + k * depth[2].b];
    return sum;
}

static void multiply_once(const product *job) {
    const axis *rows = job->rows;
    for (int64_t i = 0; i < rows[0].count; i++)
        for (int64_t j = 0; j < rows[1].count; j++)
            for (int64_t k = 0; k < rows[2].count; k++) {
                const int64_t in_a = i * rows[0].a + j * rows[1].a + k * rows[2].a;
                const int64_t in_c = i * rows[0].c + j * rows[1].c + k * rows[2].c;
                for (int64_t column = 0; column < job->columns; column++)
                    product_finish(job, in_c, column, (float)sum_terms(job, in_a, column));
            }
}

void multiply_reference(const kernels *table, const product *job) {
    (void)table;
    product each = *job;
    do
        multiply_once(&each);
    while (product_repeat(&each));
}
