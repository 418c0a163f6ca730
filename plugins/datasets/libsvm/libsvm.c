/* The dataset `libsvm`: sparse rows in the text format of LIBSVM, LIBLINEAR and SVMlight. */
#include "plugins/datasets/common/split.h"
#include "plugins/datasets/libsvm/line.h"
#include "plugins/datasets/libsvm/load.h"

#include <math.h>
#include <string.h>

enum {
    PREFETCH_ROWS = 8, /* how far `read` looks ahead, since shuffled rows are not in the cache */
    COLUMNS_PER_CACHE_LINE = 16
};

struct libsvm {
    const sspfw_host *host;
    uint64_t features;
    uint32_t hash_bits;
    bool dense;
    struct column_set seen; /* the columns that occur in training */
    struct labels labels;
    uint64_t unseen_values; /* entries of features that are not in `seen` */

    struct sparse_row *splits[2];
    uint64_t counts[2];
    uint64_t unknown_classes; /* test rows that were dropped because training lacks their class */
    float *ones;              /* the values of every row that stores none */

    /* These serve prediction. */
    struct line_reader reader;
    struct parsed_line line;
    bool wants_targets;
    struct buffer batch_columns, batch_values, batch_lengths;
};

static const sspfw_option options[] = {FILE_OPTIONS,
                                       {.name = "hash_bits",
                                        .type = SSPFW_INT,
                                        .min = 1,
                                        .max = MAX_FEATURE_BITS,
                                        .help = "fold the indices into a table of 2^hash_bits features"},
                                       {.name = "dense",
                                        .type = SSPFW_BOOL,
                                        .fallback = "false",
                                        .help = "give dense rows, for models that need them"},
                                       {0}};

/* Adds a loaded row to a split. A test row loses the features that training lacks. */
static void add_row(struct libsvm *libsvm, uint32_t split, const struct loaded_row *loaded) {
    struct sparse_row row = loaded->entries;
    row.y = labels_of_number(&libsvm->labels, loaded->label);
    if (isnan(row.y)) {
        libsvm->unknown_classes++;
        return;
    }
    if (split == SSPFW_TEST) {
        float *values = row.valued ? row_values(&row) : NULL;
        const uint32_t retained = columns_filter(&libsvm->seen, row.columns, values, row.length);
        libsvm->unseen_values += row.length - retained;
        row.length = retained & INT32_MAX;
        if (values)
            memmove(row_values(&row), values, retained * sizeof *values);
    }
    libsvm->splits[split][libsvm->counts[split]++] = row;
}

/* `splits` gives each row's split, or is NULL if they all go to `split`. */
static void add_rows(struct libsvm *libsvm, struct loaded_file *file, const uint8_t *splits, uint32_t split) {
    for (struct file_part *part = file->parts; part < file->parts + file->part_count; part++) {
        const struct loaded_row *rows = part->rows.start;
        for (size_t row = 0; row < part->rows.used / sizeof *rows; row++)
            add_row(libsvm, splits ? *splits++ : split, &rows[row]);
        buffer_free(&part->rows);
    }
}

/* Loading gathered the labels and the columns of all rows. This removes those of the held-out rows. */
static void exclude_held_out(struct libsvm *libsvm, const struct loaded_file *file, const uint8_t *splits) {
    uint64_t *seen = memset(libsvm->seen.words.start, 0, libsvm->seen.words.used);
    for (const struct file_part *part = file->parts; part < file->parts + file->part_count; part++) {
        const struct loaded_row *rows = part->rows.start;
        for (size_t row = 0; row < part->rows.used / sizeof *rows; row++, splits++)
            if (*splits == SSPFW_TEST)
                labels_remove_number(&libsvm->labels, rows[row].label);
            else
                for (uint32_t entry = 0; entry < rows[row].entries.length; entry++)
                    columns_add(seen, rows[row].entries.columns[entry]);
    }
}

static bool learn(struct libsvm *libsvm, const struct loaded_file *file, const uint8_t *splits,
                  sspfw_data *data) {
    for (uint64_t index = 0; index < file->part_count; index++)
        if (!labels_merge(&libsvm->labels, &file->parts[index].labels))
            return false;
    if (!columns_merge(&libsvm->seen, libsvm->host, &file->seen))
        return false;
    if (splits)
        exclude_held_out(libsvm, file, splits);
    if (columns_limit(&libsvm->seen) == 0)
        return refuse(libsvm->host, "%s: no training row has a feature; a row is `label index:value ...`",
                      file->path);
    data->features = libsvm->features =
        libsvm->hash_bits ? UINT64_C(1) << libsvm->hash_bits : columns_limit(&libsvm->seen);
    data->sparse = !libsvm->dense;
    return labels_finish(&libsvm->labels, file->path, "the labels", data);
}

static bool load_files(struct libsvm *libsvm, struct loaded_file *train, struct loaded_file *test,
                       sspfw_data *data) {
    const sspfw_host *host = libsvm->host;
    if (!file_load(train) || (test->path && !file_load(test)))
        return false;
    uint64_t held_out = 0;
    const uint8_t *drawn = split_draw(host, train->rows, &held_out), *splits = held_out ? drawn : NULL;
    if (!drawn || !learn(libsvm, train, splits, data))
        return false;
    const uint32_t longest = train->longest > test->longest ? train->longest : test->longest;
    libsvm->splits[SSPFW_TRAIN] = host->allocate(host, train->rows - held_out, sizeof(struct sparse_row));
    libsvm->splits[SSPFW_TEST] = host->allocate(host, test->rows + held_out, sizeof(struct sparse_row));
    libsvm->ones = host->allocate(host, longest, sizeof *libsvm->ones);
    if (!libsvm->splits[SSPFW_TRAIN] || !libsvm->splits[SSPFW_TEST] || !libsvm->ones)
        return false;
    for (uint32_t entry = 0; entry < longest; entry++)
        libsvm->ones[entry] = 1;
    add_rows(libsvm, train, splits, SSPFW_TRAIN);
    if (test->path)
        add_rows(libsvm, test, NULL, SSPFW_TEST);
    return true;
}

static void report_ignored(struct libsvm *libsvm, const char *path) {
    if (libsvm->unseen_values)
        log_note(libsvm->host, "%s: ignored %s of features unseen in training", path,
                 counted(libsvm->unseen_values, "value").text);
    libsvm->unseen_values = 0;
}

static int32_t create(void *instance, const sspfw_host *host, sspfw_dataset_setup *setup) {
    struct libsvm *libsvm = instance;
    *libsvm = (struct libsvm){.host = host,
                              .hash_bits = (uint32_t)sspfw_integer(host, "hash_bits"),
                              .dense = sspfw_integer(host, "dense"),
                              .labels = labels_create(host)};
    struct loaded_file train = {
        .host = host, .path = sspfw_text(host, "train"), .hash_bits = libsvm->hash_bits, .training = true};
    struct loaded_file test = {
        .host = host, .path = sspfw_text(host, "test"), .hash_bits = libsvm->hash_bits};
    const bool loaded = split_check_options(host, setup) && load_files(libsvm, &train, &test, setup->data);
    file_free(&train);
    file_free(&test);
    if (!loaded)
        return SSPFW_FAILED;
    setup->train_rows = libsvm->counts[SSPFW_TRAIN];
    setup->test_rows = libsvm->counts[SSPFW_TEST];

    report_ignored(libsvm, test.path ? test.path : train.path);
    return status_of(
        split_report(&libsvm->labels, setup, libsvm->unknown_classes) &&
        schema_store(host, "libsvm",
                     json_pack("{si so so}", "hash_bits", (int)libsvm->hash_bits, "class_values",
                               labels_to_json(&libsvm->labels), "seen", columns_to_json(&libsvm->seen, host)),
                     setup));
}

static void write_row(const struct libsvm *libsvm, const uint32_t *columns, const float *values,
                      uint32_t length, sspfw_batch *batch, uint64_t row) {
    if (!libsvm->dense) {
        batch->columns[row] = columns;
        batch->values[row] = values;
        batch->lengths[row] = length;
        return;
    }
    float *x = memset(batch->x + row * libsvm->features, 0, libsvm->features * sizeof *x);
    for (uint32_t entry = 0; entry < length; entry++)
        x[columns[entry]] += values[entry];
}

static int32_t read_rows(const void *instance, uint32_t split, const uint64_t *indices, sspfw_batch *batch) {
    const struct libsvm *libsvm = instance;
    const struct sparse_row *rows = libsvm->splits[split];
    for (uint64_t row = 0; row < batch->rows; row++) {
        if (row + PREFETCH_ROWS < batch->rows)
            __builtin_prefetch(&rows[indices[row + PREFETCH_ROWS]]);
        const struct sparse_row *sparse = &rows[indices[row]];
        __builtin_prefetch(sparse->columns);
        if (sparse->length > COLUMNS_PER_CACHE_LINE)
            __builtin_prefetch(sparse->columns + COLUMNS_PER_CACHE_LINE);
        write_row(libsvm, sparse->columns, sparse->valued ? row_values(sparse) : libsvm->ones, sparse->length,
                  batch, row);
        batch->y[row] = sparse->y;
    }
    return SSPFW_OK;
}

static bool restore(struct libsvm *libsvm, const sspfw_input *input, json_t *schema) {
    json_int_t hash_bits = 0;
    const char *seen = NULL;
    if (json_unpack(schema, "{sI ss}", "hash_bits", &hash_bits, "seen", &seen) != 0 || hash_bits < 0 ||
        hash_bits > MAX_FEATURE_BITS || (input->data->task == SSPFW_REGRESSION && input->data->outputs != 1))
        return schema_damaged(libsvm->host, "it has no valid `hash_bits` and `seen`");
    libsvm->hash_bits = (uint32_t)hash_bits;
    return columns_restore(&libsvm->seen, libsvm->host, seen, libsvm->features) &&
           labels_restore(&libsvm->labels, libsvm->host, input->data, schema);
}

static int32_t open_input(void *instance, const sspfw_host *host, const sspfw_input *input) {
    struct libsvm *libsvm = instance;
    *libsvm = (struct libsvm){.host = host,
                              .features = input->data->features,
                              .dense = !input->data->sparse,
                              .wants_targets = input->targets};
    json_t *schema = schema_load(host, "libsvm", input);
    const bool restored = schema && restore(libsvm, input, schema);
    json_decref(schema);
    return status_of(restored && lines_open(&libsvm->reader, host, input->path, (struct encoding){0}));
}

/* Appends the current line to the batch's entries. */
static bool append_line(struct libsvm *libsvm, float *y) {
    struct parsed_line *line = &libsvm->line;
    /* A lone word would pass for a row without features, and so would each line of a CSV file. */
    const bool check_label =
        libsvm->wants_targets ? line->label_length > 0 : line->count == 0 && line->label_length > 1;
    if ((check_label && !line_check_label(line, &libsvm->reader)) ||
        !buffer_reserve(&libsvm->batch_columns, libsvm->host, line->count * sizeof(uint32_t)))
        return false;
    *y = libsvm->wants_targets && line->label_is_number ? labels_of_number(&libsvm->labels, line->target)
                                                        : NAN;
    uint32_t *columns = (void *)buffer_end(&libsvm->batch_columns);
    for (uint32_t entry = 0; entry < line->count; entry++)
        columns[entry] = column_of(line->indices[entry], libsvm->hash_bits);
    const uint32_t retained = columns_filter(&libsvm->seen, columns, line->values, line->count);
    libsvm->unseen_values += line->count - retained;
    libsvm->batch_columns.used += retained * sizeof *columns;
    return buffer_append(&libsvm->batch_values, libsvm->host, line->values,
                         retained * sizeof *line->values) &&
           buffer_append(&libsvm->batch_lengths, libsvm->host, &retained, sizeof retained);
}

static int32_t next_rows(void *instance, sspfw_batch *batch) {
    struct libsvm *libsvm = instance;
    libsvm->batch_columns.used = libsvm->batch_values.used = libsvm->batch_lengths.used = 0;
    uint64_t rows = 0;
    for (; rows < batch->rows; rows++) {
        if (!line_read_row(&libsvm->line, &libsvm->reader, false))
            return SSPFW_FAILED;
        if (!libsvm->line.is_row) {
            report_ignored(libsvm, libsvm->reader.source.path);
            break;
        }
        if (!append_line(libsvm, &batch->y[rows]))
            return SSPFW_FAILED;
    }
    batch->rows = rows;
    /* The batch can point into the buffers only now that they have stopped growing. */
    const uint32_t *columns = libsvm->batch_columns.start, *lengths = libsvm->batch_lengths.start;
    const float *values = libsvm->batch_values.start;
    for (uint64_t row = 0, first = 0; row < rows; first += lengths[row++])
        write_row(libsvm, columns + first, values + first, lengths[row], batch, row);
    return SSPFW_OK;
}

static void destroy(void *instance) {
    struct libsvm *libsvm = instance;
    buffer_free(&libsvm->seen.words);
    labels_free(&libsvm->labels);
    lines_close(&libsvm->reader);
    line_free(&libsvm->line);
    buffer_free(&libsvm->batch_columns);
    buffer_free(&libsvm->batch_values);
    buffer_free(&libsvm->batch_lengths);
}

static const sspfw_dataset dataset = {.help = "sparse rows in the text format of LIBSVM",
                                      .options = options,
                                      .size = sizeof(struct libsvm),
                                      .create = create,
                                      .read = read_rows,
                                      .open = open_input,
                                      .next = next_rows,
                                      .destroy = destroy};
SSPFW_DATASET(dataset);
