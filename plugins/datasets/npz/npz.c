/* The dataset `npz`: the arrays `x` and `y` of a NumPy archive. */
#include "plugins/datasets/common/number.h"
#include "plugins/datasets/npz/constants.h"
#include "plugins/datasets/npz/pair.h"

#include <math.h>
#include <string.h>

struct dense_rows {
    float *x, *y;
};

struct npz {
    const sspfw_host *host;
    uint64_t features, targets; /* the numbers of values in a row of `x` and of `y` */
    double scale;
    struct labels labels;
    struct dense_rows splits[2];
    struct split_counts counts;
    struct constant_columns constants;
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
    uint64_t missing_targets = 0;
    for (uint64_t row = 0; row < npz->pair.rows; row++) {
        const uint32_t split = splits ? splits[row] : SSPFW_TEST;
        float *y = npz->splits[split].y + npz->counts.rows[split] * npz->targets;
        if (!pair_next(&npz->pair, npz->scale, &npz->labels, npz->targets,
                       npz->splits[split].x + npz->counts.rows[split] * npz->features, y))
            return false;
        bool missing = false;
        for (uint64_t item = 0; npz->labels.task == SSPFW_REGRESSION && item < npz->targets; item++)
            missing |= isnan(y[item]);
        if (missing)
            missing_targets++;
        else
            split_count_row(&npz->counts, split, *y);
    }
    split_report_missing_targets(npz->host, npz->pair.x.path, missing_targets);
    labels_report_respelled(&npz->labels, npz->pair.x.path);
    return true;
}

static bool learn(struct npz *npz, const uint8_t *splits, sspfw_data *data) {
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
    const uint8_t *splits = split_draw(host, pair->rows, pair_read_class_keys, pair, &held_out);
    if (!splits ||
        !(setup->initial
              ? pair_check(pair, setup->data, &npz->labels) && pair_gather_labels(pair, splits, NULL)
              : learn(npz, splits, setup->data)) ||
        !split_counts_start(&npz->counts, &npz->labels) ||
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

static void warn_if_unscaled(const struct npz *npz) {
    const float *x = npz->splits[SSPFW_TRAIN].x;
    float largest = 0;
    for (uint64_t index = 0; index < npz->counts.rows[SSPFW_TRAIN] * npz->features; index++)
        largest = fabsf(x[index]) > largest ? fabsf(x[index]) : largest;
    if (largest > UNSCALED_VALUE)
        log_warning(npz->host,
                    "%s: the inputs are as large as %g, which can make the loss explode; set `scale: %.3g`, "
                    "or standardize the columns",
                    sspfw_text(npz->host, "train"), (double)largest, npz->scale / largest);
}

/* This applies to flat rows only. In an image, a convolution uses the same weights for every pixel. */
static bool fix_constant_columns(struct npz *npz, const sspfw_dataset_setup *setup) {
    const sspfw_host *host = npz->host;
    if (!setup->initial && setup->data->rank == 0 && !reads_as_revision_1(host) &&
        !constants_find(&npz->constants, host, npz->splits[SSPFW_TRAIN].x, setup->train_rows, npz->features))
        return false;
    for (uint32_t split = 0; split < 2; split++) {
        for (uint64_t row = 0; row < npz->counts.rows[split]; row++)
            constants_apply(&npz->constants, npz->splits[split].x + row * npz->features);
        constants_report(&npz->constants, host,
                         split == SSPFW_TEST && setup->test_path ? setup->test_path
                                                                 : sspfw_text(host, "train"));
    }
    return true;
}

static bool restore(struct npz *npz, const sspfw_input *input) {
    const sspfw_host *host = npz->host;
    json_t *schema = schema_load(host, "npz", input);
    npz->features = input->data->features;
    npz->targets = targets_per_row(input->data);
    const bool restored =
        ((json_unpack(schema, "{sF}", "scale", &npz->scale) == 0 && !input->data->sparse) ||
         schema_damaged(host, "it has no `scale`")) &&
        labels_restore(&npz->labels, host, input->data, schema) &&
        constants_restore(&npz->constants, host, json_object_get(schema, "constant"), npz->features);
    json_decref(schema);
    return restored;
}

static bool restore_initial(struct npz *npz, sspfw_dataset_setup *setup) {
    *setup->data = *setup->initial->data;
    schema_report_initial(npz->host, setup, "shape, classes and scale");
    if (!restore(npz, setup->initial))
        return false;
    if (npz->scale != sspfw_number(npz->host, "scale"))
        log_warning(npz->host, "`scale` is ignored, since the first weights were trained with %g",
                    npz->scale);
    return labels_check_task(&npz->labels);
}

static int32_t create(void *instance, const sspfw_host *host, sspfw_dataset_setup *setup) {
    struct npz *npz = instance;
    *npz = (struct npz){.host = host, .scale = sspfw_number(host, "scale"), .labels = labels_create(host)};
    if (!split_check_options(host, setup) || (setup->initial && !restore_initial(npz, setup)) ||
        !load_files(npz, setup) || !split_report(&npz->counts, setup) || !fix_constant_columns(npz, setup))
        return SSPFW_FAILED;
    pair_close(&npz->pair);
    if (!setup->initial)
        warn_if_unscaled(npz);
    json_t *fields = json_pack("{sf so so*}", "scale", npz->scale, "class_values",
                               labels_to_json(&npz->labels), "constant", constants_to_json(&npz->constants));
    return status_of(schema_store(host, "npz", fields, setup));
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
    npz->host = host;
    return status_of(restore(npz, input) &&
                     pair_open(&npz->pair, host, input->path, SSPFW_TEST, input->targets) &&
                     pair_check(&npz->pair, input->data, &npz->labels));
}

static int32_t next_rows(void *instance, sspfw_batch *batch) {
    struct npz *npz = instance;
    const uint64_t left = npz->pair.rows - npz->pair.x.rows_read;
    batch->rows = batch->rows < left ? batch->rows : left;
    for (uint64_t row = 0; row < batch->rows; row++) {
        float *x = batch->x + row * npz->features;
        if (!pair_next(&npz->pair, npz->scale, &npz->labels, npz->targets, x, batch->y + row * npz->targets))
            return SSPFW_FAILED;
        constants_apply(&npz->constants, x);
    }
    if (left == 0) {
        constants_report(&npz->constants, npz->host, npz->pair.x.path);
        labels_report_respelled(&npz->labels, npz->pair.x.path);
    }
    return SSPFW_OK;
}

static void destroy(void *instance) {
    struct npz *npz = instance;
    pair_close(&npz->pair);
    buffer_free(&npz->constants.columns);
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
