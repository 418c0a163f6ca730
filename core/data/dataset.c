/* Starting a dataset plugin, and checking what it says of itself. */
#include "core/data/dataset.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "core/base/log.h"
#include "core/data/row_format.h"

static const sspfw_dataset *start(struct dataset *dataset, struct loader *loader, const sspfw_value *section,
                                  const struct environment *environment, struct error *error) {
    const struct plugin *plugin = loader_open(loader, SSPFW_KIND_DATASET, section->text, error);
    if (!plugin)
        return NULL;
    instance_start(&dataset->instance, plugin, section, plugin->as.dataset.size, environment);
    return &plugin->as.dataset;
}

static bool pass_initial(struct dataset *dataset, const struct data_reading *reading, struct error *error) {
    dataset->input = (sspfw_input){.path = reading->initial_path,
                                   .data = &dataset->initial_row_format,
                                   .schema = json_string_value(json_object_get(reading->initial, "schema")),
                                   .targets = 1};
    dataset->setup.initial = &dataset->input;
    return (dataset->input.schema &&
            row_format_from_json(&dataset->initial_row_format, &dataset->instance.arena,
                                 json_object_get(reading->initial, "data"))) ||
           refuse(error, "%s: its metadata is damaged", reading->initial_path);
}

/* A plugin of revision 1 knows nothing of setup->initial, and learns its schema afresh. */
static void warn_if_schema_changed(const struct dataset *dataset) {
    const sspfw_input *initial = dataset->setup.initial;
    if (!initial || dataset->instance.plugin->revision > 1)
        return;
    json_t *before = row_format_to_json(initial->data), *now = row_format_to_json(&dataset->row_format);
    if (!json_equal(before, now) ||
        strcmp(initial->schema, dataset->setup.schema ? dataset->setup.schema : "") != 0)
        log_warning("dataset `%s` describes its rows otherwise than it did for %s, so those weights may not "
                    "fit them; have its `create` read by `setup->initial`",
                    dataset->instance.plugin->name, initial->path);
    json_decref(before);
    json_decref(now);
}

bool dataset_create(struct dataset *dataset, struct loader *loader, const sspfw_value *section,
                    const struct data_reading *reading, const struct environment *environment,
                    struct error *error) {
    const sspfw_dataset *callbacks = start(dataset, loader, section, environment, error);
    dataset->setup.data = &dataset->row_format;
    dataset->instance.host.revision = reading->revision;
    if (!callbacks || (reading->initial && !pass_initial(dataset, reading, error)) ||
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
    warn_if_schema_changed(dataset);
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
    if (input->keep_count > 0 && !callbacks->kept_cell)
        return refuse(error,
                      "dataset `%s` has no columns for --keep; the predictions come in the order of the rows",
                      section->text);
    dataset->row_format = *input->data;
    dataset->input = *input;
    return instance_created(&dataset->instance,
                            callbacks->open(dataset->instance.self, &dataset->instance.host, &dataset->input),
                            error);
}

bool dataset_check_batch(const struct dataset *dataset, const sspfw_batch *batch, struct error *error) {
    const sspfw_data *row_format = &dataset->row_format;
    for (uint64_t i = 0; row_format->vocabulary && i < batch->rows * row_format->features; i++)
        if ((uint32_t)batch->tokens[i] >= row_format->vocabulary)
            return fail(error, "dataset `%s` gave the token %" PRId32 ", and its vocabulary is 0 to %" PRIu64,
                        dataset->instance.plugin->name, batch->tokens[i], row_format->vocabulary - 1);
    for (uint64_t row = 0; field_count(row_format) > 0 && row < batch->rows; row++)
        if (batch->lengths[row] != field_count(row_format))
            return fail(error, "dataset `%s` gave a row of %" PRIu32 " entries, and has %" PRIu64 " fields",
                        dataset->instance.plugin->name, batch->lengths[row], field_count(row_format));
    for (uint64_t row = 0; row_format->weighted && row < batch->rows; row++)
        if (!(batch->weights[row] >= 0 && isfinite(batch->weights[row])))
            return fail(error,
                        "dataset `%s` gave a row the weight %g; a weight must be finite, and at least 0",
                        dataset->instance.plugin->name, (double)batch->weights[row]);
    return true;
}

bool dataset_next(struct dataset *dataset, sspfw_batch *batch, struct error *error) {
    /* A failure here counts as bad input, as one in `open` does. */
    return instance_created(&dataset->instance,
                            dataset->instance.plugin->as.dataset.next(dataset->instance.self, batch),
                            error) &&
           dataset_check_batch(dataset, batch, error);
}

/* Only rows with fields have so many categories. Other schemas stay where release 0.1.0 put them. */
const char *dataset_long_schema(const struct dataset *dataset) {
    const size_t longest_in_header = 1 << 20;
    const char *schema = dataset->setup.schema;
    return schema && field_count(&dataset->row_format) > 0 &&
                   strnlen(schema, longest_in_header + 1) > longest_in_header
               ? schema
               : NULL;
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
    } else if (row_format->vocabulary) {
        batch->tokens = arena_try_alloc(arena, rows, row_format->features * sizeof *batch->tokens);
    } else {
        batch->x = arena_try_alloc(arena, rows, row_format->features * sizeof(float));
    }
    if (row_format->weighted)
        batch->weights = arena_try_alloc(arena, rows, sizeof(float));
    return (batch->y && (batch->weights || !row_format->weighted) &&
            (batch->x || batch->tokens || (batch->columns && batch->values && batch->lengths))) ||
           refuse(error, "a batch of %" PRIu64 " rows with %" PRIu64 " features does not fit in memory", rows,
                  row_format->features);
}
