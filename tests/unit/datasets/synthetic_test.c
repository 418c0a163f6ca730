/* The dataset `synthetic`. */
#include "tests/unit/datasets/example.h"

#include <math.h>
#include <string.h>

enum {
    ROWS = 10000
};

static void read_all(struct harness *harness, const char *options, uint64_t seed) {
    CU_ASSERT_FATAL(harness_create(harness, "synthetic", options, seed));
    uint64_t *indices = arena_alloc(&harness->arena, harness->setup.train_rows, sizeof *indices);
    for (uint64_t row = 0; row < harness->setup.train_rows; row++)
        indices[row] = row;
    harness_read(harness, SSPFW_TRAIN, indices, harness->setup.train_rows, 0);
}

/* The mean squared error of the best y = w * x^power. */
static double misfit(const sspfw_batch *batch, int power) {
    double products = 0, inputs = 0, targets = 0;
    for (uint64_t row = 0; row < batch->rows; row++) {
        const double x = pow((double)batch->x[row], power), y = batch->y[row];
        products += x * y;
        inputs += x * x;
        targets += y * y;
    }
    return (targets - products * products / inputs) / (double)batch->rows;
}

static void inputs_are_uniform_and_noise_is_as_asked(void) {
    struct harness harness = {0};
    read_all(&harness, "rows: 10000, features: 1, noise: 0.5", 1);
    uint32_t counts[6] = {0};
    for (uint64_t row = 0; row < ROWS; row++)
        if (fabsf(harness.batch.x[row]) < 3)
            counts[(int)(harness.batch.x[row] + 3.0)]++;
    for (size_t bin = 0; bin < 6; bin++)
        CU_ASSERT_DOUBLE_EQUAL(counts[bin], ROWS / 6.0, 150);
    CU_ASSERT_DOUBLE_EQUAL(misfit(&harness.batch, 1), 0.25, 0.015);
    harness_stop(&harness);
}

static void each_feature_has_one_power(void) {
    uint32_t counts[4] = {0};
    for (uint64_t seed = 0; seed < 20; seed++) {
        struct harness harness = {0};
        read_all(&harness, "rows: 50, features: 1, degree: 3", seed);
        int power = 3;
        while (power > 0 && misfit(&harness.batch, power) > 1e-9)
            power--;
        counts[power]++;
        harness_stop(&harness);
    }
    CU_ASSERT(counts[0] == 0 && counts[1] > 0 && counts[2] > 0 && counts[3] > 0);
}

static void the_seed_fixes_the_data(void) {
    struct harness whole = {0}, split = {0}, other = {0};
    read_all(&whole, "rows: 10, features: 3", 5);
    read_all(&split, "rows: 10, features: 3, seed: 5, test_fraction: 0.3", 6);
    read_all(&other, "rows: 10, features: 3", 6);
    CU_ASSERT(split.setup.train_rows == 7 && split.setup.test_rows == 3);
    const char *joined = arena_printf(&split.arena, "%s; %s", harness_rows(&split, SSPFW_TRAIN),
                                      harness_rows(&split, SSPFW_TEST));
    CU_ASSERT(same_text(joined, harness_rows(&whole, SSPFW_TRAIN)));
    CU_ASSERT_STRING_NOT_EQUAL(joined, harness_rows(&other, SSPFW_TRAIN));
    harness_stop(&whole);
    harness_stop(&split);
    harness_stop(&other);
}

static void too_much_is_refused(void) {
    example_check("synthetic", "rows: 1000000000000, features: 1000000",
                  &(struct example){.error = "GB of memory"});
}

CU_TestInfo unit_tests[] = {UNIT_TEST(inputs_are_uniform_and_noise_is_as_asked),
                            UNIT_TEST(each_feature_has_one_power), UNIT_TEST(the_seed_fixes_the_data),
                            UNIT_TEST(too_much_is_refused), CU_TEST_INFO_NULL};
