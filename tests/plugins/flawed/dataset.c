/* Rows of two inputs and one of three classes, with one chosen mistake. */
#include "tests/plugins/flawed/endless.h"

#include <sspfw/dataset.h>

#include <math.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>

enum {
    ROWS = 100,
    FEATURES = 2,
    CLASSES = 3
};

struct flawed {
    const char *flaw;
    bool sparse;
    float *scratch;
};

static const sspfw_option options[] = {{"flaw", SSPFW_TEXT, .fallback = "none", .help = "the mistake"},
                                       {"sparse", SSPFW_BOOL, .fallback = "false", .help = "sparse rows"},
                                       {0}};
static atomic_uint reads;

static bool has_flaw(const struct flawed *data, const char *flaw) {
    return strcmp(data->flaw, flaw) == 0;
}

static int32_t create(void *self, const sspfw_host *host, sspfw_dataset_setup *setup) {
    struct flawed *data = self;
    *data = (struct flawed){sspfw_text(host, "flaw"), sspfw_integer(host, "sparse"),
                            host->allocate(host, 1, sizeof(float))};
    loop_if_flawed(data->flaw, "create");
    if (has_flaw(data, "past_memory"))
        data->scratch[1] = 0;
    *setup->data = (sspfw_data){
        .task = SSPFW_CLASSIFICATION, .sparse = data->sparse, .features = FEATURES, .outputs = CLASSES};
    setup->train_rows = setup->test_rows = ROWS;
    if (has_flaw(data, "targets"))
        setup->targets = host->allocate(host, ROWS, sizeof(float));
    return SSPFW_OK;
}

static void read_sparse(const struct flawed *data, uint64_t index, sspfw_batch *batch, uint64_t row) {
    static const uint32_t columns[] = {0, 1, 2};
    static const float values[] = {0.5F, -1};
    batch->columns[row] = columns + index % 2 + (has_flaw(data, "column") && index == 41);
    batch->values[row] = values + index % 2;
    if (!has_flaw(data, "no_length"))
        batch->lengths[row] = 1;
}

static void read_dense(const struct flawed *data, uint64_t index, sspfw_batch *batch, uint64_t row) {
    float *x = batch->x + row * FEATURES;
    x[0] = (float)(index + (has_flaw(data, "by_position") ? row : 0)) / ROWS;
    if (!has_flaw(data, "unwritten"))
        x[1] = has_flaw(data, "infinite") && index == 50 ? INFINITY : 1;
    if (batch->training)
        x[0] += (float)((has_flaw(data, "own_random") ? reads++ : batch->random) % 997) / 1e4F;
    if (has_flaw(data, "scratch"))
        *data->scratch += x[0];
}

static int32_t read_rows(const void *self, uint32_t split, const uint64_t *indices, sspfw_batch *batch) {
    const struct flawed *data = self;
    for (uint64_t row = 0; row < batch->rows; row++) {
        const bool wrong = has_flaw(data, "class") && split == SSPFW_TEST && indices[row] == ROWS - 1;
        batch->y[row] = (float)(wrong ? CLASSES : indices[row] % CLASSES);
        (data->sparse ? read_sparse : read_dense)(data, indices[row], batch, row);
    }
    loop_if_flawed(data->flaw, "read");
    if (has_flaw(data, "past_y"))
        batch->y[batch->rows] = 0;
    return SSPFW_OK;
}

static const sspfw_dataset table = {.help = "rows with one chosen mistake",
                                    .options = options,
                                    .size = sizeof(struct flawed),
                                    .create = create,
                                    .read = read_rows};
SSPFW_DATASET(table);
