/* The matrix product that hand-written models call, against three loops. */
#include <sspfw/random.h>

#include "tests/unit/graph/subject.h"

enum {
    ORDERS = 7
};

/* Small whole numbers, whose sums are exact in any order. */
static float *whole_numbers(struct arena *arena, int64_t count, uint64_t *stream) {
    float *values = arena_alloc(arena, (uint64_t)count, sizeof(float));
    for (int64_t i = 0; i < count; i++)
        values[i] = (float)sspfw_random_below(stream, 9) - 4;
    return values;
}

/* Row-major or transposed, with or without gaps; with gaps everywhere; backwards; or one row repeated. */
static sspfw_matrix matrix(struct arena *arena, int64_t rows, int64_t columns, int order, uint64_t *stream) {
    const int64_t steps[ORDERS][2] = {
        {columns, 1},   {1, rows}, {columns + 3, 1}, {1, rows + 3}, {2 * columns + 1, 2},
        {-columns, -1}, {0, 1}};
    const int64_t row_step = steps[order][0], column_step = steps[order][1];
    const int64_t last = rows && columns ? (rows - 1) * row_step + (columns - 1) * column_step : 0;
    const float *values = whole_numbers(arena, (last < 0 ? -last : last) + 1, stream);
    return (sspfw_matrix){values + (last < 0 ? -last : 0), row_step, column_step};
}

static bool multiplies(const sspfw_multiplier *multiplier, const int64_t *sizes, int orders,
                       uint64_t *stream) {
    struct arena arena = {0};
    const int64_t rows = sizes[0], depth = sizes[1], columns = sizes[2];
    const uint64_t variant = sspfw_random_bits(stream);
    const int64_t step = columns + (variant & 1 ? 2 : 0);
    const sspfw_matrix a = matrix(&arena, rows, depth, orders / ORDERS, stream);
    const sspfw_matrix b = matrix(&arena, depth, columns, orders % ORDERS, stream);
    const float *bias = variant & 2 ? whole_numbers(&arena, columns, stream) : NULL;
    const float *before = whole_numbers(&arena, rows * step, &(uint64_t){variant});
    float *c = whole_numbers(&arena, rows * step, &(uint64_t){variant});
    const bool adds = variant & 4;
    multiplier->multiply(multiplier, &(sspfw_product){(uint64_t)rows, (uint64_t)depth, (uint64_t)columns, a,
                                                      b, c, step, bias, adds});
    bool same = true;
    for (int64_t i = 0; i < rows; i++)
        for (int64_t j = 0; j < step; j++) {
            float sum =
                (adds || j >= columns ? before[i * step + j] : 0) + (bias && j < columns ? bias[j] : 0);
            for (int64_t k = 0; k < depth && j < columns; k++)
                sum += a.values[i * a.row_step + k * a.column_step] *
                       b.values[k * b.row_step + j * b.column_step];
            same &= c[i * step + j] == sum;
        }
    arena_free(&arena);
    return same;
}

void test_the_multiplier_takes_any_steps(void) {
    static const int64_t sizes[][3] = {{7, 19, 35}, {1, 19, 35}, {35, 19, 1},  {7, 1, 5},
                                       {1, 1, 1},   {1, 40, 1},  {3, 0, 5},    {1, 0, 5},
                                       {3, 0, 1},   {0, 3, 5},   {2, 259, 261}};
    uint64_t stream = 1;
    for (const char *const *kernels = kernel_paths(); *kernels; kernels++) {
        struct subject *subject = subject_start(
            (struct subject_plan){.model = "mlp",
                                  .kernels = *kernels,
                                  .data = {.task = SSPFW_REGRESSION, .features = 1, .outputs = 1},
                                  .max_rows = 1});
        const sspfw_multiplier *multiplier = subject->model.setup.new_multiplier(&subject->model.setup);
        for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++)
            for (int turn = 0; turn < ORDERS * ORDERS * (sizes[i][1] < 100 ? 4 : 1); turn++)
                CU_ASSERT(multiplies(multiplier, sizes[i], turn % (ORDERS * ORDERS), &stream));
        subject_stop(subject);
    }
}
