/* A dataset of sequences whose rows are listed in its options. Both splits, and any file, have them all. */
#include <math.h>
#include <sspfw/dataset.h>

struct tagged {
    const sspfw_value *inputs, *targets;
    sspfw_data data;
    uint64_t rows, next_row;
};

static const sspfw_option options[] = {
    {.name = "inputs", .type = SSPFW_INT, .flags = SSPFW_LIST | SSPFW_REQUIRED, .help = "of all rows"},
    {.name = "targets", .type = SSPFW_INT, .flags = SSPFW_LIST | SSPFW_REQUIRED, .help = "of all rows"},
    {.name = "features", .type = SSPFW_INT, .flags = SSPFW_REQUIRED, .help = "as in sspfw_data"},
    {.name = "outputs", .type = SSPFW_INT, .flags = SSPFW_REQUIRED, .help = "as in sspfw_data"},
    {.name = "vocabulary", .type = SSPFW_INT, .fallback = "0", .help = "as in sspfw_data"},
    {.name = "positions", .type = SSPFW_INT, .fallback = "0", .help = "as in sspfw_data"},
    {0}};

static int32_t open_input(void *self, const sspfw_host *host, const sspfw_input *input) {
    struct tagged *tagged = self;
    (void)input;
    tagged->inputs = sspfw_get(host, "inputs");
    tagged->targets = sspfw_get(host, "targets");
    tagged->data = (sspfw_data){.task = SSPFW_CLASSIFICATION,
                                .features = (uint64_t)sspfw_integer(host, "features"),
                                .outputs = (uint64_t)sspfw_integer(host, "outputs"),
                                .vocabulary = (uint64_t)sspfw_integer(host, "vocabulary"),
                                .positions = (uint64_t)sspfw_integer(host, "positions")};
    tagged->rows = tagged->inputs->count / tagged->data.features;
    return SSPFW_OK;
}

static int32_t create(void *self, const sspfw_host *host, sspfw_dataset_setup *setup) {
    const struct tagged *tagged = self;
    open_input(self, host, NULL);
    *setup->data = tagged->data;
    setup->train_rows = setup->test_rows = tagged->rows;
    return SSPFW_OK;
}

static void read_row(const struct tagged *tagged, uint64_t index, sspfw_batch *batch, uint64_t row,
                     float ignored) {
    const uint64_t features = tagged->data.features, width = tagged->targets->count / tagged->rows;
    for (uint64_t i = 0; i < features; i++) {
        const int64_t input = tagged->inputs->items[index * features + i]->integer;
        if (tagged->data.vocabulary)
            batch->tokens[row * features + i] = (int32_t)input;
        else
            batch->x[row * features + i] = (float)input;
    }
    for (uint64_t i = 0; i < width; i++) {
        const int64_t target = tagged->targets->items[index * width + i]->integer;
        batch->y[row * width + i] = target == SSPFW_IGNORE ? ignored : (float)target;
    }
}

static int32_t read_rows(const void *self, uint32_t split, const uint64_t *indices, sspfw_batch *batch) {
    (void)split;
    for (uint64_t row = 0; row < batch->rows; row++)
        read_row(self, indices[row], batch, row, SSPFW_IGNORE);
    return SSPFW_OK;
}

/* What training ignores is a missing target here. */
static int32_t next_rows(void *self, sspfw_batch *batch) {
    struct tagged *tagged = self;
    uint64_t row = 0;
    for (; row < batch->rows && tagged->next_row < tagged->rows; row++)
        read_row(tagged, tagged->next_row++, batch, row, NAN);
    batch->rows = row;
    return SSPFW_OK;
}

static const sspfw_dataset dataset = {.help = "sequences that are listed in the config",
                                      .options = options,
                                      .size = sizeof(struct tagged),
                                      .create = create,
                                      .read = read_rows,
                                      .open = open_input,
                                      .next = next_rows};
SSPFW_DATASET(dataset);
