/* The dataset `csv`: a table of numbers and text, as people and spreadsheets save it. */
#include "plugins/datasets/common/split.h"
#include "plugins/datasets/csv/feed.h"
#include "plugins/datasets/csv/training.h"

#include <math.h>

struct packed_rows {
    struct buffer inputs;  /* packed_cell [rows, form.inputs] */
    struct buffer targets; /* float [rows] */
};

struct csv {
    struct layout form;
    struct packed_rows splits[2];
    uint64_t unknown_classes; /* test rows that were dropped for that */
    struct feed further;      /* the test file, or the one to predict */
};

static const sspfw_option options[] = {
    FILE_OPTIONS,
    {.name = "target",
     .type = SSPFW_TEXT,
     .help = "the column to predict, by name or by position from 1; the last if left out"},
    {.name = "ignore",
     .type = SSPFW_TEXT,
     .flags = SSPFW_LIST,
     .fallback = "[]",
     .help = "columns to leave out"},
    {.name = "categorical",
     .type = SSPFW_TEXT,
     .flags = SSPFW_LIST,
     .fallback = "[]",
     .help = "columns to read as text although they hold numbers"},
    {.name = "standardize",
     .type = SSPFW_BOOL,
     .fallback = "true",
     .help = "scale numeric inputs and a regression target to mean 0 and variance 1"},
    {.name = "max_categories",
     .type = SSPFW_INT,
     .fallback = "1000",
     .min = 2,
     .max = MOST_CATEGORIES,
     .help = "a text column with more values is hashed into this many features"},
    {.name = "missing",
     .type = SSPFW_TEXT,
     .flags = SSPFW_LIST,
     .help = "the words for a missing value, in place of NA, NaN, null, ? and the like"},
    {.name = "delimiter",
     .type = SSPFW_TEXT,
     .help = "one character, `tab` or `space`; detected if left out"},
    {.name = "decimal",
     .type = SSPFW_CHOICE,
     .choices = ".|,",
     .help = "the decimal mark; detected if left out"},
    {.name = "header",
     .type = SSPFW_BOOL,
     .help = "whether the first row of the table names the columns; detected if left out"},
    {.name = "skip", .type = SSPFW_INT, .max = 1000, .help = "lines above the table; detected if left out"},
    {.name = "ragged",
     .type = SSPFW_BOOL,
     .fallback = "false",
     .help = "take a short row to end in empty cells"},
    {.name = "encoding",
     .type = SSPFW_TEXT,
     .fallback = "Windows-1252",
     .help = "of text that is neither UTF-8 nor UTF-16, by its name in iconv"},
    {0}};

static bool add_row(struct csv *data, uint32_t split, const union packed_cell *inputs, float y) {
    const sspfw_host *host = data->form.host;
    data->unknown_classes += isnan(y) != 0;
    return isnan(y) ||
           (buffer_append(&data->splits[split].inputs, host, inputs, data->form.inputs * sizeof *inputs) &&
            buffer_append(&data->splits[split].targets, host, &y, sizeof y));
}

static bool pack_training_file(struct csv *data, struct training_file *file) {
    const sspfw_host *host = data->form.host;
    uint64_t held_out = 0;
    file->splits = split_draw(host, file->count, &held_out);
    union packed_cell *inputs =
        file->splits && training_learn(file) ? host->allocate(host, data->form.inputs, sizeof *inputs) : NULL;
    if (!inputs)
        return false;
    for (uint64_t row = 0; row < file->count; row++) {
        float y = 0;
        bool present = false;
        training_select(file, row);
        if (!encode_target(&file->coder, &y, &present) || !encode_inputs(&file->coder, inputs) ||
            !add_row(data, file->splits[row], inputs, y))
            return false;
    }
    encoder_report(&file->coder);
    split_report_untargeted(host, file->table.path, file->untargeted);
    return true;
}

static bool pack_test_file(struct csv *data, const char *path) {
    struct feed *rows = &data->further;
    uint64_t untargeted = 0;
    bool sound = feed_open(rows, &data->form, path, true) && feed_next(rows);
    for (; sound && !rows->ended; sound = sound && feed_next(rows)) {
        untargeted += !rows->has_target;
        sound = !rows->has_target || add_row(data, SSPFW_TEST, rows->inputs, rows->y);
    }
    feed_close(rows);
    if (sound)
        split_report_untargeted(data->form.host, path, untargeted);
    return sound;
}

static void report_columns(const struct layout *form) {
    uint32_t counts[ROLES] = {0};
    for (uint32_t index = 0; index < form->width; index++)
        counts[form->columns[index].role]++;
    form->host->log(form->host, SSPFW_NOTE,
                    "%s: the target is %s; %u numeric, %u text and %u ignored columns",
                    sspfw_text(form->host, "train"), label_of(form, form->target).text, counts[ROLE_NUMBER],
                    counts[ROLE_TEXT], counts[ROLE_IGNORED]);
}

static int32_t create(void *self, const sspfw_host *host, sspfw_dataset_setup *setup) {
    struct csv *data = self;
    data->form = (struct layout){.host = host, .targets = labels_start(host)};
    struct training_file file = {0};
    const bool packed = split_check_options(host, setup) && training_read(&file, &data->form) &&
                        pack_training_file(data, &file);
    training_free(&file);
    if (!packed || (setup->test_path && !pack_test_file(data, setup->test_path)))
        return SSPFW_FAILED;
    *setup->data = data->form.data;
    setup->train_rows = data->splits[SSPFW_TRAIN].targets.used / sizeof(float);
    setup->test_rows = data->splits[SSPFW_TEST].targets.used / sizeof(float);
    report_columns(&data->form);
    labels_report(&data->form.targets, setup);
    return status_of(split_check_test_rows(host, setup, data->unknown_classes) &&
                     layout_store(&data->form, setup));
}

static int32_t read_rows(const void *self, uint32_t split, const uint64_t *indices, sspfw_batch *batch) {
    const struct csv *data = self;
    const struct layout *form = &data->form;
    const union packed_cell *inputs = data->splits[split].inputs.start;
    const float *targets = data->splits[split].targets.start;
    for (uint64_t row = 0; row < batch->rows; row++) {
        layout_expand(form, inputs + indices[row] * form->inputs, batch->x + row * form->data.features);
        batch->y[row] = targets[indices[row]];
    }
    return SSPFW_OK;
}

static int32_t open_input(void *self, const sspfw_host *host, const sspfw_input *input) {
    struct csv *data = self;
    return status_of(layout_restore(&data->form, host, input) &&
                     feed_open(&data->further, &data->form, input->path, input->targets));
}

static int32_t next_rows(void *self, sspfw_batch *batch) {
    struct csv *data = self;
    struct feed *rows = &data->further;
    uint64_t row = 0;
    for (; row < batch->rows && !rows->ended; row++) {
        if (!feed_next(rows))
            return SSPFW_FAILED;
        if (rows->ended)
            break;
        layout_expand(&data->form, rows->inputs, batch->x + row * data->form.data.features);
        batch->y[row] = rows->y;
    }
    batch->rows = row;
    return SSPFW_OK;
}

static void destroy(void *self) {
    struct csv *data = self;
    for (uint32_t split = 0; split < 2; split++) {
        buffer_free(&data->splits[split].inputs);
        buffer_free(&data->splits[split].targets);
    }
    feed_close(&data->further);
    layout_free(&data->form);
}

static const sspfw_dataset table = {
    .help = "a table of numbers and text, separated by commas, semicolons or tabs",
    .options = options,
    .size = sizeof(struct csv),
    .create = create,
    .read = read_rows,
    .open = open_input,
    .next = next_rows,
    .destroy = destroy};
SSPFW_DATASET(table);
