/* Starting a dataset plugin, and checking what it says of itself. */
#include "core/data/dataset.h"

#include <inttypes.h>

enum {
    MAX_OUTPUTS = 1 << 24
};

const char *row_format_problem(const sspfw_data *row_format) {
    if (row_format->task != SSPFW_REGRESSION && row_format->task != SSPFW_CLASSIFICATION)
        return "`task` is not set";
    if (row_format->features == 0 || row_format->features > (uint64_t)UINT32_MAX + 1)
        return "`features` must be from 1 to 4,294,967,296";
    if (row_format->outputs == 0 || row_format->outputs > MAX_OUTPUTS)
        return "`outputs` must be from 1 to 16,777,216";
    if (row_format->rank > SSPFW_MAX_RANK)
        return "`rank` is too high";
    uint64_t product = row_format->rank ? 1 : row_format->features;
    for (uint32_t i = 0; i < row_format->rank; i++)
        if (__builtin_mul_overflow(product, row_format->shape[i], &product))
            return "`shape` is too large";
    return product == row_format->features ? NULL : "`shape` does not multiply to `features`";
}

static const sspfw_dataset *start(struct dataset *dataset, struct loader *loader, const sspfw_value *section,
                                  const struct environment *environment, struct error *error) {
    const struct plugin *plugin = loader_open(loader, SSPFW_KIND_DATASET, section->text, error);
    if (!plugin)
        return NULL;
    instance_start(&dataset->instance, plugin, section, plugin->as.dataset.size, environment);
    return &plugin->as.dataset;
}

bool dataset_create(struct dataset *dataset, struct loader *loader, const sspfw_value *section,
                    const struct environment *environment, struct error *error) {
    const sspfw_dataset *callbacks = start(dataset, loader, section, environment, error);
    dataset->setup.data = &dataset->row_format;
    if (!callbacks ||
        !instance_created(&dataset->instance,
                          callbacks->create(dataset->instance.self, &dataset->instance.host, &dataset->setup),
                          error))
        return false;
    const char *fault = row_format_problem(&dataset->row_format);
    if (fault)
        return refuse_at(error, section, "dataset `%s` describes its rows wrongly: %s", section->text, fault);
    if (dataset->setup.train_rows == 0 || dataset->setup.train_rows > UINT32_MAX)
        return refuse_at(error, section,
                         "dataset `%s` has %" PRIu64 " training rows; it needs from 1 to 4,294,967,295",
                         section->text, dataset->setup.train_rows);
    return true;
}

bool dataset_open(struct dataset *dataset, struct loader *loader, const sspfw_value *section,
                  const sspfw_input *input, const struct environment *environment, struct error *error) {
    const sspfw_dataset *callbacks = start(dataset, loader, section, environment, error);
    if (!callbacks)
        return false;
    if (!callbacks->open)
        return refuse(error, "this model was trained on dataset `%s`, which cannot read new rows from a file",
                      section->text);
    dataset->row_format = *input->data;
    dataset->input = *input;
    return instance_created(&dataset->instance,
                            callbacks->open(dataset->instance.self, &dataset->instance.host, &dataset->input),
                            error);
}

bool dataset_next(struct dataset *dataset, sspfw_batch *batch, struct error *error) {
    /* A failure here counts as bad input, as one in `open` does. */
    return instance_created(&dataset->instance,
                            dataset->instance.plugin->as.dataset.next(dataset->instance.self, batch), error);
}

void dataset_destroy(struct dataset *dataset) {
    if (dataset->instance.self && dataset->instance.plugin->as.dataset.destroy)
        dataset->instance.plugin->as.dataset.destroy(dataset->instance.self);
    instance_stop(&dataset->instance);
}

bool batch_allocate(sspfw_batch *batch, struct arena *arena, const sspfw_data *row_format, uint64_t rows,
                    struct error *error) {
    *batch = (sspfw_batch){.rows = rows,
                           .y = arena_try_alloc(arena, rows, target_width(row_format) * sizeof(float))};
    if (row_format->sparse) {
        batch->columns = arena_try_alloc(arena, rows, sizeof *batch->columns);
        batch->values = arena_try_alloc(arena, rows, sizeof *batch->values);
        batch->lengths = arena_try_alloc(arena, rows, sizeof *batch->lengths);
    } else {
        batch->x = arena_try_alloc(arena, rows, row_format->features * sizeof(float));
    }
    return (batch->y && (batch->x || (batch->columns && batch->values && batch->lengths))) ||
           refuse(error, "a batch of %" PRIu64 " rows with %" PRIu64 " features does not fit in memory", rows,
                  row_format->features);
}
