/* The checks of a dataset: what `read` writes, and that it always writes the same. */
#include "core/base/hash.h"
#include "core/data/row_format.h"
#include "core/model/vector.h"
#include "core/os/parallel.h"
#include "core/probe/checks.h"

#include <inttypes.h>
#include <sspfw/random.h>
#include <string.h>

enum {
    ROWS = 13,
    SAMPLES = 8, /* how many batches are read repeatedly */
    THREADS = 4,
    SCAN_VALUES = 1 << 24, /* about this many values of a split are scanned */
    MIN_SCAN_ROWS = 256,
    MAX_SCAN_ROWS = 1 << 16,
    MAX_HASHED = 1 << 20, /* larger allocations, in bytes, are not checked for changes */
    UNWRITTEN = 0xff      /* every byte has this before a read; as a float it is a NaN, and as a token -1 */
};

/* One batch, and where its rows come from. */
struct reader {
    const struct dataset *dataset;
    struct arena arena;
    struct redzone *redzones;
    sspfw_batch batch;
    uint32_t split;
    uint64_t indices[ROWS];
    struct error *fault;
};

static bool reader_create(struct reader *reader, const struct dataset *dataset, uint64_t rows,
                          struct error *error) {
    *reader = (struct reader){.dataset = dataset, .fault = error};
    return batch_allocate_with_redzones(&reader->batch, &reader->arena, &reader->redzones,
                                        &dataset->row_format, rows, error);
}

static uint64_t rows_in(const struct dataset *dataset, uint32_t split) {
    return split == SSPFW_TRAIN ? dataset->setup.train_rows : dataset->setup.test_rows;
}

static uint64_t rows_to_scan(const sspfw_data *format) {
    const uint64_t rows =
        format->sparse ? MAX_SCAN_ROWS : SCAN_VALUES / (format->features + target_width(format));
    return rows < MIN_SCAN_ROWS ? MIN_SCAN_ROWS : rows > MAX_SCAN_ROWS ? MAX_SCAN_ROWS : rows;
}

static const char *split_name(const struct reader *reader) {
    return reader->split == SSPFW_TRAIN ? "training" : "test";
}

static bool read_rows(struct reader *reader) {
    const sspfw_data *format = &reader->dataset->row_format;
    sspfw_batch batch = reader->batch;
    memset(batch.y, UNWRITTEN, batch.rows * target_width(format) * sizeof(float));
    if (format->sparse) {
        memset(batch.lengths, UNWRITTEN, batch.rows * sizeof *batch.lengths);
        memset((void *)batch.columns, 0, batch.rows * sizeof *batch.columns);
        memset((void *)batch.values, 0, batch.rows * sizeof *batch.values);
    } else {
        memset(dense_row(&batch, format, 0), UNWRITTEN, batch.rows * format->features * sizeof(float));
    }
    watchdog_reset();
    if (!dataset_read(reader->dataset, reader->split, reader->indices, &batch, reader->fault))
        return false;
    return (batch.rows == reader->batch.rows && batch.x == reader->batch.x && batch.y == reader->batch.y &&
            batch.tokens == reader->batch.tokens) ||
           fail(reader->fault,
                "`read` changes batch->rows, x or y themselves; it must fill the arrays that it is given");
}

/* These two return what is wrong with a row, or NULL. */
static const char *find_bad_float(struct reader *reader, const char *name, const float *values,
                                  uint64_t count) {
    if (floats_finite(values, count))
        return NULL;
    uint64_t index = 0;
    while (isfinite(values[index]))
        index++;
    uint32_t bits = 0;
    memcpy(&bits, &values[index], sizeof bits);
    return bits == UINT32_MAX
               ? arena_printf(&reader->arena,
                              "%s[%" PRIu64 "] is left unwritten; `read` must write all %" PRIu64
                              ", zeros too",
                              name, index, count)
               : arena_printf(&reader->arena,
                              "%s[%" PRIu64 "] is %g; replace it, or refuse the row in `create`", name, index,
                              (double)values[index]);
}

static const char *find_row_fault(struct reader *reader, uint64_t row) {
    const sspfw_data *format = &reader->dataset->row_format;
    const sspfw_batch *batch = &reader->batch;
    const float *y = batch->y + row * target_width(format);
    const char *problem = find_bad_float(reader, "y", y, target_width(format));
    if (problem)
        return problem;
    const float *targets = reader->dataset->setup.targets;
    if (targets && reader->split == SSPFW_TRAIN && target_width(format) == 1 &&
        targets[reader->indices[row]] != *y)
        return arena_printf(&reader->arena, "its `y` is %g, and `setup->targets` has %g", (double)*y,
                            (double)targets[reader->indices[row]]);
    for (uint64_t i = 0; format->task == SSPFW_CLASSIFICATION && i < target_width(format); i++)
        if (!is_ignored(format, y[i]) && (!is_class(format, y[i]) || y[i] != floorf(y[i])))
            return arena_printf(&reader->arena,
                                "its class is %g; classes are whole numbers from 0 to %" PRIu64, (double)y[i],
                                format->outputs - 1);
    if (format->vocabulary)
        return NULL; /* dataset_read has checked the tokens. */
    if (!format->sparse)
        return find_bad_float(reader, "x", batch->x + row * format->features, format->features);
    const uint32_t length = batch->lengths[row];
    if (length == UINT32_MAX || (length > 0 && !(batch->columns[row] && batch->values[row])))
        return "its entry of `lengths`, `columns` or `values` is left unwritten; `read` must set all three";
    for (uint32_t i = 0; i < length; i++)
        if (batch->columns[row][i] >= format->features)
            return arena_printf(&reader->arena, "it has column %u; columns are from 0 to %" PRIu64,
                                batch->columns[row][i], format->features - 1);
    return find_bad_float(reader, "values", batch->values[row], length);
}

/* Reads from both ends inwards, since mistakes gather at the ends and a large split is not read in full. */
static bool scan(struct reader *reader, uint32_t split, uint64_t *rows_read) {
    const uint64_t rows = rows_in(reader->dataset, split);
    const uint64_t limit = rows_to_scan(&reader->dataset->row_format);
    reader->split = split;
    for (uint64_t done = 0; done < rows && done < limit; done += ROWS) {
        for (uint64_t i = 0; i < ROWS; i++) {
            const uint64_t turn = (done + i) % rows;
            reader->indices[i] = turn % 2 ? rows - 1 - turn / 2 : turn / 2;
        }
        reader->batch.training = split == SSPFW_TRAIN && done / ROWS % 2 == 0;
        reader->batch.random = sspfw_random_key(done, split);
        if (!read_rows(reader) || !redzones_intact(reader->redzones, "`read`", reader->fault))
            return false;
        for (uint64_t i = 0; i < ROWS; i++) {
            const char *problem = find_row_fault(reader, i);
            if (problem)
                return fail(reader->fault, "%s row %" PRIu64 ": %s", split_name(reader), reader->indices[i],
                            problem);
        }
        *rows_read += rows - done < ROWS ? rows - done : ROWS;
    }
    return true;
}

static bool read_sample(struct reader *reader, uint64_t sample, bool training) {
    uint64_t stream = sample;
    reader->split =
        sample % 2 && !training && reader->dataset->setup.test_rows > 0 ? SSPFW_TEST : SSPFW_TRAIN;
    for (uint64_t i = 0; i < ROWS; i++)
        reader->indices[i] = sspfw_random_below(&stream, rows_in(reader->dataset, reader->split));
    reader->batch.training = training;
    reader->batch.random = sspfw_random_bits(&stream);
    return read_rows(reader);
}

static bool hash_samples(struct reader *reader, bool training, uint64_t hashes[static SAMPLES]) {
    for (uint64_t sample = 0; sample < SAMPLES; sample++) {
        if (!read_sample(reader, sample, training))
            return false;
        hashes[sample] = batch_hash(&reader->batch, &reader->dataset->row_format);
    }
    return true;
}

static bool check_twice(struct reader *reader, bool training) {
    uint64_t first[SAMPLES], second[SAMPLES];
    return hash_samples(reader, training, first) && hash_samples(reader, training, second) &&
           (memcmp(first, second, sizeof first) == 0 ||
            fail(reader->fault,
                 "two identical reads%s give different rows; keep no state in `read`, and take random "
                 "numbers from batch->random",
                 training ? " in training" : ""));
}

static bool check_alone(struct reader *many, struct reader *one) {
    const sspfw_data *format = &many->dataset->row_format;
    for (uint64_t sample = 0; sample < SAMPLES; sample++) {
        if (!read_sample(many, sample, false))
            return false;
        uint64_t hashes[ROWS];
        for (uint64_t i = 0; i < ROWS; i++)
            hashes[i] = row_hash(&many->batch, format, i);
        one->split = many->split;
        for (uint64_t i = ROWS; i-- > 0;) {
            one->indices[0] = many->indices[i];
            if (!read_rows(one) || !redzones_intact(one->redzones, "`read` of one row", many->fault))
                return false;
            if (find_row_fault(one, 0) || row_hash(&one->batch, format, 0) != hashes[i])
                return fail(many->fault,
                            "%s row %" PRIu64 " differs when read alone and as row %" PRIu64
                            " of a batch; unless batch->training is set, only its index may decide a row",
                            split_name(many), many->indices[i], i);
        }
    }
    return true;
}

struct thread_check {
    struct reader readers[THREADS];
    struct error faults[THREADS];
    uint64_t expected[SAMPLES];
    uint64_t rounds; /* the batches that each thread reads */
};

static void read_on_thread(void *context, uint64_t index) {
    struct thread_check *check = context;
    struct reader *reader = &check->readers[index];
    for (uint64_t round = 0; round < check->rounds; round++) {
        const uint64_t sample = (round + index) % SAMPLES;
        if (!read_sample(reader, sample, true))
            return;
        if (batch_hash(&reader->batch, &reader->dataset->row_format) != check->expected[sample]) {
            fail(reader->fault,
                 "rows differ when %d threads read at once; `read` may use no shared scratch memory",
                 THREADS);
            return;
        }
    }
}

static uint64_t hash_state(const struct instance *instance) {
    uint64_t hash = hash_bytes(instance->self, instance->plugin->as.dataset.size, 0);
    for (const struct redzone *redzone = instance->redzones; redzone; redzone = redzone->next)
        hash = redzone->size <= MAX_HASHED ? hash_bytes(redzone->bytes, redzone->size, hash) : hash;
    return hash;
}

/* A race shows only by luck, but a change to the instance always shows, so that is looked for first. */
static bool check_threads(struct reader *reader) {
    const struct instance *instance = &reader->dataset->instance;
    struct thread_check check = {0};
    const uint64_t before = hash_state(instance);
    bool ok =
        hash_samples(reader, true, check.expected) &&
        (hash_state(instance) == before ||
         fail(reader->fault, "`read` changes its instance's memory; many threads call it at once, so it may "
                             "write only to the batch and to locals"));
    for (size_t i = 0; i < THREADS; i++)
        ok = ok && reader_create(&check.readers[i], reader->dataset, ROWS, &check.faults[i]);
    check.rounds = SAMPLES + rows_to_scan(&reader->dataset->row_format) / ROWS / THREADS;
    if (ok)
        parallel_run(THREADS, THREADS, read_on_thread, &check);
    for (size_t i = 0; i < THREADS; i++) {
        ok = error_propagate(reader->fault, &check.faults[i]) && ok;
        arena_free(&check.readers[i].arena);
    }
    return ok;
}

bool probe_dataset(struct findings *findings, const struct dataset *dataset) {
    struct error *fault = &findings->fault;
    struct reader many = {0}, one = {0};
    uint64_t rows_read = 0;
    const bool valid = redzones_intact(dataset->instance.redzones, "`create`", fault) &&
                       reader_create(&many, dataset, ROWS, fault) && reader_create(&one, dataset, 1, fault) &&
                       scan(&many, SSPFW_TRAIN, &rows_read) && scan(&many, SSPFW_TEST, &rows_read);
    const char *shapes = arena_printf(&findings->arena, "shapes and values (%" PRIu64 " of %" PRIu64 " rows)",
                                      rows_read, dataset->setup.train_rows + dataset->setup.test_rows);
    findings_record(findings, valid ? shapes : "shapes and values", valid);
    const bool ok =
        valid &&
        findings_record(findings, "repeatable reads",
                        check_twice(&many, false) && check_twice(&many, true) && check_alone(&many, &one)) &&
        findings_record(findings, "reads from several threads", check_threads(&many));
    arena_free(&many.arena);
    arena_free(&one.arena);
    return ok;
}
