/* The dataset `npz`: the arrays `x` and `y` of a NumPy archive. */
#include "plugins/datasets/common/split.h"
#include "plugins/datasets/npz/pair.h"

#include <math.h>
#include <string.h>

struct dense_rows {
    float *x, *y;
    uint64_t rows;
};

struct npz {
    const sspfw_host *host;
    uint64_t features, targets; /* the numbers of values in a row of `x` and of `y` */
    double scale;
    struct labels labels;
    struct dense_rows splits[2];
    uint64_t dropped;       /* test rows with no target, or of a class that training lacks */
    struct array_pair pair; /* the file being read */
};

static const sspfw_option options[] = {FILE_OPTIONS,
                                       {.name = "scale",
                                        .type = SSPFW_NUMBER,
                                        .fallback = "1",
                                        .help = "multiplies x: 0.00392 brings pixels to between 0 and 1"},
                                       {0}};

static bool allocate_rows(struct npz *npz, uint32_t split, uint64_t count) {
    struct dense_rows *rows = &npz->splits[split];
    rows->x = npz->host->allocate(npz->host, count, npz->features * sizeof(float));
    rows->y = npz->host->allocate(npz->host, count, npz->targets * sizeof(float));
    return rows->x && rows->y;
}

/* Reads the open file. `splits` gives each row's split, or is NULL for the test file. */
static bool load_rows(struct npz *npz, const uint8_t *splits) {
    for (uint64_t row = 0; row < npz->pair.rows; row++) {
        struct dense_rows *rows = &npz->splits[splits ? splits[row] : SSPFW_TEST];
        float *y = rows->y + rows->rows * npz->targets;
        if (!pair_next(&npz->pair, npz->scale, &npz->labels, npz->targets,
                       rows->x + rows->rows * npz->features, y))
            return false;
        bool usable = true;
        for (uint64_t item = 0; item < npz->targets; item++)
            usable = usable && !isnan(y[item]);
        rows->rows += usable;
        npz->dropped += !usable;
    }
    return true;
}

static bool describe(struct npz *npz, const uint8_t *splits, sspfw_data *data) {
    struct array_pair *pair = &npz->pair;
    const uint64_t columns = pair->y.items;
    if (columns > 1 && npz->labels.task == SSPFW_CLASSIFICATION)
        return refuse(npz->host,
                      "%s: for classification `y` has one class a row, not %" PRIu64
                      " values; if they are one-hot, save y.argmax(1)",
                      pair->y.path, columns);
    if (columns > 1)
        npz->labels.task = SSPFW_REGRESSION;
    if (!pair_gather_labels(pair, splits, &npz->labels) ||
        !labels_finish(&npz->labels, pair->y.path, "array `y`", data))
        return false;
    if (columns > 1)
        data->outputs = columns;
    pair_describe(pair, data);
    npz->features = data->features;
    npz->targets = columns;
    if (data->rank == 3 && data->shape[2] <= 4 && data->shape[0] > 4)
        log_warning(npz->host,
                    "%s: `x` seems to have its channels last; for convolutions, save x.transpose(0, 3, 1, 2)",
                    pair->x.path);
    return true;
}

static bool load_files(struct npz *npz, sspfw_dataset_setup *setup) {
    const sspfw_host *host = npz->host;
    struct array_pair *pair = &npz->pair;
    if (!pair_open(pair, host, sspfw_text(host, "train"), SSPFW_TRAIN, true))
        return false;
    if (pair->rows == 0)
        return refuse(host, "%s: there are no rows in it", pair->x.path);
    uint64_t held_out = 0;
    const uint8_t *splits = split_draw(host, pair->rows, &held_out);
    if (!splits || !describe(npz, splits, setup->data) ||
        !allocate_rows(npz, SSPFW_TRAIN, pair->rows - held_out) ||
        !allocate_rows(npz, SSPFW_TEST, held_out) || !load_rows(npz, splits))
        return false;
    if (setup->test_path) {
        pair_close(pair);
        if (!zip_open(&pair->archive, host, setup->test_path))
            return false;
    } else if (pair_has_test_arrays(pair) && held_out) {
        log_note(host, "%s: `x_test` is not used, since `test_fraction` is given", pair->x.path);
    } else if (pair_has_test_arrays(pair)) {
        setup->test_path = pair->x.path;
    }
    return !setup->test_path ||
           (pair_select(pair, SSPFW_TEST, true) && pair_check(pair, setup->data, &npz->labels) &&
            allocate_rows(npz, SSPFW_TEST, pair->rows) && load_rows(npz, NULL));
}

static int32_t create(void *instance, const sspfw_host *host, sspfw_dataset_setup *setup) {
    struct npz *npz = instance;
    *npz = (struct npz){.host = host, .scale = sspfw_number(host, "scale"), .labels = labels_create(host)};
    if (!split_check_options(host, setup) || !load_files(npz, setup))
        return SSPFW_FAILED;
    pair_close(&npz->pair);
    setup->train_rows = npz->splits[SSPFW_TRAIN].rows;
    setup->test_rows = npz->splits[SSPFW_TEST].rows;
    const bool regression = npz->labels.task == SSPFW_REGRESSION;
    split_report_missing_targets(host, setup->test_path, regression ? npz->dropped : 0);
    return status_of(
        split_report(&npz->labels, setup, regression ? 0 : npz->dropped) &&
        schema_store(host, "npz",
                     json_pack("{sf so}", "scale", npz->scale, "class_values", labels_to_json(&npz->labels)),
                     setup));
}

static int32_t read_rows(const void *instance, uint32_t split, const uint64_t *indices, sspfw_batch *batch) {
    const struct npz *npz = instance;
    const struct dense_rows *rows = &npz->splits[split];
    for (uint64_t row = 0; row < batch->rows; row++) {
        memcpy(batch->x + row * npz->features, rows->x + indices[row] * npz->features,
               npz->features * sizeof(float));
        memcpy(batch->y + row * npz->targets, rows->y + indices[row] * npz->targets,
               npz->targets * sizeof(float));
    }
    return SSPFW_OK;
}

static int32_t open_input(void *instance, const sspfw_host *host, const sspfw_input *input) {
    struct npz *npz = instance;
    *npz = (struct npz){
        .host = host, .features = input->data->features, .targets = targets_per_row(input->data)};
    json_t *schema = schema_load(host, "npz", input);
    const bool restored = schema &&
                          ((json_unpack(schema, "{sF}", "scale", &npz->scale) == 0 && !input->data->sparse) ||
                           schema_damaged(host, "it has no `scale`")) &&
                          labels_restore(&npz->labels, host, input->data, schema);
    json_decref(schema);
    return status_of(restored && pair_open(&npz->pair, host, input->path, SSPFW_TEST, input->targets) &&
                     pair_check(&npz->pair, input->data, &npz->labels));
}

static int32_t next_rows(void *instance, sspfw_batch *batch) {
    struct npz *npz = instance;
    const uint64_t left = npz->pair.rows - npz->pair.x.rows_read;
    batch->rows = batch->rows < left ? batch->rows : left;
    for (uint64_t row = 0; row < batch->rows; row++)
        if (!pair_next(&npz->pair, npz->scale, &npz->labels, npz->targets, batch->x + row * npz->features,
                       batch->y + row * npz->targets))
            return SSPFW_FAILED;
    return SSPFW_OK;
}

static void destroy(void *instance) {
    struct npz *npz = instance;
    pair_close(&npz->pair);
    labels_free(&npz->labels);
}

static const sspfw_dataset dataset = {.help = "the arrays x and y of a NumPy archive",
                                      .options = options,
                                      .size = sizeof(struct npz),
                                      .create = create,
                                      .read = read_rows,
                                      .open = open_input,
                                      .next = next_rows,
                                      .destroy = destroy};
SSPFW_DATASET(dataset);
