/* The kernels on their own, at sizes that fill no vector, tile or block. */
#include "core/graph/operators/bands.h"
#include "core/kernels/kernels.h"
#include "tests/unit/unit.h"

#include <float.h>
#include <sspfw/random.h>
#include <stdlib.h>
#include <string.h>

#define EACH_TABLE(name) for (const struct kernels *(name) = tuned_tables(); (name)->ops; (name)++)

static const struct kernels *tuned_tables(void) {
#if defined(__x86_64__)
    static const struct kernels tables[] = {
        {multiply_64, &ops_64, NULL}, {multiply_32, &ops_32, NULL}, {multiply_reference, &ops_16, NULL}, {0}};
    return tables + !__builtin_cpu_supports("avx512f") + !__builtin_cpu_supports("avx2");
#else
    static const struct kernels tables[] = {{multiply_16, &ops_16, NULL}, {0}};
    return tables;
#endif
}

/* Small whole numbers, whose sums are exact in any order. The array has no slack, for the sanitizer's sake.
 */
static float *whole_numbers(int64_t count, uint64_t stream) {
    float *values = malloc((size_t)(count > 0 ? count : 1) * sizeof(float));
    if (!values)
        abort();
    for (int64_t i = 0; i < count; i++)
        values[i] = (float)sspfw_random_below(&stream, 9) - 4;
    return values;
}

static bool same_floats(const float *found, const float *wanted, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        if (found[i] != wanted[i])
            return false;
    return true;
}

/* The bits of `variant` choose gaps between the axes, and each of the four finishing touches. */
static void check_product(const int64_t *rows, const int64_t *depth, int64_t columns, uint64_t variant) {
    struct product product = {.columns = columns, .relu = variant & 1};
    int64_t a = 1, b = columns, c = columns;
    const int64_t gap = variant & 16 ? 3 : 0;
    for (int i = INNER; i >= 0; i--) {
        product.depth[i] = (struct axis){depth[i], .a = a, .b = b};
        a = a * depth[i] + gap;
        b = b * depth[i] + gap;
    }
    for (int i = INNER; i >= 0; i--) {
        product.rows[i] = (struct axis){rows[i], .a = a, .c = c};
        a = a * rows[i] + gap;
        c = c * rows[i] + gap;
    }
    float *arrays[] = {whole_numbers(a, 1), whole_numbers(b, 2), whole_numbers(columns, 3),
                       whole_numbers(c, 4), whole_numbers(c, 5), whole_numbers(c, 6)};
    product.a = arrays[0];
    product.b = arrays[1];
    product.bias = variant & 2 ? arrays[2] : NULL;
    product.addend = variant & 4 ? arrays[3] : NULL;
    product.relu_output = variant & 8 ? arrays[4] : NULL;
    product.c = arrays[5];
    multiply_reference(NULL, &product);
    EACH_TABLE(kernels) {
        if (kernels->multiply == multiply_reference)
            continue;
        product.c = whole_numbers(c, 6);
        kernels->multiply(kernels, &product);
        CU_ASSERT(same_floats(product.c, arrays[5], c));
        free(product.c);
    }
    for (size_t i = 0; i < sizeof arrays / sizeof *arrays; i++)
        free(arrays[i]);
}

static void test_every_tile_matches_the_reference(void) {
    uint64_t stream = 1;
    for (int64_t rows = 1; rows <= 10; rows++)
        for (int64_t columns = 1; columns <= 83; columns++)
            check_product((int64_t[]){1, 1, rows}, (int64_t[]){2, 1, 3}, columns, sspfw_random_bits(&stream));
}

static void test_blocked_products_match_the_reference(void) {
    static const int64_t cases[][7] = {{1, 1, 3, 1, 1, 1100, 21}, {2, 3, 2, 3, 2, 300, 70},
                                       {1, 2, 2, 2, 90, 7, 65},   {1, 1, 5, 70, 3, 3, 33},
                                       {7, 9, 8, 1, 2, 3, 19},    {1, 13, 10, 2, 2, 35, 130},
                                       {3, 2, 9, 2, 0, 5, 35},    {1, 1, 9, 200, 2, 1, 48}};
    static const uint64_t variants[] = {0, 3, 12 + 16, 15 + 16};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        for (size_t j = 0; j < sizeof variants / sizeof *variants; j++)
            check_product(cases[i], cases[i] + AXES, cases[i][6], variants[j]);
}

/* Fractions, whose sums depend on their order. About `zero_percent` of them are 0. */
static float *fractions(int64_t count, uint64_t zero_percent, uint64_t stream) {
    float *values = whole_numbers(count, stream);
    for (int64_t i = 0; i < count; i++)
        values[i] = sspfw_random_below(&stream, 100) < zero_percent ? 0 : (float)sspfw_random_normal(&stream);
    return values;
}

/* Zeros are skipped only in products of many rows, so each row on its own shows the result of skipping none.
 * The bits of `variant` choose a transposed a, the epilogue, an infinity in b and a NaN in a. */
static void check_skipping(const struct kernels *kernels, int64_t rows, int64_t terms, int64_t columns,
                           uint64_t variant) {
    float *a = fractions(rows * terms, 75, 1), *b = fractions(terms * columns, 0, 2),
          *bias = fractions(columns, 0, 3), *outputs = fractions(rows * columns, 0, 4),
          *together = fractions(rows * columns, 0, 5), *alone = fractions(rows * columns, 0, 5);
    if (variant & 8)
        b[terms * columns - columns / 3] = INFINITY;
    if (variant & 16)
        a[rows * terms / 2] = NAN;
    struct product product = {.a = a,
                              .b = b,
                              .c = together,
                              .rows = {NO_AXIS, NO_AXIS, {rows, .a = variant & 1 ? 1 : terms, .c = columns}},
                              .depth = {NO_AXIS, NO_AXIS, {terms, .a = variant & 1 ? rows : 1, .b = columns}},
                              .columns = columns,
                              .bias = variant & 2 ? bias : NULL,
                              .relu = variant & 2,
                              .addend = variant & 4 ? together : NULL,
                              .relu_output = variant & 4 ? outputs : NULL};
    kernels->multiply(kernels, &product);
    product.c = alone;
    product.addend = variant & 4 ? alone : NULL;
    product.repeats = (struct axis){rows - 1, .a = product.rows[INNER].a, .c = columns};
    product.rows[INNER].count = 1;
    kernels->multiply(kernels, &product);
    int64_t same = 0, nans = 0;
    for (int64_t i = 0; i < rows * columns; i++) {
        same += together[i] == alone[i] || (isnan(together[i]) && isnan(alone[i]));
        nans += isnan(together[i]) != 0;
    }
    CU_ASSERT_EQUAL(same, rows * columns);
    CU_ASSERT_EQUAL(nans > 0, variant >= 8);
    free(a), free(b), free(bias), free(outputs), free(together), free(alone);
}

static void test_skipping_zeros_changes_no_result(void) {
    static const int64_t cases[][3] = {
        {16, 16, 128}, {37, 33, 131}, {23, 64, 270}, {19, 301, 129}, {221, 67, 128}};
    static const uint64_t variants[] = {0, 1, 2 + 1, 4, 8, 8 + 4 + 1, 16 + 2, 16 + 1};
    EACH_TABLE(kernels) {
        for (size_t i = 0; i < sizeof cases / sizeof *cases && kernels->multiply != multiply_reference; i++)
            for (size_t j = 0; j < sizeof variants / sizeof *variants; j++)
                check_skipping(kernels, cases[i][0], cases[i][1], cases[i][2], variants[j]);
    }
}

/* Walks the bands as bands.h describes them. Each member must come once, with exactly its terms. */
static bool bands_are_exact(const struct conv_axis *side, enum conv_pass pass) {
    const int64_t stride = side->stride;
    const struct band by_member[] = {
        {.input = stride, .output = 1}, {.input = 1, .tap = 1}, {.input = stride, .output = 1}};
    const struct band by_term[] = {
        {.input = 1, .tap = 1}, {.input = stride, .output = 1}, {.output = -1, .tap = stride}};
    const int64_t members[] = {side->outputs, side->taps, side->inputs};
    int64_t pairs = 0;
    uint64_t seen = 0;
    for (int64_t output = 0; output < side->outputs; output++)
        for (int64_t input = output * stride - side->padding, tap = 0; tap < side->taps; tap++, input++)
            pairs += input >= 0 && input < side->inputs;
    struct band bands[32];
    const int64_t count = bands_find(side, pass, bands);
    for (const struct band *at = bands; at < bands + count; at++)
        for (int64_t m = 0; m < at->length; m++) {
            const int64_t member[] = {at->output + m, at->tap + m, at->input + m * stride};
            seen += UINT64_C(1) << member[pass];
            for (int64_t t = 0; t < at->terms; t++, pairs--) {
                const int64_t input = at->input + m * by_member[pass].input + t * by_term[pass].input;
                const int64_t output = at->output + m * by_member[pass].output + t * by_term[pass].output;
                const int64_t tap = at->tap + m * by_member[pass].tap + t * by_term[pass].tap;
                if (input != output * stride + tap - side->padding || input < 0 || input >= side->inputs ||
                    output < 0 || output >= side->outputs || tap < 0 || tap >= side->taps)
                    return false;
            }
        }
    return pairs == 0 && seen == (UINT64_C(1) << members[pass]) - 1;
}

static void test_bands_cover_every_small_convolution(void) {
    for (int64_t inputs = 1; inputs <= 12; inputs++)
        for (int64_t padding = 0; padding <= 6; padding++)
            for (int64_t taps = 1; taps <= inputs + 2 * padding; taps++)
                for (int64_t stride = 1; stride <= 5; stride++) {
                    const struct conv_axis side = {inputs, (inputs + 2 * padding - taps) / stride + 1, taps,
                                                   stride, padding};
                    CU_ASSERT(bands_are_exact(&side, FOR_OUTPUTS) && bands_are_exact(&side, FOR_TAPS) &&
                              bands_are_exact(&side, FOR_INPUTS));
                }
}

static void check_matrix_maps(const struct vector_ops *ops, int64_t rows, int64_t columns) {
    float *x = whole_numbers(rows * columns, 1), *transposed = whole_numbers(rows * columns, 2);
    float *factors = whole_numbers(columns, 3), *dots = whole_numbers(rows, 4),
          *mixed = whole_numbers(rows, 5);
    ops->transpose(transposed, rows, x, columns, rows, columns);
    ops->matvec(dots, 1, 0, x, factors, rows, columns);
    ops->matvec_transposed(mixed, transposed, factors, 1, columns, rows);
    bool ok = true;
    for (int64_t i = 0; i < rows; i++) {
        float dot = 0;
        for (int64_t j = 0; j < columns; j++) {
            ok &= transposed[j * rows + i] == x[i * columns + j];
            dot += x[i * columns + j] * factors[j];
        }
        ok &= dots[i] == dot && mixed[i] == dot;
    }
    CU_ASSERT(ok);
    free(x), free(transposed), free(factors), free(dots), free(mixed);
}

static void test_transposes_and_dot_products(void) {
    EACH_TABLE(kernels) {
        for (int64_t rows = 1; rows < 90; rows += 7)
            for (int64_t columns = 1; columns < 50; columns += 3)
                check_matrix_maps(kernels->ops, rows, columns);
    }
}

static void test_tanh_and_sigmoid_match_libm(void) {
    enum {
        COUNT = 1001
    };
    float x[COUNT] = {0, INFINITY, -INFINITY, FLT_MAX, -FLT_MAX}, tangents[COUNT], sigmoids[COUNT];
    for (int i = 5; i < COUNT; i++)
        x[i] = (i % 2 ? 200.0F : -200.0F) * powf(0.98F, (float)i);
    EACH_TABLE(kernels) {
        kernels->ops->activate(TANH, tangents, x, COUNT);
        kernels->ops->activate(SIGMOID, sigmoids, x, COUNT);
        for (int i = 0; i < COUNT; i++) {
            const double tangent = tanh((double)x[i]), sigmoid = 1 / (1 + exp(-(double)x[i]));
            CU_ASSERT_DOUBLE_EQUAL(tangents[i], tangent, 4 * FLT_EPSILON * tangent);
            CU_ASSERT_DOUBLE_EQUAL(sigmoids[i], sigmoid, 4 * FLT_EPSILON * sigmoid + 2 * FLT_MIN);
        }
    }
}

CU_TestInfo unit_tests[] = {UNIT_TEST(test_every_tile_matches_the_reference),
                            UNIT_TEST(test_blocked_products_match_the_reference),
                            UNIT_TEST(test_bands_cover_every_small_convolution),
                            UNIT_TEST(test_transposes_and_dot_products),
                            UNIT_TEST(test_tanh_and_sigmoid_match_libm),
                            UNIT_TEST(test_skipping_zeros_changes_no_result),
                            CU_TEST_INFO_NULL};
