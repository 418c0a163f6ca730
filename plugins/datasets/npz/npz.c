/* The dataset `npz`: the arrays `x` and `y` of a NumPy archive. */
#include "plugins/datasets/common/number.h"
#include "plugins/datasets/npz/constants.h"
#include "plugins/datasets/npz/pair.h"

#include <math.h>
#include <string.h>
#include <sys/stat.h>

struct dense_rows {
    float *x, *y;
};

struct array_sizes {
    uint64_t rows, x_items, y_items;
};

struct npz {
    const sspfw_host *host;
    const sspfw_data *data;
    uint64_t features, targets; /* the numbers of values in a row of `x` and of `y` */
    double scale;
    struct labels labels;
    struct dense_rows splits[2];
    struct split_counts counts;
    struct constant_columns constants;
    struct file_list files[2];          /* by split */
    const struct array_sizes *sizes[2]; /* of each file when its rows were counted; NULL before that */
    struct array_pair pair;             /* the file being read */
    float *input_row;                   /* in prediction, the row being read */
};

static const sspfw_option options[] = {
    FILE_LIST_OPTIONS,
    {.name = "scale",
     .type = SSPFW_NUMBER,
     .fallback = "1",
     .help = "multiplies x: 0.00392 brings pixels to between 0 and 1"},
    {.name = "as_given",
     .type = SSPFW_BOOL,
     .fallback = "false",
     .help = "rows of x get no channel axis, and constant columns are not held"},
    {.name = "vocabulary", .type = SSPFW_INT, .min = 1, .max = 1 << 24, .help = "x holds tokens below this"},
    {.name = "classes",
     .type = SSPFW_INT,
     .min = 2,
     .max = 1 << 24,
     .help = "y holds class numbers below this, for each row or each position"},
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
        if (!pair_next(&npz->pair, npz->data, npz->scale, &npz->labels,
                       npz->splits[split].x + npz->counts.rows[split] * npz->features, y))
            return false;
        bool missing = false;
        for (uint64_t item = 0; npz->labels.task == SSPFW_REGRESSION && item < npz->targets; item++)
            missing |= isnan(y[item]);
        if (missing)
            missing_targets++;
        else
            split_count_row(&npz->counts, split, npz->data->positions ? 0 : *y);
    }
    split_report_missing_targets(npz->host, npz->pair.x.path, missing_targets);
    labels_report_respelled(&npz->labels, npz->pair.x.path);
    return true;
}

static struct array_sizes size_of_arrays(const struct array_pair *pair) {
    return (struct array_sizes){pair->rows, pair->x.items, pair->y.items};
}

/* Starts on the arrays of one of a split's files. A file that is open stays so, since it may be a pipe. */
static bool open_file(struct npz *npz, uint32_t split, uint64_t index) {
    const struct file_list *files = &npz->files[split];
    const char *path = files->paths[index];
    if (npz->pair.archive.source.path == path)
        return pair_select(&npz->pair, split, true);
    struct stat status;
    if (files->count > 1 && stat(path, &status) == 0 && S_ISFIFO(status.st_mode))
        return refuse(npz->host, "%s: one of several archives cannot be a pipe; save it as a file", path);
    pair_close(&npz->pair);
    if (!pair_open(&npz->pair, npz->host, path, split, true))
        return false;
    const struct array_sizes now = size_of_arrays(&npz->pair);
    return !npz->sizes[split] || memcmp(&now, &npz->sizes[split][index], sizeof now) == 0 ||
           refuse(npz->host, "%s: the file changed while it was being read", path);
}

/* Requires that each of a split's files has the rows that `data` describes, and counts them. */
static bool count_rows(struct npz *npz, uint32_t split, const sspfw_data *data, const struct labels *labels,
                       uint64_t *rows) {
    struct array_sizes *sizes = npz->host->allocate(npz->host, npz->files[split].count, sizeof *sizes);
    const char *reference = split == SSPFW_TRAIN ? npz->files[split].paths[0] : "training";
    *rows = 0;
    for (uint64_t index = 0; sizes && index < npz->files[split].count; index++) {
        if (!open_file(npz, split, index) || !pair_check(&npz->pair, data, labels, reference))
            return false;
        sizes[index] = size_of_arrays(&npz->pair);
        *rows += npz->pair.rows;
    }
    npz->sizes[split] = sizes;
    return sizes != NULL;
}

/* The first file sets the form of the rows for the others. */
static bool count_training_rows(struct npz *npz, uint64_t *rows) {
    if (!open_file(npz, SSPFW_TRAIN, 0))
        return false;
    sspfw_data first = {.task = SSPFW_REGRESSION, .outputs = npz->pair.y.items};
    pair_describe(&npz->pair, &first);
    return count_rows(npz, SSPFW_TRAIN, &first, &(struct labels){.is_text = array_is_text(&npz->pair.y)},
                      rows) &&
           (*rows > 0 || refuse(npz->host, "%s: there are no rows in it", npz->files[SSPFW_TRAIN].name));
}

static bool read_class_keys(void *instance, uint64_t *keys) {
    struct npz *npz = instance;
    for (uint64_t index = 0; index < npz->files[SSPFW_TRAIN].count; index++, keys += npz->pair.rows)
        if (!open_file(npz, SSPFW_TRAIN, index) || !pair_read_class_keys(&npz->pair, keys))
            return false;
    return true;
}

/* `labels` may be NULL, as for pair_gather_labels. */
static bool gather_labels(struct npz *npz, const uint8_t *splits, struct labels *labels) {
    for (uint64_t index = 0; index < npz->files[SSPFW_TRAIN].count; index++, splits += npz->pair.rows)
        if (!open_file(npz, SSPFW_TRAIN, index) || !pair_gather_labels(&npz->pair, splits, labels))
            return false;
    return true;
}

static struct labels numbered_labels(const sspfw_host *host, const sspfw_data *data) {
    return (struct labels){.host = host, .task = SSPFW_CLASSIFICATION, .classes = (uint32_t)data->outputs};
}

static bool number_classes(struct npz *npz, sspfw_data *data) {
    const struct array *y = &npz->pair.y;
    if (npz->labels.task == SSPFW_REGRESSION)
        return refuse_option(npz->host, "classes", "regression has no `classes`; remove it, or `task`");
    if (array_is_text(y))
        return refuse_option(npz->host, "classes",
                             "%s: `y` holds text, and not class numbers; remove `classes`", y->path);
    data->task = SSPFW_CLASSIFICATION;
    data->outputs = (uint64_t)sspfw_integer(npz->host, "classes");
    data->positions = y->items > 1 ? y->items : 0;
    npz->labels = numbered_labels(npz->host, data);
    return true;
}

static bool learn_targets(struct npz *npz, const uint8_t *splits, sspfw_data *data) {
    struct array_pair *pair = &npz->pair;
    const uint64_t columns = pair->y.items;
    if (columns > 1 && npz->labels.task == SSPFW_CLASSIFICATION)
        return refuse(
            npz->host,
            "%s: for classification `y` has one class a row, not %" PRIu64
            " values; if they are one-hot, save y.argmax(1); for a class at each position, set `classes`",
            pair->y.path, columns);
    if (columns > 1)
        npz->labels.task = SSPFW_REGRESSION;
    if (!gather_labels(npz, splits, &npz->labels) ||
        !labels_finish(&npz->labels, npz->files[SSPFW_TRAIN].name, "array `y`", data))
        return false;
    if (columns > 1)
        data->outputs = columns;
    return true;
}

static bool learn(struct npz *npz, const uint8_t *splits, sspfw_data *data) {
    struct array_pair *pair = &npz->pair;
    data->vocabulary = (uint64_t)sspfw_integer(npz->host, "vocabulary");
    if (data->vocabulary && npz->scale != 1)
        return refuse_option(npz->host, "scale", "tokens cannot be scaled; remove `scale`, or `vocabulary`");
    if (!(sspfw_integer(npz->host, "classes") ? number_classes(npz, data) : learn_targets(npz, splits, data)))
        return false;
    pair_describe(pair, data);
    npz->features = data->features;
    npz->targets = pair->y.items;
    if (!pair->as_given && data->rank == 3 && data->shape[2] <= 4 && data->shape[0] > 4)
        log_warning(npz->host,
                    "%s: `x` seems to have its channels last; for convolutions, save x.transpose(0, 3, 1, 2)",
                    pair->x.path);
    return true;
}

static bool check_stratify(const struct npz *npz) {
    return !npz->data->positions || !sspfw_integer(npz->host, "stratify") ||
           refuse_option(npz->host, "stratify", "`stratify` needs one class for each row; remove it");
}

/* `splits` gives the split of each row of all the files, or is NULL for the test files. */
static bool load_split(struct npz *npz, uint32_t split, const uint8_t *splits) {
    for (uint64_t index = 0, done = 0; index < npz->files[split].count; index++, done += npz->pair.rows)
        if (!open_file(npz, split, index) || !load_rows(npz, splits ? splits + done : NULL))
            return false;
    return true;
}

/* Without test files or rows held out, a single archive that holds both splits is the test file too. */
static void find_test_arrays(struct npz *npz, bool any_held_out, sspfw_dataset_setup *setup) {
    const struct file_list *train = &npz->files[SSPFW_TRAIN];
    if (npz->files[SSPFW_TEST].count > 0 || !pair_has_test_arrays(&npz->pair))
        return;
    if (any_held_out) {
        log_note(npz->host, "%s: `x_test` is not used, since `test_fraction` is given", train->name);
    } else if (train->count > 1) {
        log_note(npz->host, "%s: `x_test` is not used; to test on it, name the same files in `test`",
                 train->name);
    } else {
        npz->files[SSPFW_TEST] = *train;
        setup->test_path = train->paths[0];
    }
}

static bool load_files(struct npz *npz, sspfw_dataset_setup *setup) {
    uint64_t rows = 0, held_out = 0;
    const uint8_t *splits =
        count_training_rows(npz, &rows) ? split_draw(npz->host, rows, read_class_keys, npz, &held_out) : NULL;
    if (!splits ||
        !(setup->initial ? pair_check(&npz->pair, setup->data, &npz->labels, "training") &&
                               gather_labels(npz, splits, NULL)
                         : learn(npz, splits, setup->data)) ||
        !check_stratify(npz) || !split_counts_start(&npz->counts, &npz->labels) ||
        !allocate_rows(npz, SSPFW_TRAIN, rows - held_out) || !allocate_rows(npz, SSPFW_TEST, held_out) ||
        !load_split(npz, SSPFW_TRAIN, splits))
        return false;
    find_test_arrays(npz, held_out > 0, setup);
    return npz->files[SSPFW_TEST].count == 0 ||
           (count_rows(npz, SSPFW_TEST, setup->data, &npz->labels, &rows) &&
            allocate_rows(npz, SSPFW_TEST, rows) && load_split(npz, SSPFW_TEST, NULL));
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
                    npz->files[SSPFW_TRAIN].name, (double)largest, npz->scale / largest);
}

/* This applies to flat rows only. In an image, a convolution uses the same weights for every pixel. */
static bool fix_constant_columns(struct npz *npz, const sspfw_dataset_setup *setup) {
    const sspfw_host *host = npz->host;
    if (!setup->initial && setup->data->rank == 0 && !npz->pair.as_given && !reads_as_revision_1(host) &&
        !constants_find(&npz->constants, host, npz->splits[SSPFW_TRAIN].x, setup->train_rows, npz->features))
        return false;
    for (uint32_t split = 0; split < 2; split++) {
        for (uint64_t row = 0; row < npz->counts.rows[split]; row++)
            constants_apply(&npz->constants, npz->splits[split].x + row * npz->features);
        constants_report(&npz->constants, host,
                         npz->files[npz->files[split].count ? split : SSPFW_TRAIN].name);
    }
    return true;
}

static bool restore(struct npz *npz, const sspfw_input *input) {
    const sspfw_host *host = npz->host;
    json_t *schema = schema_load(host, "npz", input);
    npz->features = input->data->features;
    npz->targets = targets_per_row(input->data);
    npz->pair.as_given = json_is_true(json_object_get(schema, "as_given"));
    npz->labels = numbered_labels(host, input->data);
    const bool restored =
        ((json_unpack(schema, "{sF}", "scale", &npz->scale) == 0 && !input->data->sparse) ||
         schema_damaged(host, "it has no `scale`")) &&
        (has_numbered_classes(input->data) || labels_restore(&npz->labels, host, input->data, schema)) &&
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
    const uint64_t classes = (uint64_t)sspfw_integer(npz->host, "classes"),
                   vocabulary = (uint64_t)sspfw_integer(npz->host, "vocabulary");
    if ((classes && (!has_numbered_classes(npz->data) || classes != npz->data->outputs)) ||
        (vocabulary && vocabulary != npz->data->vocabulary) ||
        (sspfw_integer(npz->host, "as_given") && !npz->pair.as_given))
        return refuse(npz->host,
                      "the first weights were trained with other `classes`, `vocabulary` or `as_given`; "
                      "remove those options, or set `init_schema: false`");
    return labels_check_task(&npz->labels);
}

static int32_t create(void *instance, const sspfw_host *host, sspfw_dataset_setup *setup) {
    struct npz *npz = instance;
    *npz =
        (struct npz){.host = host,
                     .data = setup->data,
                     .scale = sspfw_number(host, "scale"),
                     .labels = labels_create(host),
                     .pair.as_given = sspfw_integer(host, "as_given") || sspfw_integer(host, "vocabulary")};
    if (!split_find_files(host, setup, npz->files) || (setup->initial && !restore_initial(npz, setup)) ||
        !load_files(npz, setup) || !split_report(&npz->counts, setup) || !fix_constant_columns(npz, setup))
        return SSPFW_FAILED;
    pair_close(&npz->pair);
    if (!setup->initial && !npz->pair.as_given)
        warn_if_unscaled(npz);
    json_t *fields =
        json_pack("{sf so so* so*}", "scale", npz->scale, "class_values",
                  has_numbered_classes(npz->data) ? json_null() : labels_to_json(&npz->labels), "constant",
                  constants_to_json(&npz->constants), "as_given", npz->pair.as_given ? json_true() : NULL);
    return status_of(schema_store(host, "npz", fields, setup));
}

static void put_inputs(const struct npz *npz, const float *x, sspfw_batch *batch, uint64_t row) {
    if (!npz->data->vocabulary)
        memcpy(batch->x + row * npz->features, x, npz->features * sizeof(float));
    for (uint64_t item = 0; npz->data->vocabulary && item < npz->features; item++)
        batch->tokens[row * npz->features + item] = (int32_t)x[item];
}

static int32_t read_rows(const void *instance, uint32_t split, const uint64_t *indices, sspfw_batch *batch) {
    const struct npz *npz = instance;
    const struct dense_rows *rows = &npz->splits[split];
    for (uint64_t row = 0; row < batch->rows; row++) {
        put_inputs(npz, rows->x + indices[row] * npz->features, batch, row);
        memcpy(batch->y + row * npz->targets, rows->y + indices[row] * npz->targets,
               npz->targets * sizeof(float));
    }
    return SSPFW_OK;
}

static int32_t open_input(void *instance, const sspfw_host *host, const sspfw_input *input) {
    struct npz *npz = instance;
    npz->host = host;
    npz->data = input->data;
    npz->input_row = host->allocate(host, input->data->features, sizeof(float));
    return status_of(npz->input_row && restore(npz, input) &&
                     pair_open(&npz->pair, host, input->path, SSPFW_TEST, input->targets) &&
                     pair_check(&npz->pair, input->data, &npz->labels, "training"));
}

static int32_t next_rows(void *instance, sspfw_batch *batch) {
    struct npz *npz = instance;
    const uint64_t left = npz->pair.rows - npz->pair.x.rows_read;
    batch->rows = batch->rows < left ? batch->rows : left;
    for (uint64_t row = 0; row < batch->rows; row++) {
        if (!pair_next(&npz->pair, npz->data, npz->scale, &npz->labels, npz->input_row,
                       batch->y + row * npz->targets))
            return SSPFW_FAILED;
        constants_apply(&npz->constants, npz->input_row);
        put_inputs(npz, npz->input_row, batch, row);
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
