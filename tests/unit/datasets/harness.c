/* The host's side of a dataset, for tests. */
#include "tests/unit/datasets/harness.h"

#include <ftw.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#include "core/data/row_format.h"

enum {
    THREADS = 3,
    BATCH_ROWS = 3
};

static char folder[256];
static struct loader plugins;

static void require(bool condition, const char *what) {
    if (condition)
        return;
    fprintf(stderr, "dataset harness: %s\n", what);
    abort();
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk) {
    (void)status, (void)type, (void)walk;
    return remove(path);
}

static void remove_folder(void) {
    nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

const char *scratch_path(const char *name) {
    static char path[512];
    if (!*folder) {
        snprintf(folder, sizeof folder, "%s/sspfw-data-XXXXXX", getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp");
        require(mkdtemp(folder) && atexit(remove_folder) == 0, "cannot make the scratch folder");
    }
    snprintf(path, sizeof path, "%s/%s", folder, name);
    return path;
}

void scratch_write(const char *name, const void *bytes, size_t size) {
    unlink(scratch_path(name)); /* some file systems flush a file that is written over */
    FILE *file = fopen(scratch_path(name), "wb");
    require(file && fwrite(bytes, 1, size, file) == size && fclose(file) == 0, name);
}

void scratch_text(const char *name, const char *text) {
    scratch_write(name, text, strlen(text));
}

void scratch_gzip(const char *name, const void *bytes, size_t size) {
    gzFile file = gzopen(scratch_path(name), "wb1");
    require(file && gzwrite(file, bytes, (unsigned)size) == (int)size && gzclose(file) == Z_OK, name);
}

const char *sample_read(struct arena *arena, const char *name, size_t *size) {
    require(getenv("SSPFW_SOURCE") != NULL, "SSPFW_SOURCE must name the source tree");
    FILE *file = fopen(arena_printf(arena, "%s/tests/data/%s", getenv("SSPFW_SOURCE"), name), "rb");
    require(file && fseek(file, 0, SEEK_END) == 0, name);
    *size = (size_t)ftell(file);
    char *bytes = arena_alloc(arena, *size + 1, 1);
    require(fseek(file, 0, SEEK_SET) == 0 && fread(bytes, 1, *size, file) == *size && fclose(file) == 0,
            name);
    return bytes;
}

void sample_copy(const char *name, const char *scratch_name) {
    struct arena arena = {0};
    size_t size = 0;
    const char *bytes = sample_read(&arena, name, &size);
    scratch_write(scratch_name, bytes, size);
    arena_free(&arena);
}

PRINTF_LIKE(3, 4) static void record_log(const sspfw_host *host, uint32_t level, const char *format, ...) {
    struct harness *harness = (struct harness *)host;
    char line[1600];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    const size_t used = strlen(harness->log);
    snprintf(harness->log + used, sizeof harness->log - used, "%s%s\n",
             level == SSPFW_WARNING ? "warning: " : "", line);
}

static void start(struct harness *harness, const struct plugin *source, uint64_t seed) {
    const struct environment shared = {.seed = seed, .cores = harness->check_only ? 1 : THREADS};
    instance_start(&harness->instance, source, harness->options, source->as.dataset.size, &shared);
    harness->instance.host.log = record_log;
}

static bool started(struct harness *harness, int32_t result) {
    require((result == SSPFW_OK) != instance_failed(&harness->instance),
            "the result disagrees with host->fail");
    return instance_created(&harness->instance, result, &harness->error);
}

struct checked_options {
    const struct plugin *source;
    const char *text;
    const sspfw_value *options;
    struct checked_options *next;
};

/* Remembers its results, or a fuzzer would spend its time on YAML. */
static const sspfw_value *check_options(const struct plugin *source, const char *text, struct error *error) {
    static struct arena arena;
    static struct checked_options *cache;
    for (const struct checked_options *entry = cache; entry; entry = entry->next)
        if (entry->options && entry->source == source && strcmp(entry->text, text) == 0)
            return entry->options;
    scratch_text("dataset.yaml", arena_printf(&arena, "{%s}", text));
    const sspfw_value *given = config_read(&arena, scratch_path("dataset.yaml"), error);
    const struct plugin_finder finder = loader_finder(&plugins);
    struct checked_options *added = arena_alloc(&arena, 1, sizeof *added);
    *added = (struct checked_options){
        source, arena_strdup(&arena, text),
        given ? config_check(&arena, given, source->options, &finder, error) : NULL, cache};
    cache = added;
    return added->options;
}

bool harness_create(struct harness *harness, const char *name, const char *options, uint64_t seed) {
    const struct plugin *source = loader_open(&plugins, SSPFW_KIND_DATASET, name, &harness->error);
    require(source != NULL, harness->error.message);
    harness->options = check_options(source, options, &harness->error);
    if (!harness->options)
        return false;
    start(harness, source, seed);
    harness->setup.data = &harness->data;
    if (harness->revision)
        harness->instance.host.revision = harness->revision;
    if (harness->initial) {
        sspfw_input *input = arena_alloc(&harness->arena, 1, sizeof *input);
        *input = (sspfw_input){.path = "first",
                               .data = &harness->initial->data,
                               .schema = harness->initial->setup.schema,
                               .targets = 1};
        harness->setup.initial = input;
    }
    if (!started(harness,
                 source->as.dataset.create(harness->instance.self, &harness->instance.host, &harness->setup)))
        return false;
    require(harness->setup.train_rows > 0 && harness->data.features > 0 && harness->data.outputs > 0,
            "the data is empty");
    return true;
}

bool harness_open(struct harness *harness, const struct harness *trained, const char *name, bool targets,
                  const char *schema) {
    harness->options = trained->options;
    harness->data = trained->data;
    start(harness, trained->instance.plugin, 0);
    sspfw_input *input = arena_alloc(&harness->arena, 1, sizeof *input);
    *input = (sspfw_input){.path = arena_strdup(&harness->arena, *name == '/' ? name : scratch_path(name)),
                           .data = &harness->data,
                           .schema = schema ? schema : trained->setup.schema,
                           .targets = targets};
    return started(harness, harness->instance.plugin->as.dataset.open(harness->instance.self,
                                                                      &harness->instance.host, input));
}

/* The arrays are of just the right size, so that a sanitizer sees any overrun. */
static void prepare_batch(struct harness *harness, uint64_t rows) {
    struct arena *arena = &harness->arena;
    harness->batch = (sspfw_batch){
        .rows = rows, .y = arena_alloc(arena, rows * target_width(&harness->data), sizeof(float))};
    if (harness->data.weighted)
        harness->batch.weights = memset(arena_alloc(arena, rows, sizeof(float)), 0xff, rows * sizeof(float));
    if (harness->data.sparse) {
        harness->batch.columns = arena_alloc(arena, rows, sizeof(void *));
        harness->batch.values = arena_alloc(arena, rows, sizeof(void *));
        harness->batch.lengths = arena_alloc(arena, rows, sizeof(uint32_t));
        return;
    }
    if (harness->data.vocabulary) {
        harness->batch.tokens = arena_alloc(arena, rows * harness->data.features, sizeof(int32_t));
        memset(harness->batch.tokens, 0xff, rows * harness->data.features * sizeof(int32_t));
        return;
    }
    harness->batch.x = arena_alloc(arena, rows * harness->data.features, sizeof(float));
    memset(harness->batch.x, 0xff, rows * harness->data.features * sizeof(float));
}

/* `text` may be NULL. */
static void check_row(const struct harness *harness, uint64_t row, bool predicting, FILE *text) {
    const sspfw_batch *batch = &harness->batch;
    const sspfw_data *data = &harness->data;
    for (uint64_t i = 0; i < (data->sparse ? batch->lengths[row] : data->features); i++) {
        const float value = data->sparse       ? batch->values[row][i]
                            : data->vocabulary ? (float)batch->tokens[row * data->features + i]
                                               : batch->x[row * data->features + i];
        require(!data->vocabulary || (value >= 0 && value < (float)data->vocabulary),
                "a token is out of range");
        require(isfinite(value), "an input is not finite");
        require(!data->sparse || batch->columns[row][i] < data->features, "a column is out of range");
        if (text && data->sparse)
            fprintf(text, "%u:", batch->columns[row][i]);
        if (text)
            fprintf(text, "%.6g ", (double)value + 0.0);
    }
    for (uint64_t i = 0; i < target_width(&harness->data); i++) {
        const float y = batch->y[row * target_width(&harness->data) + i];
        const bool valid = data->task == SSPFW_REGRESSION
                               ? isfinite(y)
                               : y >= 0 && y < (float)data->outputs && y == floorf(y);
        require(valid || (predicting && isnan(y)) || (data->positions && y == SSPFW_IGNORE),
                "a target is out of range");
        if (text)
            fprintf(text, "%s %.6g", i ? "" : ">", isnan(y) ? NAN : (double)y + 0.0);
    }
    require(!data->weighted || (batch->weights[row] >= 0 && isfinite(batch->weights[row])),
            "a weight is out of range");
    if (text && data->weighted)
        fprintf(text, " * %.6g", (double)batch->weights[row]);
}

void harness_read(struct harness *harness, uint32_t split, const uint64_t *indices, uint64_t rows,
                  uint64_t random) {
    if (harness->batch.rows != rows)
        prepare_batch(harness, rows);
    harness->batch.training = random != 0;
    harness->batch.random = random;
    require(harness->instance.plugin->as.dataset.read(harness->instance.self, split, indices,
                                                      &harness->batch) == SSPFW_OK,
            "read failed");
    for (uint64_t row = 0; row < rows; row++)
        check_row(harness, row, false, NULL);
}

/* Reads a split, or with `predicting` the input. */
static const char *write_rows(struct harness *harness, uint32_t split, bool predicting) {
    char *bytes = NULL;
    size_t size = 0;
    FILE *text = open_memstream(&bytes, &size);
    const uint64_t total = split == SSPFW_TRAIN ? harness->setup.train_rows : harness->setup.test_rows;
    bool ok = true;
    prepare_batch(harness, BATCH_ROWS);
    for (uint64_t done = 0; ok && harness->batch.rows > 0; done += harness->batch.rows) {
        harness->batch.rows = predicting || total - done > BATCH_ROWS ? BATCH_ROWS : total - done;
        if (predicting)
            ok = started(harness,
                         harness->instance.plugin->as.dataset.next(harness->instance.self, &harness->batch));
        else
            harness_read(harness, split, (const uint64_t[BATCH_ROWS]){done, done + 1, done + 2},
                         harness->batch.rows, harness->check_only ? done : 0);
        for (uint64_t row = 0; ok && row < harness->batch.rows; row++) {
            fputs(done + row && !harness->check_only ? "; " : "", text);
            check_row(harness, row, predicting, harness->check_only ? NULL : text);
        }
    }
    fclose(text);
    const char *copy = ok ? arena_strdup(&harness->arena, bytes) : NULL;
    free(bytes);
    return copy;
}

const char *harness_rows(struct harness *harness, uint32_t split) {
    return write_rows(harness, split, false);
}

const char *harness_predict(struct harness *harness) {
    return write_rows(harness, SSPFW_TEST, true);
}

const char *harness_classes(struct harness *harness) {
    const char *text = harness->data.task == SSPFW_REGRESSION ? "regression" : "";
    for (uint64_t index = 0; harness->data.classes && index < harness->data.outputs; index++)
        text = arena_printf(&harness->arena, "%s%s%s", text, index ? "|" : "", harness->data.classes[index]);
    return text;
}

void harness_stop(struct harness *harness) {
    if (harness->instance.self && harness->instance.plugin->as.dataset.destroy)
        harness->instance.plugin->as.dataset.destroy(harness->instance.self);
    instance_stop(&harness->instance);
    arena_free(&harness->arena);
    *harness = (struct harness){.check_only = harness->check_only};
}
