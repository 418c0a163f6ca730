/* A sparse view and a sparse sum have the right values, and few resident pages, over a large model. */
#include "core/model/accumulator.h"
#include "core/model/sparse_view.h"
#include "tests/unit/unit.h"

#include <sys/mman.h>
#include <unistd.h>

enum {
    ROWS = 20000,
    WIDTH = 3,
    ROW_DISTANCE = 1024, /* in floats, so that each row has 4 KiB to itself */
    WEIGHTS = ROWS * ROW_DISTANCE
};

static uint64_t resident_bytes(const float *vector) {
    const uint64_t page = (uint64_t)sysconf(_SC_PAGESIZE), pages = WEIGHTS * sizeof(float) / page;
    struct arena arena = {0};
    unsigned char *flags = arena_alloc(&arena, pages, 1);
    uint64_t resident = 0;
    CU_ASSERT(mincore((char *)vector - (uintptr_t)vector % page, pages * page, flags) == 0);
    for (uint64_t i = 0; i < pages; i++)
        resident += flags[i] & 1;
    arena_free(&arena);
    return resident * page;
}

static void touch(void *self, const sspfw_batch *batch, sspfw_rows *rows) {
    (void)self, (void)batch, (void)rows;
    CU_FAIL("a view is given its working sets");
}

/* Takes a step on each row in turn, as a model whose gradient is twice its weights. Returns the most bytes
 * that the view was seen to hold. */
static uint64_t step_on_every_row(bool is_bounded) {
    const struct model model = {.callbacks.touch = touch, .layout.weights = WEIGHTS, .setup.training = 1};
    struct arena arena = {0};
    struct sparse_view view = {0};
    CU_ASSERT_FATAL(sparse_view_create(&view, &arena, &model, is_bounded, &(struct error){0}));
    uint64_t wrong = 0, most = 0;
    for (uint64_t step = 0; step < 2 * (uint64_t)ROWS; step++) { /* each row twice running */
        const uint64_t first = step / 2 * ROW_DISTANCE;
        uint64_t indices[WIDTH] = {first, first + 1, first + 2};
        const struct working_set row = {.indices = indices, .count = WIDTH};
        const float weights[WIDTH] = {(float)step, -1, 0.5F};
        float gradient[WIDTH];
        sparse_view_fill(&view, &row, weights);
        for (uint64_t i = first; i < first + WIDTH; i++)
            view.gradient[i] += 2 * view.weights[i];
        sparse_view_gradient(&view, &row, gradient);
        wrong += gradient[0] != (float)(2 * step) || gradient[1] != -2 || gradient[2] != 1;
        if (step % 1000 == 999)
            most = max_u64(most, resident_bytes(view.weights) + resident_bytes(view.gradient));
    }
    CU_ASSERT(wrong == 0);
    arena_free(&arena);
    return most;
}

static void a_bounded_view_gives_its_pages_back(void) {
    CU_ASSERT(step_on_every_row(false) > 2 * (uint64_t)SPARSE_VIEW_BYTES);
    CU_ASSERT(step_on_every_row(true) <= SPARSE_VIEW_BYTES);
}

static void a_cleared_sum_keeps_nothing_of_its_entries(void) {
    struct arena arena = {0};
    sspfw_vector *sum = accumulator_create(&arena, WEIGHTS + 1, true);
    if (!sum)
        memory_exhausted();
    accumulator_add(sum, &(sspfw_vector){3, (float[]){1, 2, 3}, (uint64_t[]){WEIGHTS, 17, 16}}, 1);
    accumulator_add(sum, &(sspfw_vector){2, (float[]){4, 5}, (uint64_t[]){15, 17}}, 2);
    CU_ASSERT(sum->count == 4 && memcmp(sum->indices, (uint64_t[]){WEIGHTS, 17, 16, 15}, 32) == 0);
    CU_ASSERT(sum->values[0] == 1 && sum->values[1] == 12 && sum->values[2] == 3 && sum->values[3] == 8);
    accumulator_clear(sum);
    accumulator_add(sum, &(sspfw_vector){3, (float[]){6, 7, 8}, (uint64_t[]){32, 33, 17}}, 1);
    CU_ASSERT(sum->count == 3 && memcmp(sum->indices, (uint64_t[]){32, 33, 17}, 24) == 0);
    CU_ASSERT(sum->values[0] == 6 && sum->values[1] == 7 && sum->values[2] == 8);
    arena_free(&arena);
}

CU_TestInfo unit_tests[] = {UNIT_TEST(a_bounded_view_gives_its_pages_back),
                            UNIT_TEST(a_cleared_sum_keeps_nothing_of_its_entries), CU_TEST_INFO_NULL};
