/* Filling and saving the tensors of a layout. All of it goes by a file's order of elements, so that results
 * do not depend on the layout that a model's kernels prefer. */
#include "core/model/weights.h"

#include <fnmatch.h>
#include <sspfw/random.h>
#include <string.h>

#include "core/base/hash.h"
#include "core/base/minmax.h"
#include "core/model/groups.h"
#include "core/model/vector.h"
#include "core/os/parallel.h"
#include "core/settings/settings.h"
#include "core/store/checkpoint.h"
#include "core/store/json.h"
#include "core/store/weights_file.h"

/* `left_out` may be NULL, or says of each tensor whether it does not count. */
static float *allocate_for_largest(struct arena *arena, const struct layout *layout, const bool *left_out,
                                   struct error *error) {
    uint64_t largest = 0;
    for (uint64_t i = 0; i < layout->tensor_count; i++)
        if (layout->tensors[i].count > largest && !(left_out && left_out[i]))
            largest = layout->tensors[i].count;
    return floats_allocate(arena, largest, error);
}

enum {
    DRAWN_AT_ONCE = 1 << 16
};

struct drawing {
    const struct tensor *tensor;
    uint64_t stream;
    float *elements;
};

/* A stream advances by a constant with each number, so a part can start at its own place in the tensor's
 * stream. */
static void draw_part(void *context, uint64_t part) {
    const struct drawing *drawing = context;
    const sspfw_tensor *declared = &drawing->tensor->declared;
    const uint64_t first = part * DRAWN_AT_ONCE,
                   numbers_each = (declared->init_uniform != 0) + 2U * (declared->init_normal != 0);
    uint64_t increment = 0;
    sspfw_random_bits(&increment);
    uint64_t stream = drawing->stream + first * numbers_each * increment;
    for (uint64_t i = first; i < min_u64(first + DRAWN_AT_ONCE, drawing->tensor->count); i++) {
        double value = declared->init_mean;
        if (declared->init_uniform != 0)
            value += declared->init_uniform * (2 * sspfw_random_open(&stream) - 1);
        if (declared->init_normal != 0)
            value += declared->init_normal * sspfw_random_normal(&stream);
        drawing->elements[i] = (float)value;
    }
}

bool weights_draw(const struct model *model, uint64_t seed, const struct parameters *values,
                  struct error *error) {
    struct arena scratch = {0};
    float *elements = allocate_for_largest(&scratch, &model->layout, NULL, error);
    for (uint64_t i = 0; elements && i < model->layout.tensor_count; i++) {
        const struct tensor *tensor = &model->layout.tensors[i];
        if (tensor->declared.init_mean == 0 && tensor->declared.init_uniform == 0 &&
            tensor->declared.init_normal == 0)
            continue;
        parallel_run(
            model->instance.host.cores, (tensor->count - 1) / DRAWN_AT_ONCE + 1, draw_part,
            &(struct drawing){tensor, sspfw_random_key(sspfw_random_key(seed, STREAM_WEIGHTS), i), elements});
        tensor_scatter(tensor, elements, values);
    }
    const bool drawn = elements != NULL;
    arena_free(&scratch);
    const struct plugin *plugin = model->instance.plugin;
    if (drawn && model->callbacks.initialize)
        model->callbacks.initialize(model->self, values->weights, values->buffers);
    return drawn && instance_check_setup(&model->instance, error) &&
           (parameters_finite(values, &model->layout) ||
            refuse(error, "model `%s` starts with weights that are not finite", plugin->name));
}

/* DataParallel and DistributedDataParallel put `module.` before a name. torch.compile puts `_orig_mod.`
 * before the part that it has compiled. */
static bool is_wrapped_name(const char *stored, const char *name, bool at_start) {
    static const char parallel[] = "module.", compiled[] = "_orig_mod.";
    if (at_start && strncmp(stored, parallel, strlen(parallel)) == 0 &&
        is_wrapped_name(stored + strlen(parallel), name, true))
        return true;
    if (strncmp(stored, compiled, strlen(compiled)) == 0 &&
        is_wrapped_name(stored + strlen(compiled), name, at_start))
        return true;
    const size_t length = strcspn(stored, ".");
    return strncmp(stored, name, length + 1) == 0 &&
           (!stored[length] || is_wrapped_name(stored + length + 1, name + length + 1, false));
}

static const struct stored_tensor *find_tensor(const struct safetensors *file, const char *name) {
    const struct stored_tensor *found = safetensors_find(file, name);
    for (size_t i = 0; !found && i < file->count; i++)
        found = is_wrapped_name(file->tensors[i].name, name, true) ? &file->tensors[i] : NULL;
    return found;
}

static bool read_tensor(const struct tensor *tensor, const struct safetensors *file,
                        const struct stored_tensor *found, float *elements, const char *advice,
                        struct arena *scratch, struct error *error) {
    const sspfw_tensor *wanted = &tensor->declared;
    const char *shape = shape_text(scratch, wanted->rank, wanted->shape);
    if (!found)
        return refuse(error, "%s has no tensor `%s`, which the model needs with shape %s%s", file->path,
                      wanted->name, shape, advice);
    const char *found_shape = shape_text(scratch, found->rank, found->shape);
    if (strcmp(shape, found_shape) != 0)
        return refuse(error, "%s: `%s` has shape %s, and the model needs %s%s", file->path, wanted->name,
                      found_shape, shape, advice);
    return safetensors_read(file, found, elements, error) &&
           (floats_finite(elements, tensor->count) ||
            refuse(error, "%s: `%s` holds a NaN or an infinity", file->path, wanted->name));
}

/* A file may have a tensor under any of its names, but under each with the same values. */
static bool load_tensor(const struct tensor *tensor, const struct safetensors *file, float *elements,
                        const char *advice, struct arena *scratch, struct error *error) {
    const char *first = NULL;
    uint64_t first_hash = 0;
    EACH_NAME(entry, tensor) {
        const struct stored_tensor *found = find_tensor(file, entry->name);
        if (!found)
            continue;
        if (!read_tensor(tensor, file, found, elements, advice, scratch, error))
            return false;
        const uint64_t hash = tensor->aliases ? hash_bytes(elements, tensor->count * sizeof(float), 0) : 0;
        if (first && hash != first_hash)
            return refuse(error, "%s: `%s` and `%s` differ, and the model ties them", file->path, first,
                          entry->name);
        first = entry->name;
        first_hash = hash;
    }
    return first || read_tensor(tensor, file, NULL, elements, advice, scratch, error);
}

/* A tensor left over means that the file is of another model. PyTorch's batch-norm counters and a schema do
 * not. */
static bool check_all_used(const struct safetensors *file, const bool *used, const sspfw_value *skip,
                           const char *advice, struct error *error) {
    for (size_t i = 0; i < file->count; i++)
        if (!used[i] && !strstr(file->tensors[i].name, "num_batches_tracked") &&
            strcmp(file->tensors[i].name, SCHEMA_TENSOR) != 0 && !patterns_match(skip, file->tensors[i].name))
            return refuse(error, "%s has a tensor `%s`, which the model lacks%s", file->path,
                          file->tensors[i].name, advice);
    return true;
}

/* A pattern may also be for tensors that only the file has, such as a head of another name. */
static bool check_skip(const sspfw_value *skip, const struct layout *layout, const struct safetensors *file,
                       struct error *error) {
    for (uint64_t i = 0; skip && i < skip->count; i++) {
        bool in_file = false;
        for (size_t j = 0; j < file->count && !weights_file_is_checkpoint(file); j++)
            in_file = in_file || fnmatch(skip->items[i]->text, file->tensors[j].name, 0) == 0;
        if (!in_file && !pattern_check(skip->items[i], layout, true, error))
            return false;
    }
    return true;
}

/* A checkpoint has the flat vectors: the weights in a part of their own, and the buffers at the end of the
 * server's part. */
static bool load_from_checkpoint(const struct layout *layout, const struct safetensors *file,
                                 const char *server, const sspfw_value *skip, const struct parameters *values,
                                 struct checkpoint *checkpoint, struct error *error) {
    const void *bytes = safetensors_read_whole(file, &checkpoint->arena, error);
    const char *fault = bytes ? checkpoint_decode(checkpoint, bytes, file->size) : "";
    if (fault)
        return refuse(error, "cannot use the checkpoint %s: %s", file->path, fault);
    const char *main_server = json_string_value(json_object_get(file->metadata, "server"));
    if (!server || checkpoint_part(checkpoint, "server.%s.weights", server)->size == 0)
        server = main_server ? main_server : "model";
    const json_t *servers = json_object_get(checkpoint->metadata, "servers");
    bool same_layout = false;
    for (size_t i = 0; i < json_array_size(servers); i++)
        same_layout =
            same_layout || json_hash_is(json_object_get(json_array_get(servers, i), "layout"), layout->hash);
    struct archive *weights = checkpoint_part(checkpoint, "server.%s.weights", server),
                   *rest = checkpoint_part(checkpoint, "server.%s", server);
    rest->position = rest->size - layout->buffers * sizeof(float);
    struct parameters stored = *values;
    if (skip && !parameters_allocate(&stored, &checkpoint->arena, layout, error))
        return false;
    archive_bytes(weights, stored.weights, layout->weights * sizeof(float));
    archive_bytes(rest, stored.buffers, layout->buffers * sizeof(float));
    if (!same_layout || checkpoint->damaged || weights->position != weights->size)
        return refuse(error, "the checkpoint %s is of a model with other tensors%s", file->path,
                      skip ? "; a checkpoint has no tensors by name for `init_skip` to leave out, so give "
                             "its run's weights file instead, which resuming that run writes"
                           : "");
    for (const struct tensor *tensor = layout->tensors;
         skip && tensor < layout->tensors + layout->tensor_count; tensor++) {
        const bool is_buffer = tensor->declared.flags & SSPFW_TENSOR_BUFFER;
        if (!patterns_match(skip, tensor->declared.name))
            memcpy((is_buffer ? values->buffers : values->weights) + tensor->offset,
                   (is_buffer ? stored.buffers : stored.weights) + tensor->offset,
                   tensor->extent * sizeof(float));
    }
    return parameters_finite(values, layout) ||
           refuse(error, "the checkpoint %s holds a NaN or an infinity", file->path);
}

static bool load_by_name(const struct layout *layout, const struct safetensors *file, const char *advice,
                         const sspfw_value *skip, const bool *left_out, const struct parameters *values,
                         struct error *error) {
    struct arena scratch = {0};
    float *elements = allocate_for_largest(&scratch, layout, left_out, error);
    bool *used = arena_alloc(&scratch, file->count, sizeof *used);
    bool ok = elements != NULL;
    for (uint64_t i = 0; ok && i < layout->tensor_count; i++) {
        EACH_NAME(entry, &layout->tensors[i]) {
            const struct stored_tensor *found = find_tensor(file, entry->name);
            if (found)
                used[found - file->tensors] = true;
        }
        if (patterns_match(skip, layout->tensors[i].declared.name) || (left_out && left_out[i]))
            continue;
        ok = load_tensor(&layout->tensors[i], file, elements, advice, &scratch, error);
        if (ok)
            tensor_scatter(&layout->tensors[i], elements, values);
    }
    ok = ok && check_all_used(file, used, skip, advice, error);
    arena_free(&scratch);
    return ok;
}

bool weights_load(const struct layout *layout, const struct safetensors *file, const char *server,
                  const sspfw_value *skip, const struct parameters *values, struct error *error) {
    if (!check_skip(skip, layout, file, error))
        return false;
    weights_file_warn_if_diverged(file);
    if (weights_file_is_checkpoint(file)) {
        struct checkpoint checkpoint = {0};
        const bool loaded = load_from_checkpoint(layout, file, server, skip, values, &checkpoint, error);
        checkpoint_free(&checkpoint);
        return loaded;
    }
    return load_by_name(layout, file, server ? "; to do without it, list it in `init_skip`" : "", skip, NULL,
                        values, error);
}

bool weights_load_except(const struct layout *layout, const struct safetensors *file, const bool *left_out,
                         const struct parameters *values, struct error *error) {
    weights_file_warn_if_diverged(file);
    return load_by_name(layout, file, "", NULL, left_out, values, error);
}

bool weights_save(const struct layout *layout, const struct parameters *values, json_t *metadata,
                  const char *long_schema, struct file_location location, struct error *error) {
    struct arena scratch = {0};
    struct stored_tensor *entries = NULL;
    uint64_t count = 0, capacity = 0;
    for (const struct tensor *tensor = layout->tensors; tensor < layout->tensors + layout->tensor_count;
         tensor++)
        EACH_NAME(entry, tensor) {
            entries = arena_grow(&scratch, entries, &capacity, count + 1, sizeof *entries);
            entries[count] = (struct stored_tensor){
                .name = entry->name, .rank = tensor->declared.rank, .count = tensor->count};
            memcpy(entries[count++].shape, tensor->declared.shape, sizeof entries->shape);
        }
    const uint64_t schema_bytes = long_schema ? strlen(long_schema) : 0;
    entries = arena_grow(&scratch, entries, &capacity, count + 1, sizeof *entries);
    if (long_schema)
        entries[count++] = (struct stored_tensor){
            .name = SCHEMA_TENSOR, .dtype = "U8", .rank = 1, .shape = {schema_bytes}, .count = schema_bytes};
    float *elements = allocate_for_largest(&scratch, layout, NULL, error);
    struct output_file file;
    bool saved = elements && output_open_at(&file, location, true, error);
    if (saved) {
        safetensors_write_header(file.stream, entries, count, metadata);
        for (uint64_t i = 0; i < layout->tensor_count; i++) {
            tensor_gather(&layout->tensors[i], values, elements);
            EACH_NAME(entry, &layout->tensors[i]) {
                fwrite(elements, sizeof(float), layout->tensors[i].count, file.stream);
            }
        }
        if (long_schema)
            fwrite(long_schema, 1, schema_bytes, file.stream);
        saved = output_close(&file, error);
    }
    arena_free(&scratch);
    return saved;
}
