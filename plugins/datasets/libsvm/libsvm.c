/* The dataset `libsvm`: sparse rows in the text format of LIBSVM, LIBLINEAR and SVMlight. */
#include "plugins/datasets/common/split.h"
#include "plugins/datasets/libsvm/line.h"
#include "plugins/datasets/libsvm/load.h"

#include <math.h>
#include <string.h>

enum {
    ROWS_AHEAD = 8, /* how far `read` looks ahead, since shuffled rows are not in the cache */
    COLUMNS_PER_CACHE_LINE = 16
};

struct libsvm {
    const sspfw_host *host;
    uint64_t features;
    uint32_t hash_bits;
    bool dense;
    struct column_set seen;
    struct labels targets;
    uint64_t ignored; /* entries of features that are not in `seen` */

    struct sparse_row *splits[2];
    uint64_t counts[2];
    uint64_t unknown_classes; /* test rows that were dropped for that */
    float *ones;              /* the values of every row that stores none */

    /* Prediction. */
    struct lines reader;
    struct parsed_line line;
    bool wants_targets;
    struct buffer batch_columns, batch_values, batch_lengths;
};

static const sspfw_option options[] = {FILE_OPTIONS,
                                       {.name = "hash_bits",
                                        .type = SSPFW_INT,
                                        .min = 1,
                                        .max = MOST_FEATURE_BITS,
                                        .help = "fold the indices into a table of 2^hash_bits features"},
                                       {.name = "dense",
                                        .type = SSPFW_BOOL,
                                        .fallback = "false",
                                        .help = "give dense rows, for models that need them"},
                                       {0}};

/* Adds a loaded row to a split. A test row loses the features that training lacks. */
static void place_row(struct libsvm *data, uint32_t split, const struct loaded_row *loaded) {
    struct sparse_row row = loaded->entries;
    row.y = labels_of_number(&data->targets, loaded->label);
    if (isnan(row.y)) {
        data->unknown_classes++;
        return;
    }
    if (split == SSPFW_TEST) {
        float *values = row.valued ? row_values(&row) : NULL;
        const uint32_t kept = columns_filter(&data->seen, row.columns, values, row.length);
        data->ignored += row.length - kept;
        row.length = kept & INT32_MAX;
        if (values)
            memmove(row_values(&row), values, kept * sizeof *values);
    }
    data->splits[split][data->counts[split]++] = row;
}

/* `splits` gives each row's, or is NULL if they all go to `split`. */
static void place_rows(struct libsvm *data, struct loaded_file *file, const uint8_t *splits, uint32_t split) {
    for (struct file_part *part = file->parts; part < file->parts + file->part_count; part++) {
        const struct loaded_row *rows = part->rows.start;
        for (size_t row = 0; row < part->rows.used / sizeof *rows; row++)
            place_row(data, splits ? *splits++ : split, &rows[row]);
        buffer_free(&part->rows);
    }
}

/* Loading gathered the labels and the columns of all rows; those held out must leave no trace. */
static void forget_held_out(struct libsvm *data, const struct loaded_file *file, const uint8_t *splits) {
    uint64_t *seen = memset(data->seen.words.start, 0, data->seen.words.used);
    for (const struct file_part *part = file->parts; part < file->parts + file->part_count; part++) {
        const struct loaded_row *rows = part->rows.start;
        for (size_t row = 0; row < part->rows.used / sizeof *rows; row++, splits++)
            if (*splits == SSPFW_TEST)
                labels_remove_number(&data->targets, rows[row].label);
            else
                for (uint32_t entry = 0; entry < rows[row].entries.length; entry++)
                    columns_add(seen, rows[row].entries.columns[entry]);
    }
}

static bool learn(struct libsvm *data, const struct loaded_file *file, const uint8_t *splits,
                  sspfw_data *form) {
    for (uint64_t index = 0; index < file->part_count; index++)
        if (!labels_merge(&data->targets, &file->parts[index].targets))
            return false;
    if (!columns_merge(&data->seen, data->host, &file->seen))
        return false;
    if (splits)
        forget_held_out(data, file, splits);
    if (columns_limit(&data->seen) == 0)
        return refuse(data->host, "%s: no training row has a feature; a row is `label index:value ...`",
                      file->path);
    form->features = data->features =
        data->hash_bits ? UINT64_C(1) << data->hash_bits : columns_limit(&data->seen);
    form->sparse = !data->dense;
    return labels_conclude(&data->targets, file->path, "the labels", form);
}

static bool load_files(struct libsvm *data, struct loaded_file *train, struct loaded_file *test,
                       sspfw_data *form) {
    const sspfw_host *host = data->host;
    if (!file_load(train) || (test->path && !file_load(test)))
        return false;
    uint64_t held_out = 0;
    const uint8_t *drawn = split_draw(host, train->rows, &held_out), *splits = held_out ? drawn : NULL;
    if (!drawn || !learn(data, train, splits, form))
        return false;
    const uint32_t longest = train->longest > test->longest ? train->longest : test->longest;
    data->splits[SSPFW_TRAIN] = host->allocate(host, train->rows - held_out, sizeof(struct sparse_row));
    data->splits[SSPFW_TEST] = host->allocate(host, test->rows + held_out, sizeof(struct sparse_row));
    data->ones = host->allocate(host, longest, sizeof *data->ones);
    if (!data->splits[SSPFW_TRAIN] || !data->splits[SSPFW_TEST] || !data->ones)
        return false;
    for (uint32_t entry = 0; entry < longest; entry++)
        data->ones[entry] = 1;
    place_rows(data, train, splits, SSPFW_TRAIN);
    if (test->path)
        place_rows(data, test, NULL, SSPFW_TEST);
    return true;
}

static void report_ignored(struct libsvm *data, const char *path) {
    if (data->ignored)
        data->host->log(data->host, SSPFW_NOTE,
                        "%s: ignored %" PRIu64 " value%s of features unseen in training", path, data->ignored,
                        plural(data->ignored));
    data->ignored = 0;
}

static int32_t create(void *self, const sspfw_host *host, sspfw_dataset_setup *setup) {
    struct libsvm *data = self;
    *data = (struct libsvm){.host = host,
                            .hash_bits = (uint32_t)sspfw_integer(host, "hash_bits"),
                            .dense = sspfw_integer(host, "dense"),
                            .targets = labels_start(host)};
    struct loaded_file train = {
        .host = host, .path = sspfw_text(host, "train"), .hash_bits = data->hash_bits, .training = true};
    struct loaded_file test = {.host = host, .path = sspfw_text(host, "test"), .hash_bits = data->hash_bits};
    const bool loaded = split_check_options(host, setup) && load_files(data, &train, &test, setup->data);
    file_free(&train);
    file_free(&test);
    if (!loaded)
        return SSPFW_FAILED;
    setup->train_rows = data->counts[SSPFW_TRAIN];
    setup->test_rows = data->counts[SSPFW_TEST];
    labels_report(&data->targets, setup);
    report_ignored(data, test.path ? test.path : train.path);
    return status_of(
        split_check_test_rows(host, setup, data->unknown_classes) &&
        schema_store(host, "libsvm",
                     json_pack("{si so so}", "hash_bits", (int)data->hash_bits, "class_values",
                               labels_to_json(&data->targets), "seen", columns_to_json(&data->seen, host)),
                     setup));
}

static void deliver(const struct libsvm *data, const uint32_t *columns, const float *values, uint32_t length,
                    sspfw_batch *batch, uint64_t row) {
    if (!data->dense) {
        batch->columns[row] = columns;
        batch->values[row] = values;
        batch->lengths[row] = length;
        return;
    }
    float *x = memset(batch->x + row * data->features, 0, data->features * sizeof *x);
    for (uint32_t entry = 0; entry < length; entry++)
        x[columns[entry]] += values[entry];
}

static int32_t read_rows(const void *self, uint32_t split, const uint64_t *indices, sspfw_batch *batch) {
    const struct libsvm *data = self;
    const struct sparse_row *rows = data->splits[split];
    for (uint64_t row = 0; row < batch->rows; row++) {
        if (row + ROWS_AHEAD < batch->rows)
            __builtin_prefetch(&rows[indices[row + ROWS_AHEAD]]);
        const struct sparse_row *from = &rows[indices[row]];
        __builtin_prefetch(from->columns);
        if (from->length > COLUMNS_PER_CACHE_LINE)
            __builtin_prefetch(from->columns + COLUMNS_PER_CACHE_LINE);
        deliver(data, from->columns, from->valued ? row_values(from) : data->ones, from->length, batch, row);
        batch->y[row] = from->y;
    }
    return SSPFW_OK;
}

static bool restore(struct libsvm *data, const sspfw_input *input, json_t *schema) {
    json_int_t hash_bits = 0;
    const char *seen = NULL;
    if (json_unpack(schema, "{sI ss}", "hash_bits", &hash_bits, "seen", &seen) != 0 || hash_bits < 0 ||
        hash_bits > MOST_FEATURE_BITS || (input->data->task == SSPFW_REGRESSION && input->data->outputs != 1))
        return schema_damaged(data->host, "it has no valid `hash_bits` and `seen`");
    data->hash_bits = (uint32_t)hash_bits;
    return columns_restore(&data->seen, data->host, seen, data->features) &&
           labels_restore(&data->targets, data->host, input->data, schema);
}

static int32_t open_input(void *self, const sspfw_host *host, const sspfw_input *input) {
    struct libsvm *data = self;
    *data = (struct libsvm){.host = host,
                            .features = input->data->features,
                            .dense = !input->data->sparse,
                            .wants_targets = input->targets};
    json_t *schema = schema_load(host, "libsvm", input);
    const bool restored = schema && restore(data, input, schema);
    json_decref(schema);
    return status_of(restored && lines_open(&data->reader, host, input->path, NULL));
}

/* Appends the current line to the batch's entries. */
static bool keep_line(struct libsvm *data, float *y) {
    struct parsed_line *line = &data->line;
    /* A lone word would pass for a row without features, and so would each line of a CSV file. */
    const bool check_label =
        data->wants_targets ? line->label_length > 0 : line->count == 0 && line->label_length > 1;
    if ((check_label && !line_check_label(line, &data->reader)) ||
        !buffer_reserve(&data->batch_columns, data->host, line->count * sizeof(uint32_t)))
        return false;
    *y = data->wants_targets && line->label_is_number ? labels_of_number(&data->targets, line->target) : NAN;
    uint32_t *columns = (void *)buffer_end(&data->batch_columns);
    for (uint32_t entry = 0; entry < line->count; entry++)
        columns[entry] = column_of(line->indices[entry], data->hash_bits);
    const uint32_t kept = columns_filter(&data->seen, columns, line->values, line->count);
    data->ignored += line->count - kept;
    data->batch_columns.used += kept * sizeof *columns;
    return buffer_append(&data->batch_values, data->host, line->values, kept * sizeof *line->values) &&
           buffer_append(&data->batch_lengths, data->host, &kept, sizeof kept);
}

static int32_t next_rows(void *self, sspfw_batch *batch) {
    struct libsvm *data = self;
    data->batch_columns.used = data->batch_values.used = data->batch_lengths.used = 0;
    uint64_t rows = 0;
    for (; rows < batch->rows; rows++) {
        if (!line_read_row(&data->line, &data->reader))
            return SSPFW_FAILED;
        if (!data->line.is_row) {
            report_ignored(data, data->reader.from.path);
            break;
        }
        if (!keep_line(data, &batch->y[rows]))
            return SSPFW_FAILED;
    }
    batch->rows = rows;
    /* Only now have the buffers stopped moving. */
    const uint32_t *columns = data->batch_columns.start, *lengths = data->batch_lengths.start;
    const float *values = data->batch_values.start;
    for (uint64_t row = 0, first = 0; row < rows; first += lengths[row++])
        deliver(data, columns + first, values + first, lengths[row], batch, row);
    return SSPFW_OK;
}

static void destroy(void *self) {
    struct libsvm *data = self;
    buffer_free(&data->seen.words);
    labels_free(&data->targets);
    lines_close(&data->reader);
    line_free(&data->line);
    buffer_free(&data->batch_columns);
    buffer_free(&data->batch_values);
    buffer_free(&data->batch_lengths);
}

static const sspfw_dataset table = {.help = "sparse rows in the text format of LIBSVM",
                                    .options = options,
                                    .size = sizeof(struct libsvm),
                                    .create = create,
                                    .read = read_rows,
                                    .open = open_input,
                                    .next = next_rows,
                                    .destroy = destroy};
SSPFW_DATASET(table);
