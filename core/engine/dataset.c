/* Starting a dataset plugin, and checking what it says of itself. */
#include "core/engine/dataset.h"

#include "core/base/hash.h"

#include <inttypes.h>
#include <string.h>

enum {
    MAX_OUTPUTS = 1 << 24,
    HASH_TASKS = 16,
    HASH_ROWS = 16
};

const char *form_fault(const sspfw_data *form) {
    if (form->task != SSPFW_REGRESSION && form->task != SSPFW_CLASSIFICATION)
        return "`task` is not set";
    if (form->features == 0 || form->features > (uint64_t)UINT32_MAX + 1)
        return "`features` must be from 1 to 4,294,967,296";
    if (form->outputs == 0 || form->outputs > MAX_OUTPUTS)
        return "`outputs` must be from 1 to 16,777,216";
    if (form->rank > SSPFW_MAX_RANK)
        return "`rank` is too high";
    uint64_t product = form->rank ? 1 : form->features;
    for (uint32_t i = 0; i < form->rank; i++)
        if (__builtin_mul_overflow(product, form->shape[i], &product))
            return "`shape` is too large";
    return product == form->features ? NULL : "`shape` does not multiply to `features`";
}

static const sspfw_dataset *start(struct dataset *data, struct loader *plugins, const sspfw_value *section,
                                  const struct environment *shared, struct error *error) {
    const struct plugin *source = loader_open(plugins, SSPFW_KIND_DATASET, section->text, error);
    if (!source)
        return NULL;
    instance_start(&data->plugin, source, section, source->as.dataset.size, shared);
    return &source->as.dataset;
}

bool dataset_create(struct dataset *data, struct loader *plugins, const sspfw_value *section,
                    const struct environment *shared, struct error *error) {
    const sspfw_dataset *calls = start(data, plugins, section, shared, error);
    data->setup.data = &data->form;
    if (!calls ||
        !instance_created(&data->plugin, calls->create(data->plugin.self, &data->plugin.host, &data->setup),
                          error))
        return false;
    const char *fault = form_fault(&data->form);
    if (fault)
        return refuse_at(error, section, "dataset `%s` describes its rows wrongly: %s", section->text, fault);
    if (data->setup.train_rows == 0 || data->setup.train_rows > UINT32_MAX)
        return refuse_at(error, section,
                         "dataset `%s` has %" PRIu64 " training rows; it needs from 1 to 4,294,967,295",
                         section->text, data->setup.train_rows);
    return true;
}

bool dataset_open(struct dataset *data, struct loader *plugins, const sspfw_value *section,
                  const sspfw_input *input, const struct environment *shared, struct error *error) {
    const sspfw_dataset *calls = start(data, plugins, section, shared, error);
    if (!calls)
        return false;
    if (!calls->open)
        return refuse(error, "this model was trained on dataset `%s`, which cannot read new rows from a file",
                      section->text);
    data->form = *input->data;
    data->input = *input;
    return instance_created(&data->plugin, calls->open(data->plugin.self, &data->plugin.host, &data->input),
                            error);
}

bool dataset_next(struct dataset *data, sspfw_batch *batch, struct error *error) {
    /* As when it starts, what fails here is the user's file. */
    return instance_created(&data->plugin, data->plugin.source->as.dataset.next(data->plugin.self, batch),
                            error);
}

void dataset_destroy(struct dataset *data) {
    if (data->plugin.self && data->plugin.source->as.dataset.destroy)
        data->plugin.source->as.dataset.destroy(data->plugin.self);
    instance_stop(&data->plugin);
}

bool batch_allocate(sspfw_batch *batch, struct arena *arena, const sspfw_data *form, uint64_t rows,
                    struct error *error) {
    *batch =
        (sspfw_batch){.rows = rows, .y = arena_try_alloc(arena, rows, target_width(form) * sizeof(float))};
    if (form->sparse) {
        batch->columns = arena_try_alloc(arena, rows, sizeof *batch->columns);
        batch->values = arena_try_alloc(arena, rows, sizeof *batch->values);
        batch->lengths = arena_try_alloc(arena, rows, sizeof *batch->lengths);
    } else {
        batch->x = arena_try_alloc(arena, rows, form->features * sizeof(float));
    }
    return (batch->y && (batch->x || (batch->columns && batch->values && batch->lengths))) ||
           refuse(error, "a batch of %" PRIu64 " rows with %" PRIu64 " features does not fit in memory", rows,
                  form->features);
}

struct hashing {
    const struct dataset *data;
    uint64_t hashes[HASH_TASKS];
    struct error errors[HASH_TASKS];
};

static uint64_t hash_batch(const sspfw_data *form, const sspfw_batch *batch, uint64_t hash) {
    hash = hash_bytes(batch->y, batch->rows * target_width(form) * sizeof(float), hash);
    if (!form->sparse)
        return hash_bytes(batch->x, batch->rows * form->features * sizeof(float), hash);
    for (uint64_t row = 0; row < batch->rows; row++) {
        const size_t bytes = batch->lengths[row] * sizeof(float);
        hash = hash * 3 + hash_bytes(batch->columns[row], bytes, 0) +
               hash_bytes(batch->values[row], bytes, 0) * 5;
    }
    return hash;
}

static void hash_part(void *context, uint64_t part) {
    struct hashing *work = context;
    const struct dataset *data = work->data;
    struct arena arena = {0};
    sspfw_batch batch;
    uint64_t hash = 0;
    bool sound = batch_allocate(&batch, &arena, &data->form, HASH_ROWS, &work->errors[part]);
    for (uint32_t split = SSPFW_TRAIN; split <= SSPFW_TEST; split++) {
        const uint64_t rows = split == SSPFW_TRAIN ? data->setup.train_rows : data->setup.test_rows;
        const uint64_t end = rows * (part + 1) / HASH_TASKS;
        for (uint64_t row = rows * part / HASH_TASKS; sound && row < end;) {
            uint64_t indices[HASH_ROWS];
            for (batch.rows = 0; batch.rows < HASH_ROWS && row < end; batch.rows++)
                indices[batch.rows] = row++;
            sound = dataset_read(data, split, indices, &batch, &work->errors[part]);
            hash = sound ? hash_batch(&data->form, &batch, hash) : 0;
        }
    }
    work->hashes[part] = hash;
    arena_free(&arena);
}

bool dataset_fingerprint(const struct dataset *data, const struct environment *shared, uint64_t *hash,
                         struct error *error) {
    struct hashing work = {.data = data};
    environment_run(shared, shared->cores, HASH_TASKS, hash_part, &work);
    for (size_t part = 0; part < HASH_TASKS; part++)
        if (!error_propagate(error, &work.errors[part]))
            return false;
    const uint64_t sizes[] = {data->form.features, data->form.outputs, data->setup.train_rows};
    *hash = hash_bytes(work.hashes, sizeof work.hashes, hash_bytes(sizes, sizeof sizes, 0));
    return true;
}
