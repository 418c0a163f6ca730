/* Filling and saving the tensors of a layout. All of it goes by a file's order of elements, so that results
 * do not depend on the layout that a model's kernels prefer. */
#include "core/model/weights.h"

#include <sspfw/random.h>
#include <string.h>

#include "core/base/files.h"
#include "core/model/vector.h"
#include "core/settings/settings.h"

static float *allocate_for_largest(struct arena *arena, const struct layout *layout, struct error *error) {
    uint64_t largest = 0;
    for (uint64_t i = 0; i < layout->tensor_count; i++)
        largest = layout->tensors[i].count > largest ? layout->tensors[i].count : largest;
    return floats_allocate(arena, largest, error);
}

static void draw(const struct tensor *tensor, uint64_t stream, float *elements) {
    const sspfw_tensor *declared = &tensor->declared;
    for (uint64_t i = 0; i < tensor->count; i++) {
        double value = declared->init_mean;
        if (declared->init_uniform != 0)
            value += declared->init_uniform * (2 * sspfw_random_open(&stream) - 1);
        if (declared->init_normal != 0)
            value += declared->init_normal * sspfw_random_normal(&stream);
        elements[i] = (float)value;
    }
}

bool weights_draw(const struct model *model, uint64_t seed, const struct parameters *values,
                  struct error *error) {
    struct arena scratch = {0};
    float *elements = allocate_for_largest(&scratch, &model->layout, error);
    for (uint64_t i = 0; elements && i < model->layout.tensor_count; i++) {
        const struct tensor *tensor = &model->layout.tensors[i];
        if (tensor->declared.init_mean == 0 && tensor->declared.init_uniform == 0 &&
            tensor->declared.init_normal == 0)
            continue;
        draw(tensor, sspfw_random_key(sspfw_random_key(seed, STREAM_WEIGHTS), i), elements);
        tensor_scatter(tensor, elements, values);
    }
    const bool drawn = elements != NULL;
    arena_free(&scratch);
    const struct plugin *plugin = model->instance.plugin;
    if (drawn && plugin->as.model.initialize)
        plugin->as.model.initialize(model->instance.self, values->weights, values->buffers);
    return drawn && instance_check_setup(&model->instance, error) &&
           (parameters_finite(values, &model->layout) ||
            refuse(error, "model `%s` starts with weights that are not finite", plugin->name));
}

static bool load_tensor(const struct tensor *tensor, const struct safetensors *file, float *elements,
                        struct arena *scratch, struct error *error) {
    const sspfw_tensor *wanted = &tensor->declared;
    const char *shape = shape_text(scratch, wanted->rank, wanted->shape);
    const struct stored_tensor *found = safetensors_find(file, wanted->name);
    if (!found)
        return refuse(error, "%s has no tensor `%s`, which the model needs with shape %s", file->path,
                      wanted->name, shape);
    const char *found_shape = shape_text(scratch, found->rank, found->shape);
    if (strcmp(shape, found_shape) != 0)
        return refuse(error, "%s: `%s` has shape %s, and the model needs %s", file->path, wanted->name,
                      found_shape, shape);
    return safetensors_read(file, found, elements, error) &&
           (floats_finite(elements, tensor->count) ||
            refuse(error, "%s: `%s` holds a NaN or an infinity", file->path, wanted->name));
}

/* A tensor left over means that the file is of another model. PyTorch's batch-norm counters do not. */
static bool check_all_used(const struct layout *layout, const struct safetensors *file, struct error *error) {
    for (size_t i = 0; i < file->count; i++) {
        const char *name = file->tensors[i].name;
        bool used = strstr(name, "num_batches_tracked") != NULL;
        for (uint64_t j = 0; !used && j < layout->tensor_count; j++)
            used = strcmp(layout->tensors[j].declared.name, name) == 0;
        if (!used)
            return refuse(error, "%s has a tensor `%s`, which the model lacks", file->path, name);
    }
    return true;
}

bool weights_load(const struct layout *layout, const struct safetensors *file,
                  const struct parameters *values, struct error *error) {
    struct arena scratch = {0};
    float *elements = allocate_for_largest(&scratch, layout, error);
    bool ok = elements != NULL;
    for (uint64_t i = 0; ok && i < layout->tensor_count; i++) {
        ok = load_tensor(&layout->tensors[i], file, elements, &scratch, error);
        if (ok)
            tensor_scatter(&layout->tensors[i], elements, values);
    }
    arena_free(&scratch);
    return ok && check_all_used(layout, file, error);
}

bool weights_save(const struct layout *layout, const struct parameters *values, json_t *metadata,
                  const char *path, struct error *error) {
    struct arena scratch = {0};
    struct stored_tensor *entries = arena_alloc(&scratch, layout->tensor_count, sizeof *entries);
    for (uint64_t i = 0; i < layout->tensor_count; i++) {
        const struct tensor *tensor = &layout->tensors[i];
        entries[i] = (struct stored_tensor){
            .name = tensor->declared.name, .rank = tensor->declared.rank, .count = tensor->count};
        memcpy(entries[i].shape, tensor->declared.shape, sizeof entries[i].shape);
    }
    float *elements = allocate_for_largest(&scratch, layout, error);
    struct output_file file;
    bool saved = elements && output_open(&file, path, true, error);
    if (saved) {
        safetensors_write_header(file.stream, entries, layout->tensor_count, metadata);
        for (uint64_t i = 0; i < layout->tensor_count; i++) {
            tensor_gather(&layout->tensors[i], values, elements);
            fwrite(elements, sizeof(float), entries[i].count, file.stream);
        }
        saved = output_close(&file, error);
    }
    arena_free(&scratch);
    return saved;
}
