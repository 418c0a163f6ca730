/* Loading a table for training, and handing out its rows. */
#include "plugins/datasets/table/dataset.h"

#include "plugins/datasets/table/table.h"

#include <string.h>

enum {
    HASH_TASKS = 16 /* fixed, so that the fingerprint does not depend on the number of cores */
};

/* Programs rewrite `-999` as `-999.0` or `-999,0`. As in categories, one of these forms stands for all. */
static bool add_missing_word(struct layout *layout, const char *word) {
    static const char *const endings[] = {"", ".0", ",0"};
    const sspfw_host *host = layout->host;
    size_t length = strlen(word);
    bool added = vocabulary_add(&layout->missing.words, host, word, length) != NO_WORD;
    category_key(word, &length);
    const size_t sign = *word == '-';
    if (length == sign || sign + strspn(word + sign, "0123456789") != length || reads_as_revision_1(host))
        return added;
    struct buffer form = {0};
    for (size_t index = 0; added && index < sizeof endings / sizeof *endings; index++) {
        form.used = 0;
        added = buffer_append(&form, host, word, length) &&
                buffer_append(&form, host, endings[index], strlen(endings[index])) &&
                vocabulary_add(&layout->missing.words, host, form.start, form.used) != NO_WORD;
    }
    buffer_free(&form);
    return added;
}

static bool apply_options(struct layout *layout) {
    const sspfw_host *host = layout->host;
    const sspfw_value *missing = sspfw_get(host, "missing");
    layout->data.sparse = strcmp(sspfw_text(host, "encode"), "sparse") == 0;
    layout->min_count = (uint64_t)sspfw_integer(host, "min_count");
    if (!layout->data.sparse && layout->min_count > 1)
        return refuse_option(host, "min_count", "`min_count` needs `encode: sparse`");
    if (!layout->data.sparse && sspfw_integer(host, "max_categories") > MAX_DENSE_CATEGORIES)
        return refuse_option(host, "max_categories",
                             "in dense rows `max_categories` is at most %d; set `encode: sparse`",
                             MAX_DENSE_CATEGORIES);
    layout->missing.custom = missing->type != SSPFW_VALUE_NULL;
    for (uint64_t index = 0; index < missing->count; index++)
        if (!add_missing_word(layout, missing->items[index]->text))
            return false;
    return true;
}

static bool restore_initial(struct layout *layout, const sspfw_dataset_setup *setup) {
    const sspfw_host *host = layout->host;
    return layout_restore(layout, setup->initial) &&
           (layout->data.sparse || strcmp(sspfw_text(host, "encode"), "sparse") != 0 ||
            refuse_option(
                host, "encode",
                "the first weights were trained on dense rows; remove `encode`, or train without them"));
}

static bool load_training(struct table_dataset *dataset, const struct file_list *files,
                          struct split_counts *counts) {
    struct layout *layout = &dataset->layout;
    struct table table = {.layout = layout};
    bool ok = table_read_training(&table, files) &&
              (layout->schema ? table_match_layout(&table) : table_assign_roles(&table));
    if (ok) {
        ok = table_hold_out(&table) && (layout->schema || table_learn(&table));
        findings_report(&table.findings, layout->host, table.name);
    }
    ok = ok && split_counts_start(counts, &layout->labels) && table_pack(&table, dataset->rows, counts);
    table_free(&table);
    return ok;
}

static bool load_test(struct table_dataset *dataset, const struct file_list *files,
                      struct split_counts *counts) {
    struct table table = {.layout = &dataset->layout};
    const bool loaded = table_read_test(&table, files) && table_pack(&table, dataset->rows, counts);
    table_free(&table);
    return loaded;
}

static bool check_weights(const struct table_dataset *dataset, const struct split_counts *counts,
                          const struct file_list files[2]) {
    const struct layout *layout = &dataset->layout;
    for (uint32_t split = 0; layout->data.weighted && split < 2; split++) {
        bool positive = counts->rows[split] == 0;
        for (uint64_t row = 0; !positive && row < counts->rows[split]; row++)
            positive = dataset->rows[split][row * layout->row_size + PACKED_WEIGHT].number > 0;
        if (!positive)
            return refuse_option(layout->host, "weight", "%s: %s is 0 in every %s row, so none would count",
                                 files[files[split].name ? split : SSPFW_TRAIN].name,
                                 column_label(layout, layout->weight).text,
                                 split == SSPFW_TRAIN ? "training" : "test");
    }
    return true;
}

static void report_columns(const struct layout *layout, const char *name) {
    uint32_t counts[ROLES] = {0};
    for (uint32_t index = 0; index < layout->width; index++)
        counts[layout->columns[index].role]++;
    const bool weighted = layout->data.weighted;
    log_note(layout->host, "%s: the target is %s%s%s; %u numeric, %u text and %u ignored columns", name,
             column_label(layout, layout->target).text, weighted ? ", and the weight " : "",
             weighted ? column_label(layout, layout->weight).text : "", counts[ROLE_NUMBER],
             counts[ROLE_TEXT], counts[ROLE_IGNORED]);
}

struct hashing {
    const struct table_dataset *dataset;
    const struct split_counts *counts;
    uint64_t hashes[HASH_TASKS][2];
};

static void hash_part(void *context, uint64_t part) {
    struct hashing *hashing = context;
    const uint64_t row_size = hashing->dataset->layout.row_size;
    for (uint32_t split = 0; split < 2; split++) {
        const uint64_t rows = hashing->counts->rows[split], first = rows * part / HASH_TASKS,
                       count = rows * (part + 1) / HASH_TASKS - first;
        if (count)
            hashing->hashes[part][split] =
                word_hash(hashing->dataset->rows[split] + first * row_size, count * row_size * sizeof(float));
    }
}

/* Packed rows are hashed in place of the one-hot rows, which are many times larger. */
static uint64_t fingerprint(const struct table_dataset *dataset, const struct split_counts *counts) {
    struct hashing hashing = {.dataset = dataset, .counts = counts};
    dataset->layout.host->parallel(dataset->layout.host, HASH_TASKS, hash_part, &hashing);
    return word_hash(hashing.hashes, sizeof hashing.hashes) | 1;
}

static bool load(struct table_dataset *dataset, const sspfw_host *host, sspfw_dataset_setup *setup,
                 const struct table_format *format, const struct file_list files[2]) {
    struct layout *layout = &dataset->layout;
    *layout = (struct layout){
        .host = host, .format = format, .labels = labels_create(host), .encoding.name = DEFAULT_ENCODING};
    struct split_counts counts;
    if (!(setup->initial ? restore_initial(layout, setup) : apply_options(layout)) ||
        !load_training(dataset, &files[SSPFW_TRAIN], &counts) ||
        (files[SSPFW_TEST].count && !load_test(dataset, &files[SSPFW_TEST], &counts)) ||
        !check_weights(dataset, &counts, files))
        return false;
    *setup->data = layout->data;
    if (layout->text_inputs && !reads_as_revision_1(host) && !is_spilling(host))
        setup->fingerprint = fingerprint(dataset, &counts);
    report_columns(layout, files[SSPFW_TRAIN].name);
    return split_report(&counts, setup) && layout_store(layout, setup);
}

static uint64_t row_bytes(const struct layout *layout) {
    return layout->row_size * sizeof(union packed_cell);
}

static bool encode_for_cache(const struct cache_request *request, const sspfw_host *host,
                             sspfw_dataset_setup *setup, struct cache_writer *writer) {
    struct table_dataset dataset = {0};
    const bool loaded = load(&dataset, host, setup, request->context, request->files);
    if (loaded) {
        const union packed_cell *train = dataset.rows[SSPFW_TRAIN];
        const uint64_t bytes = row_bytes(&dataset.layout);
        cache_write(writer, CACHE_ROWS + SSPFW_TRAIN, train, setup->train_rows * bytes);
        cache_write(writer, CACHE_ROWS + SSPFW_TEST, dataset.rows[SSPFW_TEST], setup->test_rows * bytes);
        for (uint64_t row = 0; row < setup->train_rows; row++) {
            cache_write(writer, CACHE_TARGETS, &train[row * dataset.layout.row_size + PACKED_TARGET],
                        sizeof(float));
            spill_touch(host, bytes);
        }
        cache_writer_finish(writer, setup);
    }
    table_dataset_destroy(&dataset);
    return loaded;
}

static bool map_cache(struct table_dataset *dataset, const sspfw_host *host, sspfw_dataset_setup *setup,
                      const struct table_format *format, const struct file_list files[2]) {
    const struct cache_request request = {format->name, files, encode_for_cache, format};
    if (!cache_open(&dataset->cache, host, setup, &request))
        return false;
    for (uint32_t split = 0; split < 2; split++)
        dataset->rows[split] = (union packed_cell *)cache_section(&dataset->cache, CACHE_ROWS + split);
    struct layout *layout = &dataset->layout;
    *layout = (struct layout){.host = host, .format = format, .data = *setup->data};
    if (!layout->data.sparse)
        return layout_restore(layout, &(sspfw_input){.data = setup->data, .schema = setup->schema});
    /* Sparse rows are unpacked without their columns, whose categories may take long to restore. */
    layout->inputs = (uint32_t)(layout->data.categorical_fields + layout->data.numeric_fields);
    layout->row_size = packed_row_size(layout);
    return true;
}

int32_t table_dataset_create(void *instance, const sspfw_host *host, sspfw_dataset_setup *setup,
                             const struct table_format *format) {
    struct file_list files[2];
    if (setup->initial)
        schema_report_initial(host, setup, "columns, categories, scales and classes");
    return status_of(split_find_files(host, setup, files) &&
                     (sspfw_text(host, "cache") ? map_cache : load)(instance, host, setup, format, files));
}

int32_t table_dataset_read(const void *instance, uint32_t split, const uint64_t *indices,
                           sspfw_batch *batch) {
    const struct table_dataset *dataset = instance;
    const struct layout *layout = &dataset->layout;
    for (uint64_t row = 0; row < batch->rows; row++) {
        const union packed_cell *packed = dataset->rows[split] + indices[row] * layout->row_size;
        __builtin_prefetch(packed);
        __builtin_prefetch(packed + layout->row_size - 1);
    }
    for (uint64_t row = 0; row < batch->rows; row++)
        layout_unpack(layout, dataset->rows[split] + indices[row] * layout->row_size, batch, row);
    return SSPFW_OK;
}

void table_dataset_prefetch(const void *instance, uint64_t first, uint64_t count) {
    const struct table_dataset *dataset = instance;
    cache_prefetch(dataset->rows[SSPFW_TRAIN] + first * dataset->layout.row_size,
                   count * row_bytes(&dataset->layout));
}

int32_t table_dataset_open(void *instance, const sspfw_host *host, const sspfw_input *input,
                           const struct table_format *format) {
    struct table_dataset *dataset = instance;
    dataset->layout = (struct layout){.host = host, .format = format};
    return status_of(layout_restore(&dataset->layout, input) &&
                     input_open(&dataset->input, &dataset->layout, input));
}

int32_t table_dataset_next(void *instance, sspfw_batch *batch) {
    struct table_dataset *dataset = instance;
    const struct layout *layout = &dataset->layout;
    struct table_input *input = &dataset->input;
    if (!buffer_reserve(&dataset->input_rows, layout->host, batch->rows * layout->row_size * sizeof(float)))
        return SSPFW_FAILED;
    kept_clear(&input->kept);
    uint64_t row = 0;
    for (; row < batch->rows && !input->ended; row++) {
        union packed_cell *packed = (union packed_cell *)dataset->input_rows.start + row * layout->row_size;
        input->file.must_not_wait = row > 0 && input->file.streaming;
        if (!input_next(input, packed))
            return SSPFW_FAILED;
        if (input->ended || input->file.timed_out)
            break;
        layout_unpack(layout, packed, batch, row);
    }
    batch->rows = row;
    return SSPFW_OK;
}

const char *table_dataset_kept_cell(void *instance, uint64_t row, uint32_t index) {
    const struct table_dataset *dataset = instance;
    return kept_text(&dataset->input.kept, row, index);
}

void table_dataset_destroy(void *instance) {
    struct table_dataset *dataset = instance;
    input_close(&dataset->input);
    buffer_free(&dataset->input_rows);
    layout_free(&dataset->layout);
    cache_close(&dataset->cache);
}
