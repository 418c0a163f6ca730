/* Both ways of drawing a Dirichlet partition, against the moments of the Dirichlet-multinomial distribution.
 */
#include "core/data/dirichlet.h"
#include "tests/unit/unit.h"

#include <math.h>

enum {
    CLASSES = 2,
    ROWS_EACH = 8 /* the mean rows of one class at one worker; so many that few workers get none */
};

/* A worker's count of a class of n rows has the variance n p (1 - p) (n + A) / (1 + A), where p is 1 /
 * workers and A is alpha * workers. Its counts of two classes are independent. */
static void check_moments(uint32_t workers, double alpha) {
    struct arena arena = {0};
    const uint64_t class_rows = (uint64_t)ROWS_EACH * workers, rows = CLASSES * class_rows;
    const struct rows_by_class by_class = {.positions = arena_alloc(&arena, rows, sizeof(uint64_t)),
                                           .starts = (uint64_t[]){0, class_rows, rows},
                                           .classes = CLASSES};
    for (uint64_t i = 0; i < rows; i++)
        by_class.positions[i] = i % class_rows * CLASSES + i / class_rows;
    uint32_t *owners = arena_alloc(&arena, rows, sizeof *owners);
    dirichlet_owners(owners, &by_class, workers, alpha, 1, &arena);
    double(*counts)[CLASSES] = arena_alloc(&arena, workers, sizeof *counts);
    for (uint64_t row = 0; row < rows; row++)
        counts[owners[row]][row % CLASSES]++;
    double variance = 0, covariance = 0, fewest = INFINITY;
    for (uint32_t worker = 0; worker < workers; worker++) {
        variance += pow(counts[worker][1] - ROWS_EACH, 2) / workers;
        covariance += (counts[worker][0] - ROWS_EACH) * (counts[worker][1] - ROWS_EACH) / workers;
        fewest = fmin(fewest, counts[worker][0] + counts[worker][1]);
    }
    const double total = alpha * workers;
    const double wanted = ROWS_EACH * (1 - 1.0 / workers) * ((double)class_rows + total) / (1 + total);
    CU_ASSERT_DOUBLE_EQUAL(variance / wanted, 1, 0.04);
    CU_ASSERT_DOUBLE_EQUAL(covariance / wanted, 0, 0.02);
    CU_ASSERT(fewest >= 1);
    arena_free(&arena);
}

static void counts_vary_as_in_theory(void) {
    check_moments(100000, 0.7);
    check_moments(100001, 0.7);
    check_moments(100001, 100);
}

CU_TestInfo unit_tests[] = {UNIT_TEST(counts_vary_as_in_theory), CU_TEST_INFO_NULL};
