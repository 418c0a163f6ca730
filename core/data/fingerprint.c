/* Hashing the rows of a dataset in parallel. */
#include "core/base/hash.h"
#include "core/data/dataset.h"
#include "core/data/row_format.h"
#include "core/os/parallel.h"

/* Both are fixed, so that the hash does not depend on the number of cores. */
enum {
    HASH_TASKS = 16,
    HASH_ROWS = 16
};

/* A split of more tokens than this is sampled: its file may exceed the memory, and its rows may overlap. */
static const double max_hashed_tokens = 1 << 24;

struct hash_tasks {
    const struct dataset *dataset;
    uint64_t hashes[HASH_TASKS];
    struct error errors[HASH_TASKS];
};

static uint64_t hash_batch(const sspfw_data *row_format, const sspfw_batch *batch, uint64_t hash) {
    hash = hash_bytes(batch->y, batch->rows * target_width(row_format) * sizeof(float), hash);
    if (row_format->weighted)
        hash = hash_bytes(batch->weights, batch->rows * sizeof(float), hash);
    if (!row_format->sparse)
        return hash_bytes(dense_row(batch, row_format, 0), batch->rows * row_format->features * sizeof(float),
                          hash);
    for (uint64_t row = 0, values_hash = 0; row < batch->rows; row++) {
        const size_t bytes = batch->lengths[row] * sizeof(float);
        /* Rows whose values are all 1 often share them. */
        if (row == 0 || batch->values[row] != batch->values[row - 1] ||
            batch->lengths[row] != batch->lengths[row - 1])
            values_hash = hash_bytes(batch->values[row], bytes, 0);
        hash = hash * 3 + hash_bytes(batch->columns[row], bytes, 0) + values_hash * 5;
    }
    return hash;
}

static void hash_part(void *context, uint64_t part) {
    struct hash_tasks *tasks = context;
    const struct dataset *dataset = tasks->dataset;
    struct arena arena = {0};
    sspfw_batch batch;
    uint64_t hash = 0;
    bool ok = batch_allocate(&batch, &arena, &dataset->row_format, HASH_ROWS, &tasks->errors[part]);
    for (uint32_t split = SSPFW_TRAIN; split <= SSPFW_TEST; split++) {
        const uint64_t rows = split == SSPFW_TRAIN ? dataset->setup.train_rows : dataset->setup.test_rows;
        const double tokens =
            dataset->row_format.vocabulary ? (double)rows * (double)dataset->row_format.features : 0;
        const uint64_t step = 1 + (uint64_t)(tokens / max_hashed_tokens);
        const uint64_t end = rows * (part + 1) / HASH_TASKS;
        for (uint64_t row = rows * part / HASH_TASKS; ok && row < end;) {
            uint64_t indices[HASH_ROWS];
            for (batch.rows = 0; batch.rows < HASH_ROWS && row < end; batch.rows++, row += step)
                indices[batch.rows] = row;
            ok = dataset_read(dataset, split, indices, &batch, &tasks->errors[part]);
            hash = ok ? hash_batch(&dataset->row_format, &batch, hash) : 0;
        }
    }
    tasks->hashes[part] = hash;
    arena_free(&arena);
}

bool dataset_fingerprint(const struct dataset *dataset, const struct environment *environment, uint64_t *hash,
                         struct error *error) {
    struct hash_tasks tasks = {.dataset = dataset, .hashes = {dataset->setup.fingerprint}};
    if (!dataset->setup.fingerprint)
        parallel_run(environment->cores, HASH_TASKS, hash_part, &tasks);
    for (size_t part = 0; part < HASH_TASKS; part++)
        if (!error_propagate(error, &tasks.errors[part]))
            return false;
    const uint64_t sizes[] = {dataset->row_format.features, dataset->row_format.outputs,
                              dataset->setup.train_rows};
    *hash = hash_bytes(tasks.hashes, sizeof tasks.hashes, hash_bytes(sizes, sizeof sizes, 0));
    *hash += dataset->row_format.vocabulary;
    *hash += dataset->setup.block_rows << 32; /* It decides the order of the rows. */
    return true;
}
