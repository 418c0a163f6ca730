/* The dataset `libsvm`: sparse rows in the text format of LIBSVM, LIBLINEAR and SVMlight. */
#include "plugins/datasets/common/number.h"
#include "plugins/datasets/common/split.h"
#include "plugins/datasets/libsvm/cached.h"
#include "plugins/datasets/libsvm/line.h"
#include "plugins/datasets/libsvm/load.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

enum {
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
    float *weights[2]; /* of each split's rows; NULL if no file has weights */
    struct split_counts counts;
    float *ones;        /* the values of every row that stores none */
    struct cache cache; /* if it is mapped, it has the rows in place of the members above */

    /* These serve prediction. */
    struct line_reader reader;
    struct parsed_line line;
    bool wants_targets;
    uint32_t row_kinds; /* those seen so far: ROWS_WITH_WEIGHT or ROWS_WITHOUT_WEIGHT */
    struct buffer batch_columns, batch_values, batch_lengths;
};

static const sspfw_option options[] = {FILE_LIST_OPTIONS,
                                       {.name = "hash_bits",
                                        .type = SSPFW_INT,
                                        .min = 1,
                                        .max = MAX_FEATURE_BITS,
                                        .help = "fold the indices into a table of 2^hash_bits features"},
                                       {.name = "dense",
                                        .type = SSPFW_BOOL,
                                        .fallback = "false",
                                        .help = "give dense rows, for models that need them"},
                                       CACHE_OPTION,
                                       {0}};

/* Adds a loaded row to a split. With `filter`, it loses the features that are not in `seen`. */
static void add_row(struct libsvm *libsvm, uint32_t split, const struct loaded_row *loaded, float weight,
                    bool filter) {
    struct sparse_row row = loaded->entries;
    row_touch(libsvm->host, row.length);
    row.y = labels_of_number(&libsvm->labels, loaded->label);
    if (!split_count_row(&libsvm->counts, split, row.y))
        return;
    if (filter) {
        float *values = row.valued ? row_values(&row) : NULL;
        row.length = columns_filter(&libsvm->seen, row.columns, values, row.length, &libsvm->unseen_values) &
                     INT32_MAX;
        if (values)
            memmove(row_values(&row), values, row.length * sizeof *values);
    }
    libsvm->splits[split][libsvm->counts.rows[split] - 1] = row;
    if (libsvm->weights[split])
        libsvm->weights[split][libsvm->counts.rows[split] - 1] = weight;
}

static void report_ignored(struct libsvm *libsvm, const char *path) {
    if (libsvm->unseen_values)
        log_note(libsvm->host, "%s: ignored %s of features unseen in training", path,
                 counted(libsvm->unseen_values, "value").text);
    libsvm->unseen_values = 0;
}

/* `splits` gives each row's split, or is NULL for the test file. */
static void add_rows(struct libsvm *libsvm, struct loaded_file *file, const uint8_t *splits) {
    for (struct file_part *part = file->parts; part < file->parts + file->part_count; part++) {
        const struct loaded_row *rows = part->rows.start;
        const float *weights = part->weights.start;
        for (size_t row = 0; row < part->rows.used / sizeof *rows; row++) {
            const uint32_t split = splits ? *splits++ : SSPFW_TEST;
            add_row(libsvm, split, &rows[row], weights ? weights[row] : 1,
                    split == SSPFW_TEST || !file->training);
        }
        part_free_rows(file->host, part);
    }
    report_ignored(libsvm, file->path);
}

static bool read_class_keys(void *loaded_file, uint64_t *keys) {
    const struct loaded_file *file = loaded_file;
    for (const struct file_part *part = file->parts; part < file->parts + file->part_count; part++) {
        const struct loaded_row *rows = part->rows.start;
        for (size_t row = 0; row < part->rows.used / sizeof *rows; row++) {
            *keys++ = class_key_of_number(rows[row].label);
            row_touch(file->host, rows[row].entries.length);
        }
    }
    return true;
}

/* What gather_columns found in the training rows. */
struct column_totals {
    uint64_t limit;  /* one more than the highest column */
    uint64_t added;  /* columns that were not yet in `seen` */
    uint64_t beyond; /* entries whose column the model does not have */
};

/* A feature that is zero in every row leaves its weights as they were drawn, so it does not count as seen. */
static void gather_row(struct libsvm *libsvm, const struct sparse_row *row, struct column_totals *totals) {
    uint64_t *seen = libsvm->seen.words.start;
    const bool skip_zeros = row->valued && !reads_as_revision_1(libsvm->host);
    for (uint32_t entry = 0; entry < row->length; entry++) {
        const uint32_t column = row->columns[entry];
        totals->limit = MAX(totals->limit, column + UINT64_C(1));
        if (skip_zeros && row_values(row)[entry] == 0)
            continue;
        if (column >= libsvm->features) {
            totals->beyond++;
        } else if (!columns_has(seen, column)) {
            columns_add(seen, column);
            totals->added++;
        }
    }
}

/* Adds the columns of the rows that will be trained on to `seen`. If loading has gathered the labels, it also
 * removes those of the held-out rows. */
static struct column_totals gather_columns(struct libsvm *libsvm, const struct loaded_file *file,
                                           const uint8_t *splits) {
    struct column_totals totals = {0};
    for (const struct file_part *part = file->parts; part < file->parts + file->part_count; part++) {
        const struct loaded_row *rows = part->rows.start;
        for (size_t row = 0; row < part->rows.used / sizeof *rows; row++, splits++) {
            row_touch(file->host, rows[row].entries.length);
            if (*splits == SSPFW_TEST && file->training)
                labels_remove_number(&libsvm->labels, rows[row].label);
            else if (*splits == SSPFW_TRAIN &&
                     (file->training || !isnan(labels_of_number(&libsvm->labels, rows[row].label))))
                gather_row(libsvm, &rows[row].entries, &totals);
        }
    }
    return totals;
}

static bool learn(struct libsvm *libsvm, const struct loaded_file *file, const uint8_t *splits,
                  bool any_held_out, sspfw_data *data) {
    const sspfw_host *host = libsvm->host;
    for (uint64_t index = 0; index < file->part_count; index++)
        if (!labels_merge(&libsvm->labels, &file->parts[index].labels))
            return false;
    /* Loading gathered the columns of every entry, which is usually the answer. */
    const bool gather_again = any_held_out || file->range.has_zero;
    libsvm->features = columns_limit(&file->seen);
    if (!(gather_again ? columns_cover(&libsvm->seen, host, libsvm->features)
                       : columns_merge(&libsvm->seen, host, &file->seen)))
        return false;
    const uint64_t limit = gather_again ? gather_columns(libsvm, file, splits).limit : libsvm->features;
    if (limit == 0)
        return refuse(host, "%s: no training row has a feature; a row is `label index:value ...`",
                      file->path);
    data->features = libsvm->features = libsvm->hash_bits ? UINT64_C(1) << libsvm->hash_bits : limit;
    if (file->range.largest > UNSCALED_VALUE)
        log_warning(host,
                    "%s: feature %" PRIu64 " has values as large as %g, which can make the loss explode; "
                    "scale the features to about 1, as svm-scale does",
                    file->path, file->range.largest_index, (double)file->range.largest);
    return labels_finish(&libsvm->labels, file->path, "the labels", data);
}

/* A feature that the first weights never saw can be learnt as long as they have a column for it. */
static void extend_initial(struct libsvm *libsvm, const struct loaded_file *file, const uint8_t *splits) {
    const struct column_totals totals = gather_columns(libsvm, file, splits);
    if (totals.added)
        log_note(libsvm->host, "%s: training on %s that the first weights had not seen", file->path,
                 counted(totals.added, "new feature").text);
    if (totals.beyond)
        log_warning(libsvm->host,
                    "%s: ignored %s of new features, since the first weights end at index %" PRIu64
                    "; a model that is trained with `hash_bits` from the start has room for any index",
                    file->path, counted(totals.beyond, "training value").text, libsvm->features - 1);
}

static bool allocate_split(struct libsvm *libsvm, uint32_t split, uint64_t rows, bool weighted) {
    const sspfw_host *host = libsvm->host;
    libsvm->splits[split] = host->allocate(host, rows, sizeof(struct sparse_row));
    libsvm->weights[split] = weighted ? host->allocate(host, rows, sizeof(float)) : NULL;
    if (libsvm->splits[split] && !is_spilling(host))
        prefer_huge_pages(libsvm->splits[split], rows * sizeof(struct sparse_row));
    return libsvm->splits[split] && (libsvm->weights[split] || !weighted);
}

/* Rows whose labels were all left out look the same, so the user is told. */
static bool note_weights(const struct loaded_file *file) {
    if (file->row_kinds == ROWS_WITH_WEIGHT)
        log_note(file->host, "%s: the first word of each row is read as `label:weight`", file->path);
    return file->row_kinds == ROWS_WITH_WEIGHT;
}

static bool load_files(struct libsvm *libsvm, const struct file_list files[2], struct loaded_file *train,
                       struct loaded_file *test, sspfw_dataset_setup *setup) {
    const sspfw_host *host = libsvm->host;
    if (!files_load(train, &files[SSPFW_TRAIN]) || (test->path && !files_load(test, &files[SSPFW_TEST])))
        return false;
    const bool train_weighted = note_weights(train), weighted = note_weights(test) || train_weighted;
    uint64_t held_out = 0;
    const uint8_t *splits = split_draw(host, train->rows, read_class_keys, train, &held_out);
    if (!splits || (!setup->initial && !learn(libsvm, train, splits, held_out > 0, setup->data)))
        return false;
    if (setup->initial)
        extend_initial(libsvm, train, splits);
    const uint32_t longest = MAX(train->longest, test->longest);
    setup->data->weighted = weighted;
    libsvm->ones = host->allocate(host, longest, sizeof *libsvm->ones);
    if (!allocate_split(libsvm, SSPFW_TRAIN, train->rows - held_out, weighted) ||
        !allocate_split(libsvm, SSPFW_TEST, test->rows + held_out, weighted) || !libsvm->ones ||
        !split_counts_start(&libsvm->counts, &libsvm->labels))
        return false;
    for (uint32_t entry = 0; entry < longest; entry++)
        libsvm->ones[entry] = 1;
    add_rows(libsvm, train, splits);
    if (test->path)
        add_rows(libsvm, test, NULL);
    return true;
}

static bool restore(struct libsvm *libsvm, const sspfw_input *input) {
    const sspfw_host *host = libsvm->host;
    json_t *schema = schema_load(host, "libsvm", input);
    json_int_t hash_bits = 0;
    const char *seen = NULL;
    libsvm->features = input->data->features;
    const bool valid = json_unpack(schema, "{sI ss}", "hash_bits", &hash_bits, "seen", &seen) == 0 &&
                       hash_bits >= 0 && hash_bits <= MAX_FEATURE_BITS &&
                       (input->data->task != SSPFW_REGRESSION || input->data->outputs == 1);
    const bool restored = (valid || schema_damaged(host, "it has no valid `hash_bits` and `seen`")) &&
                          columns_restore(&libsvm->seen, host, seen, libsvm->features) &&
                          labels_restore(&libsvm->labels, host, input->data, schema);
    libsvm->hash_bits = (uint32_t)hash_bits;
    json_decref(schema);
    return restored;
}

static bool restore_initial(struct libsvm *libsvm, sspfw_dataset_setup *setup) {
    const uint32_t given = libsvm->hash_bits;
    *setup->data = *setup->initial->data;
    return restore(libsvm, setup->initial) && labels_check_task(&libsvm->labels) &&
           (!given || given == libsvm->hash_bits ||
            refuse_option(libsvm->host, "hash_bits",
                          "the first weights were not trained with this `hash_bits`; remove it, or train "
                          "without them"));
}

static void destroy(void *instance) {
    struct libsvm *libsvm = instance;
    columns_free(&libsvm->seen);
    labels_free(&libsvm->labels);
    lines_close(&libsvm->reader);
    line_free(&libsvm->line);
    buffer_free(&libsvm->batch_columns);
    buffer_free(&libsvm->batch_values);
    buffer_free(&libsvm->batch_lengths);
    cache_close(&libsvm->cache);
}

static bool load(struct libsvm *libsvm, const sspfw_host *host, sspfw_dataset_setup *setup,
                 const struct file_list files[2]) {
    *libsvm = (struct libsvm){.host = host,
                              .hash_bits = (uint32_t)sspfw_integer(host, "hash_bits"),
                              .dense = sspfw_integer(host, "dense"),
                              .labels = labels_create(host)};
    if (setup->initial && !restore_initial(libsvm, setup))
        return false;
    setup->data->sparse = !libsvm->dense;
    struct loaded_file train = {.host = host,
                                .path = files[SSPFW_TRAIN].name,
                                .hash_bits = libsvm->hash_bits,
                                .training = !setup->initial};
    struct loaded_file test = {.host = host, .path = files[SSPFW_TEST].name, .hash_bits = libsvm->hash_bits};
    const bool loaded = load_files(libsvm, files, &train, &test, setup);
    file_free(&train);
    file_free(&test);
    return loaded && split_report(&libsvm->counts, setup) &&
           schema_store(host, "libsvm",
                        json_pack("{si so so}", "hash_bits", (int)libsvm->hash_bits, "class_values",
                                  labels_to_json(&libsvm->labels), "seen",
                                  columns_to_json(&libsvm->seen, host)),
                        setup);
}

static bool encode_for_cache(const struct cache_request *request, const sspfw_host *host,
                             sspfw_dataset_setup *setup, struct cache_writer *writer) {
    struct libsvm libsvm;
    const bool loaded = load(&libsvm, host, setup, request->files);
    if (loaded)
        cached_rows_write(writer, libsvm.splits, libsvm.weights, setup);
    destroy(&libsvm);
    return loaded;
}

static bool map_cache(struct libsvm *libsvm, const sspfw_host *host, sspfw_dataset_setup *setup,
                      const struct file_list files[2]) {
    const struct cache_request request = {.dataset = "libsvm", .files = files, .encode = encode_for_cache};
    if (!cache_open(&libsvm->cache, host, setup, &request))
        return false;
    libsvm->features = setup->data->features;
    libsvm->dense = !setup->data->sparse;
    return true;
}

static int32_t create(void *instance, const sspfw_host *host, sspfw_dataset_setup *setup) {
    struct file_list files[2];
    if (setup->initial)
        schema_report_initial(host, setup, "features and classes");
    return status_of(split_find_files(host, setup, files) &&
                     (sspfw_text(host, "cache") ? map_cache : load)(instance, host, setup, files));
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

static void read_cached(const struct libsvm *libsvm, uint32_t split, const uint64_t *indices,
                        sspfw_batch *batch) {
    const struct cached_rows rows = cached_rows_of(&libsvm->cache, split);
    const float *ones = cache_section(&libsvm->cache, CACHE_ONES);
    for (uint64_t row = 0; row < batch->rows; row++) {
        const char *record = (const char *)cached_row_at(&rows, indices[row]);
        __builtin_prefetch(record);
        __builtin_prefetch(record + COLUMNS_PER_CACHE_LINE * sizeof(uint32_t));
    }
    for (uint64_t row = 0; row < batch->rows; row++) {
        const struct cached_row *record = cached_row_at(&rows, indices[row]);
        const float *values = cached_values_at(&rows, indices[row]);
        write_row(libsvm, record->columns, values ? values : ones, record->length, batch, row);
        batch->y[row] = record->y;
        if (libsvm->cache.header->weighted)
            batch->weights[row] = record->weight;
    }
}

static void read_loaded(const struct libsvm *libsvm, uint32_t split, const uint64_t *indices,
                        sspfw_batch *batch) {
    const struct sparse_row *rows = libsvm->splits[split];
    for (uint64_t row = 0; row < batch->rows; row++) /* shuffled rows are not in the processor's cache */
        __builtin_prefetch(&rows[indices[row]]);
    for (uint64_t row = 0; row < batch->rows; row++) {
        const struct sparse_row *sparse = &rows[indices[row]];
        __builtin_prefetch(sparse->columns);
        if (sparse->length > COLUMNS_PER_CACHE_LINE)
            __builtin_prefetch(sparse->columns + COLUMNS_PER_CACHE_LINE);
        write_row(libsvm, sparse->columns, sparse->valued ? row_values(sparse) : libsvm->ones, sparse->length,
                  batch, row);
        batch->y[row] = sparse->y;
        if (libsvm->weights[split])
            batch->weights[row] = libsvm->weights[split][indices[row]];
    }
}

static int32_t read_rows(const void *instance, uint32_t split, const uint64_t *indices, sspfw_batch *batch) {
    const struct libsvm *libsvm = instance;
    (libsvm->cache.header ? read_cached : read_loaded)(libsvm, split, indices, batch);
    return SSPFW_OK;
}

static void prefetch(const void *instance, uint64_t first, uint64_t count) {
    cached_rows_prefetch(&((const struct libsvm *)instance)->cache, first, count);
}

static int32_t open_input(void *instance, const sspfw_host *host, const sspfw_input *input) {
    struct libsvm *libsvm = instance;
    *libsvm = (struct libsvm){.host = host,
                              .line.starts_with_label = input->data->weighted,
                              .dense = !input->data->sparse,
                              .wants_targets = input->targets};
    return status_of(restore(libsvm, input) &&
                     lines_open(&libsvm->reader, host, input->path, (struct encoding){0}));
}

/* Appends the current line to the batch's entries. */
static bool append_line(struct libsvm *libsvm, sspfw_batch *batch, uint64_t row) {
    struct parsed_line *line = &libsvm->line;
    /* A lone word would pass for a row without features, and so would each line of a CSV file. */
    const bool check_label =
        libsvm->wants_targets ? line->label_length > 0 : line->count == 0 && line->label_length > 1;
    if ((check_label && !line_check_label(line, &libsvm->reader)) ||
        (libsvm->wants_targets && line->label_is_number &&
         !line_check_weight(line, &libsvm->reader, &libsvm->row_kinds)) ||
        !buffer_reserve(&libsvm->batch_columns, libsvm->host, line->count * sizeof(uint32_t)))
        return false;
    if (line->has_weight && !libsvm->wants_targets && !libsvm->row_kinds) {
        libsvm->row_kinds = ROWS_WITH_WEIGHT;
        log_note(libsvm->host,
                 "%s:%" PRIu64 ": the first word is read as `label:weight`, as in training; if a row has no "
                 "label, start it with 0",
                 libsvm->reader.source.path, libsvm->reader.number);
    }
    if (line->starts_with_label)
        batch->weights[row] = libsvm->wants_targets ? line->weight : 1;
    batch->y[row] = libsvm->wants_targets && line->label_is_number
                        ? labels_of_number(&libsvm->labels, line->target)
                        : NAN;
    uint32_t *columns = (void *)buffer_end(&libsvm->batch_columns);
    for (uint32_t entry = 0; entry < line->count; entry++)
        columns[entry] = column_of(line->indices[entry], libsvm->hash_bits);
    const uint32_t retained =
        columns_filter(&libsvm->seen, columns, line->values, line->count, &libsvm->unseen_values);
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
        libsvm->reader.timeout_ms = rows > 0 && !libsvm->wants_targets ? 0 : NO_TIMEOUT;
        if (!line_read_row(&libsvm->line, &libsvm->reader, false))
            return SSPFW_FAILED;
        if (libsvm->reader.timed_out)
            break;
        if (!libsvm->line.is_row) {
            report_ignored(libsvm, libsvm->reader.source.path);
            break;
        }
        if (!append_line(libsvm, batch, rows))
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

static const sspfw_dataset dataset = {.help = "sparse rows in the text format of LIBSVM",
                                      .options = options,
                                      .size = sizeof(struct libsvm),
                                      .create = create,
                                      .read = read_rows,
                                      .open = open_input,
                                      .next = next_rows,
                                      .destroy = destroy,
                                      .prefetch = prefetch};
SSPFW_DATASET(dataset);
