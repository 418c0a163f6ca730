/* worker_rows.csv for a population too large to list. */
#include "core/run/worker_rows.h"
#include "tests/unit/unit.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    WORKERS = 200001,
    ROWS = 2 * WORKERS + 50000
};

static int32_t read_row(const void *self, uint32_t split, const uint64_t *indices, sspfw_batch *batch) {
    (void)self;
    (void)split;
    batch->y[0] = indices[0] < 20000 ? 2 : 0;
    return SSPFW_OK;
}

/* The rows are dealt in turn. So a quarter of the workers have three rows and the others two, a tenth have a
 * row of class 2, and none has class 1. */
static void a_population_gets_percentiles(void) {
    static struct plugin plugin = {.as.dataset.read = read_row};
    static struct job job = {
        .dataset = {.instance.plugin = &plugin,
                    .row_format = {.task = SSPFW_CLASSIFICATION, .features = 1, .outputs = 3},
                    .setup.train_rows = ROWS},
        .partition = {.type = PARTITION_RANDOM, .workers = WORKERS, .dealt = {.stride = 1, .count = ROWS}}};
    char path[] = "/tmp/sspfw-test-XXXXXX";
    struct error error = {0};
    struct run_folder folder;
    CU_ASSERT_FATAL(mkdtemp(path) && folder_open(&folder, path, NULL, &error));
    CU_ASSERT(worker_rows_write(&job, &folder, &error));
    const char *text =
        file_read_at(&folder.arena, folder_file(&folder, WORKER_ROWS_FILE), 1 << 12, NULL, &error);
    text = text ? text : error.message;
    CU_ASSERT(strstr(text, "percentile,class,rows\n0,,2\n") == text);
    CU_ASSERT_PTR_NOT_NULL(strstr(text, "\n75,,2\n76,,3\n"));
    CU_ASSERT_PTR_NOT_NULL(strstr(text, "\n100,,3\n0,0,2\n"));
    CU_ASSERT_PTR_NOT_NULL(strstr(text, "\n85,0,2\n86,0,3\n"));
    CU_ASSERT_PTR_NOT_NULL(strstr(text, "\n100,0,3\n0,2,0\n"));
    CU_ASSERT_PTR_NOT_NULL(strstr(text, "\n90,2,0\n91,2,1\n"));
    CU_ASSERT(folder_remove(&folder, WORKER_ROWS_FILE, &error) && rmdir(path) == 0);
    folder_close(&folder);
}

CU_TestInfo unit_tests[] = {UNIT_TEST(a_population_gets_percentiles), CU_TEST_INFO_NULL};
