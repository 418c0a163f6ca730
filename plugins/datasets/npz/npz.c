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
    uint64_t features, targets; /* in a row */
    double scale;
    struct labels known;
    struct dense_rows splits[2];
    uint64_t unknown_classes, untargeted; /* test rows that were dropped for that */
    struct array_pair pair;               /* the file being read */
};

static const sspfw_option options[] = {FILE_OPTIONS,
                                       {.name = "scale",
                                        .type = SSPFW_NUMBER,
                                        .fallback = "1",
                                        .help = "multiplies x: 0.00392 brings pixels to between 0 and 1"},
                                       {0}};

static bool make_room(struct npz *data, uint32_t split, uint64_t rows) {
    struct dense_rows *into = &data->splits[split];
    into->x = data->host->allocate(data->host, rows, data->features * sizeof(float));
    into->y = data->host->allocate(data->host, rows, data->targets * sizeof(float));
    return into->x && into->y;
}

/* `splits` gives each row's, or is NULL for the test file. */
static bool load_rows(struct npz *data, const uint8_t *splits) {
    for (uint64_t row = 0; row < data->pair.rows; row++) {
        struct dense_rows *into = &data->splits[splits ? splits[row] : SSPFW_TEST];
        float *y = into->y + into->rows * data->targets;
        if (!pair_next(&data->pair, data->scale, &data->known, data->targets,
                       into->x + into->rows * data->features, y))
            return false;
        bool usable = true;
        for (uint64_t item = 0; item < data->targets; item++)
            usable = usable && !isnan(y[item]);
        into->rows += usable;
        *(data->known.task == SSPFW_REGRESSION ? &data->untargeted : &data->unknown_classes) += !usable;
    }
    pair_close(&data->pair);
    return true;
}

static bool describe(struct npz *data, const uint8_t *splits, sspfw_data *form) {
    struct array_pair *pair = &data->pair;
    const uint64_t columns = pair->y.items;
    if (columns > 1 && data->known.task == SSPFW_CLASSIFICATION)
        return refuse(data->host,
                      "%s: for classification `y` has one class a row, not %" PRIu64
                      " values; if they are one-hot, save y.argmax(1)",
                      pair->y.path, columns);
    if (columns > 1)
        data->known.task = SSPFW_REGRESSION;
    if (!pair_gather_labels(pair, splits, &data->known) ||
        !labels_conclude(&data->known, pair->y.path, "array `y`", form))
        return false;
    if (columns > 1)
        form->outputs = columns;
    pair_describe(pair, form);
    data->features = form->features;
    data->targets = columns;
    if (form->rank == 3 && form->shape[2] <= 4 && form->shape[0] > 4)
        data->host->log(
            data->host, SSPFW_WARNING,
            "%s: `x` seems to have its channels last; for convolutions, save x.transpose(0, 3, 1, 2)",
            pair->x.path);
    return true;
}

static bool load_files(struct npz *data, sspfw_dataset_setup *setup) {
    const sspfw_host *host = data->host;
    struct array_pair *pair = &data->pair;
    if (!pair_open(pair, host, sspfw_text(host, "train"), true))
        return false;
    if (pair->rows == 0)
        return refuse(host, "%s: there are no rows in it", pair->x.path);
    uint64_t held_out = 0;
    const uint8_t *splits = split_draw(host, pair->rows, &held_out);
    if (!splits || !describe(data, splits, setup->data) ||
        !make_room(data, SSPFW_TRAIN, pair->rows - held_out) || !make_room(data, SSPFW_TEST, held_out) ||
        !load_rows(data, splits))
        return false;
    return !setup->test_path ||
           (pair_open(pair, host, setup->test_path, true) && pair_check(pair, setup->data, &data->known) &&
            make_room(data, SSPFW_TEST, pair->rows) && load_rows(data, NULL));
}

static int32_t create(void *self, const sspfw_host *host, sspfw_dataset_setup *setup) {
    struct npz *data = self;
    *data = (struct npz){.host = host, .scale = sspfw_number(host, "scale"), .known = labels_start(host)};
    if (!split_check_options(host, setup) || !load_files(data, setup))
        return SSPFW_FAILED;
    setup->train_rows = data->splits[SSPFW_TRAIN].rows;
    setup->test_rows = data->splits[SSPFW_TEST].rows;
    labels_report(&data->known, setup);
    split_report_untargeted(host, setup->test_path, data->untargeted);
    return status_of(
        split_check_test_rows(host, setup, data->unknown_classes) &&
        schema_store(host, "npz",
                     json_pack("{sf so}", "scale", data->scale, "class_values", labels_to_json(&data->known)),
                     setup));
}

static int32_t read_rows(const void *self, uint32_t split, const uint64_t *indices, sspfw_batch *batch) {
    const struct npz *data = self;
    const struct dense_rows *from = &data->splits[split];
    for (uint64_t row = 0; row < batch->rows; row++) {
        memcpy(batch->x + row * data->features, from->x + indices[row] * data->features,
               data->features * sizeof(float));
        memcpy(batch->y + row * data->targets, from->y + indices[row] * data->targets,
               data->targets * sizeof(float));
    }
    return SSPFW_OK;
}

static int32_t open_input(void *self, const sspfw_host *host, const sspfw_input *input) {
    struct npz *data = self;
    *data = (struct npz){
        .host = host, .features = input->data->features, .targets = targets_per_row(input->data)};
    json_t *schema = schema_load(host, "npz", input);
    const bool restored =
        schema &&
        ((json_unpack(schema, "{sF}", "scale", &data->scale) == 0 && !input->data->sparse) ||
         schema_damaged(host, "it has no `scale`")) &&
        labels_restore(&data->known, host, input->data, schema);
    json_decref(schema);
    return status_of(restored && pair_open(&data->pair, host, input->path, input->targets) &&
                     pair_check(&data->pair, input->data, &data->known));
}

static int32_t next_rows(void *self, sspfw_batch *batch) {
    struct npz *data = self;
    const uint64_t left = data->pair.rows - data->pair.x.rows_read;
    batch->rows = batch->rows < left ? batch->rows : left;
    for (uint64_t row = 0; row < batch->rows; row++)
        if (!pair_next(&data->pair, data->scale, &data->known, data->targets, batch->x + row * data->features,
                       batch->y + row * data->targets))
            return SSPFW_FAILED;
    return SSPFW_OK;
}

static void destroy(void *self) {
    struct npz *data = self;
    pair_close(&data->pair);
    labels_free(&data->known);
}

static const sspfw_dataset table = {.help = "the arrays x and y of a NumPy archive",
                                    .options = options,
                                    .size = sizeof(struct npz),
                                    .create = create,
                                    .read = read_rows,
                                    .open = open_input,
                                    .next = next_rows,
                                    .destroy = destroy};
SSPFW_DATASET(table);
