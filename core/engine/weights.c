/* Filling and saving the tensors of a layout. All of it goes by a file's order of elements, so that results
 * do not depend on the layout that a model's kernels prefer. */
#include "core/engine/weights.h"

#include "core/engine/settings.h"
#include "core/engine/vector.h"

#include <sspfw/random.h>
#include <string.h>

static float *room_for_largest(struct arena *arena, const struct layout *plan, struct error *error) {
    uint64_t largest = 0;
    for (uint64_t i = 0; i < plan->tensor_count; i++)
        largest = plan->tensors[i].count > largest ? plan->tensors[i].count : largest;
    return floats_allocate(arena, largest, error);
}

static void draw(const struct tensor *which, uint64_t stream, float *elements) {
    const sspfw_tensor *rule = &which->declared;
    for (uint64_t i = 0; i < which->count; i++) {
        double value = rule->init_mean;
        if (rule->init_uniform != 0)
            value += rule->init_uniform * (2 * sspfw_random_open(&stream) - 1);
        if (rule->init_normal != 0)
            value += rule->init_normal * sspfw_random_normal(&stream);
        elements[i] = (float)value;
    }
}

bool weights_draw(const struct model *net, uint64_t seed, const struct parameters *values,
                  struct error *error) {
    struct arena scratch = {0};
    float *elements = room_for_largest(&scratch, &net->plan, error);
    for (uint64_t i = 0; elements && i < net->plan.tensor_count; i++) {
        const struct tensor *which = &net->plan.tensors[i];
        if (which->declared.init_mean == 0 && which->declared.init_uniform == 0 &&
            which->declared.init_normal == 0)
            continue;
        draw(which, sspfw_random_key(sspfw_random_key(seed, FOR_WEIGHTS), i), elements);
        tensor_scatter(which, elements, values);
    }
    const bool drawn = elements != NULL;
    arena_free(&scratch);
    const struct plugin *source = net->plugin.source;
    if (drawn && source->as.model.initialize)
        source->as.model.initialize(net->plugin.self, values->weights, values->buffers);
    return drawn && instance_content(&net->plugin, error) &&
           (parameters_finite(values, &net->plan) ||
            refuse(error, "model `%s` starts with weights that are not finite", source->name));
}

static bool load_tensor(const struct tensor *which, const struct safetensors *file, float *elements,
                        struct arena *scratch, struct error *error) {
    const sspfw_tensor *wanted = &which->declared;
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
           (floats_finite(elements, which->count) ||
            refuse(error, "%s: `%s` holds a NaN or an infinity", file->path, wanted->name));
}

/* A tensor left over means that the file is of another model. PyTorch's batch-norm counters do not. */
static bool check_all_used(const struct layout *plan, const struct safetensors *file, struct error *error) {
    for (size_t i = 0; i < file->count; i++) {
        const char *name = file->tensors[i].name;
        bool used = strstr(name, "num_batches_tracked") != NULL;
        for (uint64_t j = 0; !used && j < plan->tensor_count; j++)
            used = strcmp(plan->tensors[j].declared.name, name) == 0;
        if (!used)
            return refuse(error, "%s has a tensor `%s`, which the model lacks", file->path, name);
    }
    return true;
}

bool weights_load(const struct layout *plan, const struct safetensors *file, const struct parameters *values,
                  struct error *error) {
    struct arena scratch = {0};
    float *elements = room_for_largest(&scratch, plan, error);
    bool sound = elements != NULL;
    for (uint64_t i = 0; sound && i < plan->tensor_count; i++) {
        sound = load_tensor(&plan->tensors[i], file, elements, &scratch, error);
        if (sound)
            tensor_scatter(&plan->tensors[i], elements, values);
    }
    arena_free(&scratch);
    return sound && check_all_used(plan, file, error);
}

bool weights_save(const struct layout *plan, const struct parameters *values, json_t *metadata,
                  const char *path, struct error *error) {
    struct arena scratch = {0};
    struct stored_tensor *entries = arena_alloc(&scratch, plan->tensor_count, sizeof *entries);
    for (uint64_t i = 0; i < plan->tensor_count; i++) {
        const struct tensor *which = &plan->tensors[i];
        entries[i] = (struct stored_tensor){
            .name = which->declared.name, .rank = which->declared.rank, .count = which->count};
        memcpy(entries[i].shape, which->declared.shape, sizeof entries[i].shape);
    }
    float *elements = room_for_largest(&scratch, plan, error);
    struct output_file file;
    bool saved = elements && output_open(&file, path, true, error);
    if (saved) {
        safetensors_write_header(file.stream, entries, plan->tensor_count, metadata);
        for (uint64_t i = 0; i < plan->tensor_count; i++) {
            tensor_gather(&plan->tensors[i], values, elements);
            fwrite(elements, sizeof(float), entries[i].count, file.stream);
        }
        saved = output_close(&file, error);
    }
    arena_free(&scratch);
    return saved;
}
