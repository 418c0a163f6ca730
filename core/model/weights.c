/* Filling and saving the tensors of a layout. All of it goes by a file's order of elements, so that results
 * do not depend on the layout that a model's kernels prefer. */
#include "core/model/weights.h"

#include <fnmatch.h>
#include <sspfw/random.h>
#include <string.h>

#include "core/base/hash.h"
#include "core/base/minmax.h"
#include "core/model/patterns.h"
#include "core/model/vector.h"
#include "core/os/parallel.h"
#include "core/settings/settings.h"
#include "core/store/checkpoint_file.h"
#include "core/store/json.h"
#include "core/store/weights_file.h"

enum {
    DRAWN_BY_TASK = 1 << 16,
    DRAWN_AT_ONCE = 1024
};

struct drawing {
    const struct weights_target *target;
    const struct tensor *tensor;
    uint64_t stream;
};

/* A stream advances by a constant with each number, so any element can be drawn without those before it. */
static void draw_elements(const struct drawing *drawing, uint64_t first, uint64_t count, float *elements) {
    const sspfw_tensor *declared = &drawing->tensor->declared;
    const uint64_t numbers_each = (declared->init_uniform != 0) + 2U * (declared->init_normal != 0);
    uint64_t increment = 0;
    sspfw_random_bits(&increment);
    uint64_t stream = drawing->stream + first * numbers_each * increment;
    for (uint64_t i = 0; i < count; i++) {
        double value = declared->init_mean;
        if (declared->init_uniform != 0)
            value += declared->init_uniform * (2 * sspfw_random_open(&stream) - 1);
        if (declared->init_normal != 0)
            value += declared->init_normal * sspfw_random_normal(&stream);
        elements[i] = (float)value;
    }
}

/* Of a table in a file's order, a shard draws only its own elements. */
static void draw_task(void *context, uint64_t task) {
    const struct drawing *drawing = context;
    const struct tensor *tensor = drawing->tensor;
    const struct slice *slice = &drawing->target->slice;
    const uint64_t first = task * DRAWN_BY_TASK, end = min_u64(first + DRAWN_BY_TASK, tensor->count);
    if (tensor_in_file_order(tensor) && !tensor_is_buffer(tensor)) {
        const uint64_t last = slice_position(slice, tensor->offset + end);
        for (uint64_t at = slice_position(slice, tensor->offset + first); at < last;
             at += slice_run(slice, at, last))
            draw_elements(drawing, slice_index(slice, at) - tensor->offset, slice_run(slice, at, last),
                          drawing->target->values.weights + at);
        return;
    }
    float elements[DRAWN_AT_ONCE];
    for (uint64_t at = first; at < end; at += DRAWN_AT_ONCE) {
        draw_elements(drawing, at, min_u64(DRAWN_AT_ONCE, end - at), elements);
        tensor_write(tensor, at, min_u64(DRAWN_AT_ONCE, end - at), elements, slice, &drawing->target->values);
    }
}

static bool is_finite(const struct weights_target *target) {
    return floats_finite(target->values.weights, target->slice.count) &&
           floats_finite(target->values.buffers, target->slice.buffers);
}

bool weights_draw(struct weights_target *target, const struct model *model, uint64_t seed,
                  struct error *error) {
    target->hash = hash_bytes(&seed, sizeof seed, model->layout.hash);
    for (uint64_t i = 0; i < model->layout.tensor_count; i++) {
        const struct tensor *tensor = &model->layout.tensors[i];
        const double distribution[] = {tensor->declared.init_mean, tensor->declared.init_uniform,
                                       tensor->declared.init_normal};
        target->hash = hash_bytes(distribution, sizeof distribution, target->hash);
        if (distribution[0] != 0 || distribution[1] != 0 || distribution[2] != 0)
            parallel_run(model->instance.host.cores, (tensor->count - 1) / DRAWN_BY_TASK + 1, draw_task,
                         &(struct drawing){target, tensor,
                                           sspfw_random_key(sspfw_random_key(seed, STREAM_WEIGHTS), i)});
    }
    if (model->callbacks.initialize)
        model->callbacks.initialize(model->self, target->values.weights, target->values.buffers);
    return instance_check_setup(&model->instance, error) &&
           (is_finite(target) || refuse(error, "model `%s` starts with weights that are not finite",
                                        model->instance.plugin->name));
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

/* One file on its way into a target. */
struct loading {
    struct weights_target *target;
    const struct safetensors *file;
    const char *advice; /* ends the message about a tensor that does not fit */
    struct arena scratch;
    float *elements; /* STREAM_FLOATS */
    struct error *error;
};

static bool read_tensor(struct loading *loading, const struct tensor *tensor,
                        const struct stored_tensor *found, uint64_t *hash) {
    const sspfw_tensor *wanted = &tensor->declared;
    const char *path = loading->file->path,
               *shape = shape_text(&loading->scratch, wanted->rank, wanted->shape);
    if (!found)
        return refuse(loading->error, "%s has no tensor `%s`, which the model needs with shape %s%s", path,
                      wanted->name, shape, loading->advice);
    const char *found_shape = shape_text(&loading->scratch, found->rank, found->shape);
    if (strcmp(shape, found_shape) != 0)
        return refuse(loading->error, "%s: `%s` has shape %s, and the model needs %s%s", path, wanted->name,
                      found_shape, shape, loading->advice);
    for (uint64_t first = 0; first < tensor->count; first += STREAM_FLOATS) {
        const uint64_t count = min_u64(STREAM_FLOATS, tensor->count - first);
        if (!safetensors_read(loading->file, found, first, count, loading->elements, loading->error))
            return false;
        if (!floats_finite(loading->elements, count))
            return refuse(loading->error, "%s: `%s` holds a NaN or an infinity", path, wanted->name);
        *hash = hash_bytes(loading->elements, count * sizeof(float), *hash);
        tensor_write(tensor, first, count, loading->elements, &loading->target->slice,
                     &loading->target->values);
    }
    return true;
}

/* A file may have a tensor under any of its names, but under each with the same values. */
static bool load_tensor(struct loading *loading, const struct tensor *tensor) {
    const char *first = NULL;
    uint64_t first_hash = 0;
    EACH_NAME(entry, tensor) {
        const struct stored_tensor *found = find_tensor(loading->file, entry->name);
        uint64_t hash = 0;
        if (!found)
            continue;
        if (!read_tensor(loading, tensor, found, &hash))
            return false;
        if (first && hash != first_hash)
            return refuse(loading->error, "%s: `%s` and `%s` differ, and the model ties them",
                          loading->file->path, first, entry->name);
        first = entry->name;
        first_hash = hash;
    }
    loading->target->hash = hash_bytes(&first_hash, sizeof first_hash, loading->target->hash);
    return first || read_tensor(loading, tensor, NULL, &first_hash);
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

/* Copies a tensor's floats, padding and all, from the flat vector that starts at `start` in a part. */
static void load_floats(struct weights_target *target, const struct tensor *tensor, struct archive *part,
                        uint64_t start, float *buffer) {
    const struct tensor flat = {.declared = {.flags = tensor->declared.flags}, .offset = tensor->offset};
    part->position = start + tensor->offset * sizeof(float);
    for (uint64_t first = 0; first < tensor->extent; first += STREAM_FLOATS) {
        const uint64_t count = min_u64(STREAM_FLOATS, tensor->extent - first);
        archive_bytes(part, buffer, count * sizeof(float));
        target->hash = hash_bytes(buffer, count * sizeof(float), target->hash);
        tensor_write(&flat, first, count, buffer, &target->slice, &target->values);
    }
}

/* A checkpoint has the flat vectors: the weights in a part of their own, and the buffers at the end of the
 * server's part. */
static bool load_from_checkpoint(struct weights_target *target, const struct safetensors *file,
                                 const char *server, const sspfw_value *skip, struct checkpoint *checkpoint,
                                 struct error *error) {
    const struct layout *layout = target->layout;
    const char *fault = checkpoint_open_file(checkpoint, fileno(file->stream));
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
    same_layout = same_layout && weights->size == layout->weights * sizeof(float) &&
                  rest->size >= layout->buffers * sizeof(float);
    float *buffer = arena_alloc(&checkpoint->arena, STREAM_FLOATS, sizeof(float));
    for (const struct tensor *tensor = layout->tensors;
         same_layout && tensor < layout->tensors + layout->tensor_count; tensor++)
        if (!patterns_match_tensor(skip, tensor))
            load_floats(target, tensor, tensor_is_buffer(tensor) ? rest : weights,
                        tensor_is_buffer(tensor) ? rest->size - layout->buffers * sizeof(float) : 0, buffer);
    if (!same_layout || checkpoint->damaged)
        return refuse(error, "the checkpoint %s is of a model with other tensors%s", file->path,
                      skip ? "; a checkpoint has no tensors by name for `init_skip` to leave out, so give "
                             "its run's weights file instead, which resuming that run writes"
                           : "");
    return is_finite(target) || refuse(error, "the checkpoint %s holds a NaN or an infinity", file->path);
}

static bool load_by_name(struct weights_target *target, const struct safetensors *file, const char *advice,
                         const sspfw_value *skip, const bool *left_out, struct error *error) {
    const struct layout *layout = target->layout;
    struct loading loading = {target, file, advice, .error = error};
    loading.elements = arena_alloc(&loading.scratch, STREAM_FLOATS, sizeof(float));
    bool *used = arena_alloc(&loading.scratch, file->count, sizeof *used);
    bool ok = true;
    for (uint64_t i = 0; ok && i < layout->tensor_count; i++) {
        bool is_skipped = patterns_match_tensor(skip, &layout->tensors[i]) || (left_out && left_out[i]);
        EACH_NAME(entry, &layout->tensors[i]) {
            const struct stored_tensor *found = find_tensor(file, entry->name);
            if (!found)
                continue;
            used[found - file->tensors] = true;
            is_skipped = is_skipped || patterns_match(skip, found->name);
        }
        if (!is_skipped)
            ok = load_tensor(&loading, &layout->tensors[i]);
    }
    ok = ok && check_all_used(file, used, skip, advice, error);
    arena_free(&loading.scratch);
    return ok;
}

bool weights_load(struct weights_target *target, const struct safetensors *file, const char *server,
                  const sspfw_value *skip, struct error *error) {
    if (!check_skip(skip, target->layout, file, error))
        return false;
    weights_file_warn_if_diverged(file);
    if (weights_file_is_checkpoint(file)) {
        struct checkpoint checkpoint = {0};
        const bool loaded = load_from_checkpoint(target, file, server, skip, &checkpoint, error);
        checkpoint_free(&checkpoint);
        return loaded;
    }
    return load_by_name(target, file, server ? "; to do without it, list it in `init_skip`" : "", skip, NULL,
                        error);
}

bool weights_load_except(const struct layout *layout, const struct safetensors *file, const bool *left_out,
                         const struct parameters *values, struct error *error) {
    weights_file_warn_if_diverged(file);
    return load_by_name(&(struct weights_target){layout, layout_whole(layout), *values, 0}, file, "", NULL,
                        left_out, error);
}

static bool write_tensors(const struct layout *layout, const struct values_reader *reader, float *elements,
                          FILE *stream) {
    for (const struct tensor *tensor = layout->tensors; tensor < layout->tensors + layout->tensor_count;
         tensor++)
        EACH_NAME(entry, tensor) {
            for (uint64_t first = 0; first < tensor->count; first += STREAM_FLOATS) {
                const uint64_t count = min_u64(STREAM_FLOATS, tensor->count - first);
                if (!tensor_read(tensor, reader, first, count, elements))
                    return false;
                fwrite(elements, sizeof(float), count, stream);
            }
        }
    return true;
}

bool weights_save(const struct layout *layout, const struct values_reader *reader, json_t *metadata,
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
    struct output_file file;
    bool saved = output_open_at(&file, location, true, error);
    if (saved) {
        safetensors_write_header(file.stream, entries, count, metadata);
        saved =
            write_tensors(layout, reader, arena_alloc(&scratch, STREAM_FLOATS, sizeof(float)), file.stream);
        if (long_schema)
            fwrite(long_schema, 1, schema_bytes, file.stream);
        if (saved)
            saved = output_close(&file, error);
        else
            output_discard(&file);
    }
    arena_free(&scratch);
    return saved;
}
