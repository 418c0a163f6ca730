/* The dataset `csv`: a table of numbers and text, as people and spreadsheets save it. */
#include "plugins/datasets/common/split.h"
#include "plugins/datasets/csv/input.h"
#include "plugins/datasets/csv/kept.h"
#include "plugins/datasets/csv/training.h"

#include <string.h>

struct packed_rows {
    struct buffer inputs;  /* packed_cell [rows, layout.inputs] */
    struct buffer targets; /* float [rows] */
};

struct csv {
    struct layout layout;
    struct packed_rows splits[2];
    struct split_counts counts;
    struct input_file input; /* the test file, or the one to predict */
    struct kept_cells kept;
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
    {.name = "dates",
     .type = SSPFW_ANY, /* SSPFW_NAMED would not allow every column's name */

     .help =
         "columns of dates, each with its strptime format, such as {day: \"%Y-%m-%d\"}; they become numbers"},
    {.name = "standardize",
     .type = SSPFW_BOOL,
     .fallback = "true",
     .help = "scale numeric inputs and a regression target to mean 0 and variance 1"},
    {.name = "max_categories",
     .type = SSPFW_INT,
     .fallback = "1000",
     .min = 2,
     .max = MAX_CATEGORIES,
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
     .fallback = DEFAULT_ENCODING,
     .help = "of the whole file, by its name in iconv; the default applies only to lines that are not UTF-8"},
    {0}};

static bool add_row(struct csv *csv, uint32_t split, const union packed_cell *inputs, float y) {
    const sspfw_host *host = csv->layout.host;
    return !split_count_row(&csv->counts, split, y) ||
           (buffer_append(&csv->splits[split].inputs, host, inputs, csv->layout.inputs * sizeof *inputs) &&
            buffer_append(&csv->splits[split].targets, host, &y, sizeof y));
}

static bool read_class_keys(void *training_file, uint64_t *keys) {
    struct training_file *file = training_file;
    const struct layout *layout = file->layout;
    for (uint64_t row = 0; row < file->row_count; row++) {
        training_select(file, row);
        const char *text = encoder_cell(&file->encoder, layout->target);
        double value = 0;
        if (!layout->labels.is_text && !encoder_number(&file->encoder, layout->target, &value))
            return false;
        keys[row] = layout->labels.is_text ? word_hash(text, strlen(text)) : class_key_of_number(value);
    }
    return true;
}

static bool pack_training_file(struct csv *csv, struct training_file *file) {
    const sspfw_host *host = csv->layout.host;
    uint64_t held_out = 0;
    file->splits = split_draw(host, file->row_count, read_class_keys, file, &held_out);
    const bool learnt = file->splits && (csv->layout.schema || training_learn(file));
    findings_report(&file->findings, host, file->table.path);
    union packed_cell *inputs = host->allocate(host, csv->layout.inputs + 1, sizeof *inputs);
    if (!learnt || !inputs || !split_counts_start(&csv->counts, &csv->layout.labels))
        return false;
    for (uint64_t row = 0; row < file->row_count; row++) {
        float y = 0;
        bool present = false;
        training_select(file, row);
        if (!encode_target(&file->encoder, &y, &present) || !encode_inputs(&file->encoder, inputs) ||
            !add_row(csv, file->splits[row], inputs, y))
            return false;
    }
    encoder_report(&file->encoder);
    split_report_missing_targets(host, file->table.path, file->missing_targets);
    return true;
}

static bool pack_test_file(struct csv *csv, const char *path) {
    struct input_file *input = &csv->input;
    uint64_t missing_targets = 0;
    bool ok = input_open(input, &csv->layout, path, true) && input_next(input);
    for (; ok && !input->ended; ok = ok && input_next(input)) {
        missing_targets += !input->has_target;
        ok = !input->has_target || add_row(csv, SSPFW_TEST, input->inputs, input->y);
    }
    input_close(input);
    if (ok)
        split_report_missing_targets(csv->layout.host, path, missing_targets);
    return ok;
}

static void report_columns(const struct layout *layout) {
    uint32_t counts[ROLES] = {0};
    for (uint32_t index = 0; index < layout->width; index++)
        counts[layout->columns[index].role]++;
    log_note(layout->host, "%s: the target is %s; %u numeric, %u text and %u ignored columns",
             sspfw_text(layout->host, "train"), column_label(layout, layout->target).text,
             counts[ROLE_NUMBER], counts[ROLE_TEXT], counts[ROLE_IGNORED]);
}

static int32_t create(void *instance, const sspfw_host *host, sspfw_dataset_setup *setup) {
    struct csv *csv = instance;
    csv->layout = (struct layout){.host = host, .labels = labels_create(host)};
    if (setup->initial) {
        schema_report_initial(host, setup, "columns, categories, scales and classes");
        if (!layout_restore(&csv->layout, host, setup->initial))
            return SSPFW_FAILED;
    }
    struct training_file file = {0};
    const bool packed = split_check_options(host, setup) && training_read(&file, &csv->layout) &&
                        (setup->initial ? training_match_layout(&file) : training_assign_roles(&file)) &&
                        pack_training_file(csv, &file);
    training_free(&file);
    if (!packed || (setup->test_path && !pack_test_file(csv, setup->test_path)))
        return SSPFW_FAILED;
    *setup->data = csv->layout.data;
    report_columns(&csv->layout);

    return status_of(split_report(&csv->counts, setup) && layout_store(&csv->layout, setup));
}

static int32_t read_rows(const void *instance, uint32_t split, const uint64_t *indices, sspfw_batch *batch) {
    const struct csv *csv = instance;
    const struct layout *layout = &csv->layout;
    const union packed_cell *inputs = csv->splits[split].inputs.start;
    const float *targets = csv->splits[split].targets.start;
    for (uint64_t row = 0; row < batch->rows; row++) {
        layout_expand(layout, inputs + indices[row] * layout->inputs, batch->x + row * layout->data.features);
        batch->y[row] = targets[indices[row]];
    }
    return SSPFW_OK;
}

static int32_t open_input(void *instance, const sspfw_host *host, const sspfw_input *input) {
    struct csv *csv = instance;
    return status_of(layout_restore(&csv->layout, host, input) &&
                     input_open(&csv->input, &csv->layout, input->path, input->targets) &&
                     kept_start(&csv->kept, input, &csv->input.encoder, csv->input.table.header.cells,
                                csv->input.table.width));
}

static int32_t next_rows(void *instance, sspfw_batch *batch) {
    struct csv *csv = instance;
    struct input_file *input = &csv->input;
    struct line_reader *lines = &input->table.reader.lines;
    kept_clear(&csv->kept);
    uint64_t row = 0;
    for (; row < batch->rows && !input->ended; row++) {
        lines->timeout_ms = row > 0 && !input->wants_targets ? 0 : NO_TIMEOUT;
        if (!input_next(input))
            return SSPFW_FAILED;
        if (input->ended || lines->timed_out)
            break;
        if (!kept_add_row(&csv->kept, input->encoder.cells))
            return SSPFW_FAILED;
        layout_expand(&csv->layout, input->inputs, batch->x + row * csv->layout.data.features);
        batch->y[row] = input->y;
    }
    batch->rows = row;
    return SSPFW_OK;
}

static const char *kept_cell(void *instance, uint64_t row, uint32_t index) {
    const struct csv *csv = instance;
    return kept_text(&csv->kept, row, index);
}

static void destroy(void *instance) {
    struct csv *csv = instance;
    for (uint32_t split = 0; split < 2; split++) {
        buffer_free(&csv->splits[split].inputs);
        buffer_free(&csv->splits[split].targets);
    }
    input_close(&csv->input);
    kept_free(&csv->kept);
    layout_free(&csv->layout);
}

static const sspfw_dataset dataset = {
    .help = "a table of numbers and text, separated by commas, semicolons or tabs",
    .options = options,
    .size = sizeof(struct csv),
    .create = create,
    .read = read_rows,
    .open = open_input,
    .next = next_rows,
    .destroy = destroy,
    .kept_cell = kept_cell};
SSPFW_DATASET(dataset);
