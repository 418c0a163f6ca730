/* Histograms, samplers, queues and vectors. */
#include "core/data/sampler.h"
#include "core/engine/server/staleness.h"
#include "core/exec/event_queue.h"
#include "core/model/accumulator.h"
#include "core/model/vector.h"
#include "tests/unit/unit.h"

#include <float.h>
#include <sspfw/random.h>
#include <string.h>

/* For n values a step d apart, the deviation is d * sqrt((n * n - 1) / 12). */
static void a_histogram_of_many_distant_values(void) {
    struct histogram halves[2] = {0};
    for (uint64_t i = 1000; i-- > 0;) {
        histogram_add(&halves[0], i * 4096, 1);
        histogram_add(&halves[1], i * 4096, 2);
    }
    histogram_merge(&halves[0], &halves[1]);
    const struct staleness_summary figures = histogram_summary(&halves[0], 899 * 4096);
    CU_ASSERT(figures.mean == 499.5 * 4096 && figures.median == 499.5 * 4096 &&
              figures.highest == 999 * 4096);
    CU_ASSERT_DOUBLE_EQUAL(figures.deviation, 4096 * sqrt(999999.0 / 12), 1e-6);
    CU_ASSERT_EQUAL(figures.percent_over, 10);
    struct arena arena = {0};
    const struct histogram_bin *bins = histogram_bins(&halves[0], &arena);
    CU_ASSERT_EQUAL(halves[0].used, 1000);
    for (uint64_t i = 0; i < halves[0].used; i++)
        CU_ASSERT(bins[i].staleness == i * 4096 && bins[i].pushes == 3);
    arena_free(&arena);
    histogram_free(&halves[0]);
    histogram_free(&halves[1]);
}

static void a_histogram_at_its_limits(void) {
    struct histogram histogram = {0};
    CU_ASSERT(isnan(histogram_summary(&histogram, 1).mean));
    histogram_add(&histogram, 0, 5000000000);
    histogram_add(&histogram, UINT64_MAX, 1);
    const struct staleness_summary figures = histogram_summary(&histogram, -1);
    CU_ASSERT(figures.median == 0 && figures.highest == 268435455 && isnan(figures.percent_over));
    CU_ASSERT_DOUBLE_EQUAL(figures.mean, 268435455 / 5000000001.0, 1e-15);
    histogram_free(&histogram);
}

enum {
    BATCH = 7,
    MOST_ROWS = 1025
};

/* Writes the rows of one pass, and returns whether each row of the share came once. */
static bool take_pass(struct sampler *sampler, uint64_t pass, uint64_t *rows) {
    uint64_t count = 0, fresh = 0;
    bool seen[2 * MOST_ROWS] = {0};
    for (uint64_t batch = 0; batch < sampler->batches; batch++)
        count += sampler_rows(sampler, pass * sampler->batches + batch, rows + count);
    for (uint64_t i = 0; i < count; i++) {
        if (rows[i] % 2 == 0 || rows[i] >= 2 * sampler->rows.count)
            return false;
        fresh += !seen[rows[i]];
        seen[rows[i]] = true;
    }
    return fresh == count && count == sampler->rows.count;
}

/* A huge total makes the sampler compute its orders rather than store them. */
static void both_shuffles_are_permutations_that_depend_only_on_the_pass(void) {
    static const uint64_t counts[] = {1, 2, 15, 16, 17, 63, 64, 65, 1000, 1024, MOST_ROWS};
    const struct settings settings = {.seed = 1, .batch_size = BATCH, .shuffle = true};
    for (size_t i = 0; i < 2 * (sizeof counts / sizeof *counts); i++) {
        struct row_set odd_rows = {.first = 1, .stride = 2, .count = counts[i / 2]};
        const size_t bytes = odd_rows.count * sizeof(uint64_t);
        struct arena arena = {0};
        struct sampler sampler;
        uint64_t first[MOST_ROWS], second[MOST_ROWS], again[MOST_ROWS];
        sampler_start(
            &sampler, &arena, &settings,
            &(struct partition){.type = PARTITION_FULL, .dealt = odd_rows, .total = i % 2 ? UINT64_MAX : 1},
            0);
        CU_ASSERT_EQUAL(sampler.order == NULL, i % 2);
        CU_ASSERT(take_pass(&sampler, 0, first) && take_pass(&sampler, 1, second) &&
                  take_pass(&sampler, 0, again));
        CU_ASSERT(memcmp(first, again, bytes) == 0);
        CU_ASSERT(odd_rows.count <= 2 || memcmp(first, second, bytes) != 0);
        arena_free(&arena);
    }
}

static void both_shuffles_put_any_row_first_as_often(void) {
    struct row_set rows = {.stride = 1, .count = BATCH};
    const struct settings settings = {.seed = 1, .batch_size = BATCH, .shuffle = true};
    for (int computed = 0; computed < 2; computed++) {
        struct arena arena = {0};
        struct sampler sampler;
        uint64_t indices[BATCH], firsts[BATCH] = {0};
        sampler_start(
            &sampler, &arena, &settings,
            &(struct partition){.type = PARTITION_FULL, .dealt = rows, .total = computed ? UINT64_MAX : 1},
            0);
        for (uint64_t pass = 0; pass < 2000 * BATCH; pass++) {
            sampler_rows(&sampler, pass, indices);
            firsts[indices[0]]++;
        }
        for (size_t row = 0; row < BATCH; row++)
            CU_ASSERT(firsts[row] > 1830 && firsts[row] < 2170); /* four deviations */
        arena_free(&arena);
    }
}

enum {
    WORKERS = 37
};

/* Each turn, the earliest worker goes back in with a later time. Whole times make many ties. */
static void an_event_queue_gives_the_earliest_and_ties_in_order(void) {
    struct arena arena = {0};
    struct event_queue queue = event_queue_create(&arena, WORKERS);
    CU_ASSERT(isinf(event_queue_next_time(&queue)));
    uint64_t stream = 1, times[WORKERS] = {0}, added[WORKERS] = {0}, wrong = 0;
    for (uint32_t turn = 0; turn < 5000; turn++) {
        uint32_t next = turn < WORKERS ? WORKERS - 1 - turn : 0;
        for (uint32_t i = 0; turn >= WORKERS && i < WORKERS; i++)
            next = times[i] < times[next] || (times[i] == times[next] && added[i] < added[next]) ? i : next;
        if (turn >= WORKERS)
            wrong += event_queue_next_time(&queue) != (double)times[next] || event_queue_pop(&queue) != next;
        times[next] += sspfw_random_below(&stream, 5);
        added[next] = turn;
        event_queue_push(&queue, (double)times[next], next);
        if (wrong)
            break;
    }
    CU_ASSERT_EQUAL(wrong, 0);
    arena_free(&arena);
}

static void a_fifo_keeps_its_order_when_it_wraps(void) {
    struct arena arena = {0};
    struct fifo queue = fifo_create(&arena, WORKERS);
    uint32_t added = 0, taken = 0;
    for (uint32_t fill = 1; fill <= WORKERS; fill++) {
        for (; added - taken < fill; added++)
            fifo_push(&queue, added, added % WORKERS);
        for (; taken < added; taken++)
            CU_ASSERT(fifo_next_time(&queue) == taken && fifo_pop(&queue) == taken % WORKERS);
        CU_ASSERT(isinf(fifo_next_time(&queue)));
    }
    arena_free(&arena);
}

static bool sum_is(const sspfw_vector *sum, const float wanted[static 5]) {
    float found[5] = {0};
    for (uint64_t i = 0; i < sum->count; i++)
        found[sum->indices ? sum->indices[i] : i] = sum->values[i];
    bool same = true;
    for (size_t i = 0; i < 5; i++)
        same = same && found[i] == wanted[i];
    return same;
}

static void dense_and_sparse_sums_agree(void) {
    const sspfw_vector parts[2][2] = {
        {{5, (const float[]){0, 2, 0, 0, 1}, NULL}, {5, (const float[]){3, 0, 0, 0, 4}, NULL}},
        {{2, (const float[]){1, 2}, (const uint64_t[]){4, 1}},
         {2, (const float[]){3, 4}, (const uint64_t[]){0, 4}}}};
    for (int sparse = 0; sparse < 2; sparse++) {
        struct arena arena = {0};
        sspfw_vector *sum = accumulator_create(&arena, 5, sparse);
        accumulator_add(sum, &parts[sparse][0], 2);
        accumulator_add(sum, &parts[sparse][1], -1);
        accumulator_scale(sum, 0.5F);
        CU_ASSERT(sum_is(sum, (const float[]){-1.5F, 2, 0, 0, -1}) && sum->count == (sparse ? 3 : 5));
        accumulator_clear(sum);
        CU_ASSERT(sum_is(sum, (const float[5]){0}));
        accumulator_add(sum, &parts[sparse][1], 1);
        CU_ASSERT(sum_is(sum, parts[0][1].values) && sum->count == (sparse ? 2 : 5));
        arena_free(&arena);
    }
}

static void every_element_of_a_vector_counts(void) {
    float values[100];
    for (size_t i = 0; i < 100; i++)
        values[i] = i % 2 ? FLT_MAX : -FLT_MAX;
    for (uint64_t count = 1; count <= 100; count++) {
        CU_ASSERT(floats_finite(values, count));
        CU_ASSERT_DOUBLE_EQUAL(floats_norm(values, count) / (double)FLT_MAX, sqrt((double)count), 1e-6);
    }
    for (uint64_t i = 0; i < 100; i++) {
        values[i] = i % 2 ? NAN : -INFINITY;
        CU_ASSERT(!floats_finite(values, 100) && !floats_finite(values, i + 1) && floats_finite(values, i));
        values[i] = 0;
    }
}

/* Stretches of lone indices alternate with rows, which are narrower and wider than the pieces of a gather. */
static void a_gather_copies_any_mix_of_rows_and_lone_indices(void) {
    enum {
        COUNT = 1200,
        VALUES = 5000
    };
    static const uint64_t widths[] = {1, 2, 3, 8, 17, MAX_GATHER + 1};
    static float values[VALUES], gathered[COUNT + 1];
    static uint64_t indices[COUNT];
    for (uint64_t i = 0; i < VALUES; i++)
        values[i] = (float)i;
    uint64_t stream = 1, wrong = 0;
    for (uint64_t count = 0; count <= COUNT; count++) {
        const uint64_t width = widths[count % (sizeof widths / sizeof *widths)];
        for (uint64_t i = 0; i < count; i++) {
            const bool starts_row = i % width == 0 || i / 300 % 2 == 1;
            indices[i] = starts_row ? sspfw_random_below(&stream, VALUES - width) : indices[i - 1] + 1;
        }
        gathered[count] = -1;
        floats_gather(gathered, values, indices, count);
        for (uint64_t i = 0; i < count; i++)
            wrong += gathered[i] != (float)indices[i];
        wrong += gathered[count] != -1;
    }
    CU_ASSERT_EQUAL(wrong, 0);
}

CU_TestInfo unit_tests[] = {UNIT_TEST(a_histogram_of_many_distant_values),
                            UNIT_TEST(a_histogram_at_its_limits),
                            UNIT_TEST(both_shuffles_are_permutations_that_depend_only_on_the_pass),
                            UNIT_TEST(both_shuffles_put_any_row_first_as_often),
                            UNIT_TEST(an_event_queue_gives_the_earliest_and_ties_in_order),
                            UNIT_TEST(a_fifo_keeps_its_order_when_it_wraps),
                            UNIT_TEST(dense_and_sparse_sums_agree),
                            UNIT_TEST(every_element_of_a_vector_counts),
                            UNIT_TEST(a_gather_copies_any_mix_of_rows_and_lone_indices),
                            CU_TEST_INFO_NULL};
