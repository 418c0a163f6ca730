/* A dataset with a partition of its own. Row i has the input 1 and the target i. Worker 0 has the first row,
 * worker 1 the next two, and so on. */
#include <sspfw/dataset.h>

struct blocks {
    const sspfw_host *host;
    int64_t unreadable;
};

static const sspfw_option options[] = {
    {"rows", SSPFW_INT, .fallback = "6", .min = 0, .max = 1e6, .help = "training rows"},
    {"unreadable", SSPFW_INT, .fallback = "-1", .help = "a row that cannot be read in a training step"},
    {0},
};

static int32_t create(void *self, const sspfw_host *host, sspfw_dataset_setup *setup) {
    *(struct blocks *)self = (struct blocks){.host = host, .unreadable = sspfw_integer(host, "unreadable")};
    *setup->data = (sspfw_data){.task = SSPFW_REGRESSION, .features = 1, .outputs = 1};
    setup->train_rows = (uint64_t)sspfw_integer(host, "rows");
    return SSPFW_OK;
}

static int32_t read_rows(const void *self, uint32_t split, const uint64_t *indices, sspfw_batch *batch) {
    const struct blocks *data = self;
    (void)split;
    for (uint64_t row = 0; row < batch->rows; row++) {
        if (batch->training && (int64_t)indices[row] == data->unreadable)
            return data->host->fail(data->host, "this row is unreadable");
        batch->x[row] = 1;
        batch->y[row] = (float)indices[row];
    }
    return SSPFW_OK;
}

static uint64_t partition(void *self, uint32_t worker, uint32_t workers, uint64_t *indices) {
    (void)self, (void)workers;
    for (uint64_t i = 0; i <= worker; i++)
        indices[i] = (uint64_t)worker * (worker + 1) / 2 + i;
    return (uint64_t)worker + 1;
}

static const sspfw_dataset dataset = {.help = "numbered rows, in blocks of growing size",
                                      .options = options,
                                      .size = sizeof(struct blocks),
                                      .create = create,
                                      .read = read_rows,
                                      .partition = partition};
SSPFW_DATASET(dataset);
