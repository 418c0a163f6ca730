/* How rows that are read from a disk are held out, dealt and shuffled. */
#include "core/data/disk_partition.h"
#include "core/data/sampler.h"

#include <stdlib.h>
#include <string.h>

#include "tests/unit/unit.h"

enum {
    BLOCK_ROWS = 16,
    BATCH = 50,
    WINDOW_ROWS = 128 * BLOCK_ROWS
};

struct fixture {
    struct arena arena;
    struct plugin plugin;
    struct dataset dataset;
    struct settings settings;
    struct partition partition;
    uint8_t *prefetched; /* by row */
    uint64_t prefetches;
};

static void note_prefetch(const void *self, uint64_t first, uint64_t count) {
    struct fixture *fixture = (struct fixture *)self;
    CU_ASSERT_FATAL(first + count <= fixture->dataset.setup.train_rows);
    memset(fixture->prefetched + first, 1, count);
    fixture->prefetches++;
}

static void start(struct fixture *fixture, uint64_t rows, uint32_t workers, uint64_t held, uint64_t classes) {
    *fixture = (struct fixture){
        .plugin.as.dataset.prefetch = note_prefetch,
        .dataset = {.instance = {.plugin = &fixture->plugin, .self = fixture},
                    .row_format = {.task = SSPFW_CLASSIFICATION, .outputs = classes},
                    .setup = {.train_rows = rows, .block_rows = BLOCK_ROWS}},
        .settings = {.seed = 1, .batch_size = BATCH, .shuffle = true},
        .partition = {.type = PARTITION_SPLIT, .workers = workers, .dealt = {.stride = 1, .count = rows}}};
    fixture->prefetched = arena_alloc(&fixture->arena, rows, 1);
    if (held)
        disk_hold_out(&fixture->partition, &fixture->arena, held, 7);
    disk_plan_blocks(&fixture->partition, &fixture->settings, &fixture->dataset);
    CU_ASSERT_PTR_NOT_NULL_FATAL(fixture->partition.blocks.dataset);
}

static struct sampler sampler_of(struct fixture *fixture, uint32_t worker) {
    struct sampler sampler;
    sampler_start(&sampler, &fixture->arena, &fixture->settings, &fixture->partition, worker);
    return sampler;
}

static uint64_t *take_epoch(struct fixture *fixture, struct sampler *sampler, uint64_t epoch) {
    uint64_t *rows = arena_alloc(&fixture->arena, sampler->rows.count, sizeof *rows), count = 0;
    for (uint64_t batch = 0; batch < sampler->batches; batch++)
        count += sampler_rows(sampler, epoch * sampler->batches + batch, rows + count);
    CU_ASSERT_EQUAL(count, sampler->rows.count);
    return rows;
}

static void each_row_is_held_out_or_comes_once_in_an_epoch(void) {
    static const uint64_t cases[][3] = {{1024, 1, 0},     {2048, 1, 0},      {2049, 1, 0},  {4223, 1, 0},
                                        {12288, 3, 0},    {100003, 7, 0},    {30011, 2, 5}, {30011, 3, 3001},
                                        {30011, 1, 1024}, {30011, 1, 28987}, {300007, 2, 9}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        const uint64_t rows = cases[i][0], workers = cases[i][1], held = cases[i][2];
        struct fixture fixture;
        start(&fixture, rows, (uint32_t)workers, held, 2);
        uint8_t *visits = arena_alloc(&fixture.arena, rows, 1);
        for (uint64_t index = 0; index < held; index++)
            visits[row_set_at(&fixture.partition.held_out, index)]++;
        for (uint32_t worker = 0; worker < workers; worker++) {
            struct sampler sampler = sampler_of(&fixture, worker);
            const uint64_t *order = take_epoch(&fixture, &sampler, i);
            for (uint64_t index = 0; index < sampler.rows.count; index++)
                visits[order[index]]++;
        }
        uint64_t once = 0;
        for (uint64_t row = 0; row < rows; row++)
            once += visits[row] == 1;
        CU_ASSERT_EQUAL(once, rows);
        arena_free(&fixture.arena);
    }
}

static void a_step_has_its_rows_whatever_came_before(void) {
    struct fixture fixture;
    start(&fixture, 50000, 2, 0, 2);
    struct sampler in_order = sampler_of(&fixture, 1), jumping = sampler_of(&fixture, 1);
    const uint64_t *epochs[] = {take_epoch(&fixture, &in_order, 0), take_epoch(&fixture, &in_order, 1)};
    CU_ASSERT(memcmp(epochs[0], epochs[1], BATCH * sizeof(uint64_t)) != 0);
    for (uint64_t turn = 0, stream = 1; turn < 200; turn++) {
        const uint64_t step = sspfw_random_below(&stream, 2 * jumping.batches);
        uint64_t rows[BATCH];
        CU_ASSERT_EQUAL(sampler_rows(&jumping, step, rows), BATCH);
        CU_ASSERT(
            memcmp(rows, epochs[step / jumping.batches] + step % jumping.batches * BATCH, sizeof rows) == 0);
    }
    arena_free(&fixture.arena);
}

static void a_worker_reads_its_own_rows_in_blocks_that_it_has_announced(void) {
    const uint64_t rows = 400000, workers = 4;
    struct fixture fixture;
    start(&fixture, rows, workers, 0, 2);
    struct sampler sampler = sampler_of(&fixture, 2);
    uint64_t unannounced = 0, announced = 0, batch[BATCH];
    for (uint64_t step = 0; step < sampler.batches; step++) {
        for (uint64_t count = sampler_rows(&sampler, step, batch); count > 0; count--)
            unannounced += !fixture.prefetched[batch[count - 1]];
        if (step == 0)
            CU_ASSERT(fixture.prefetches < 3 * 128); /* for two windows */
    }
    for (uint64_t row = 0; row < rows; row++)
        announced += fixture.prefetched[row];
    CU_ASSERT_EQUAL(unannounced, 0);
    CU_ASSERT(announced < rows / workers * 101 / 100);
    CU_ASSERT(fixture.prefetches < rows / workers / BLOCK_ROWS * 5 / 4);
    arena_free(&fixture.arena);
}

/* A stretch that holds the border of two classes gives either, so a class's share can be a few blocks off. */
static void each_window_of_a_sorted_file_has_its_share_of_each_class(void) {
    const uint64_t rows = 600000;
    for (uint64_t classes = 2; classes <= 200; classes *= 10) {
        struct fixture fixture;
        start(&fixture, rows, 3, 0, classes);
        struct sampler sampler = sampler_of(&fixture, 1);
        const uint64_t *order = take_epoch(&fixture, &sampler, 0);
        const uint64_t window = classes == 200 ? 800 * BLOCK_ROWS : WINDOW_ROWS;
        for (uint64_t first = 0; first + window <= sampler.rows.count; first += window) {
            int64_t counts[200] = {0};
            uint64_t changes = 0;
            for (uint64_t index = first; index < first + window; index++) {
                counts[order[index] * classes / rows]++;
                changes +=
                    index > first && order[index] * classes / rows != order[index - 1] * classes / rows;
            }
            for (uint64_t label = 0; label < classes; label++)
                CU_ASSERT(llabs(counts[label] - (int64_t)(window / classes)) <= 3 * BLOCK_ROWS);
            CU_ASSERT(changes > window * (classes - 1) / classes * 9 / 10);
        }
        arena_free(&fixture.arena);
    }
}

CU_TestInfo unit_tests[] = {UNIT_TEST(each_row_is_held_out_or_comes_once_in_an_epoch),
                            UNIT_TEST(a_step_has_its_rows_whatever_came_before),
                            UNIT_TEST(a_worker_reads_its_own_rows_in_blocks_that_it_has_announced),
                            UNIT_TEST(each_window_of_a_sorted_file_has_its_share_of_each_class),
                            CU_TEST_INFO_NULL};
