/* Finding where a tensor's elements lie. */
#include "core/model/elements.h"

#include <math.h>

#include "core/base/hash.h"
#include "core/base/storage.h"
#include "core/model/vector.h"

enum {
    INDICES = 4096 /* that are found at a time */
};

bool tensor_in_file_order(const struct tensor *tensor) {
    const sspfw_tensor *view = &tensor->declared;
    uint64_t stride = 1;
    for (uint32_t axis = view->view_rank; axis-- > 0; stride *= view->view_shape[axis])
        if (view->view_shape[axis] > 1 && view->view_strides[axis] != stride)
            return false;
    return true;
}

/* Writes the indices in their vector of the elements from `first` on, and returns how many: at most INDICES,
 * and none from `end` on. */
static uint64_t find_indices(const struct tensor *tensor, uint64_t first, uint64_t end, uint64_t *indices) {
    const sspfw_tensor *view = &tensor->declared;
    const uint32_t last = view->view_rank - 1;
    const uint64_t count = min_u64(end - first, INDICES), length = view->view_shape[last];
    for (uint64_t done = 0; done < count;) {
        uint64_t index = tensor->offset, rest = first + done;
        for (uint32_t axis = view->view_rank; axis-- > 0; rest /= view->view_shape[axis])
            index += rest % view->view_shape[axis] * view->view_strides[axis];
        for (const uint64_t run_end = min_u64(count, done + length - (first + done) % length); done < run_end;
             index += view->view_strides[last])
            indices[done++] = index;
    }
    return count;
}

static bool read_floats(const struct values_reader *reader, bool of_buffers, uint64_t first,
                        const uint64_t *indices, uint64_t count, float *into) {
    if (reader->fetch && !of_buffers)
        return reader->fetch(reader, first, indices, count, into);
    const float *vector = of_buffers ? reader->values.buffers : reader->values.weights;
    if (indices)
        floats_gather(into, vector, indices, count);
    else
        memcpy(into, vector + first, count * sizeof(float));
    return true;
}

bool tensor_read(const struct tensor *tensor, const struct values_reader *reader, uint64_t first,
                 uint64_t count, float *elements) {
    if (tensor_in_file_order(tensor))
        return read_floats(reader, tensor_is_buffer(tensor), tensor->offset + first, NULL, count, elements);
    uint64_t indices[INDICES];
    for (uint64_t done = 0; done < count; done += INDICES)
        if (!read_floats(reader, tensor_is_buffer(tensor), 0, indices,
                         find_indices(tensor, first + done, first + count, indices), elements + done))
            return false;
    return true;
}

void tensor_write(const struct tensor *tensor, uint64_t first, uint64_t count, const float *elements,
                  const struct slice *slice, const struct parameters *values) {
    const struct slice part = tensor_is_buffer(tensor) ? (struct slice){.count = slice->buffers} : *slice;
    float *vector = tensor_is_buffer(tensor) ? values->buffers : values->weights;
    if (tensor_in_file_order(tensor)) {
        slice_pick(&part, tensor->offset + first, count, elements,
                   vector + slice_position(&part, tensor->offset + first));
        return;
    }
    uint64_t indices[INDICES];
    for (uint64_t done = 0; done < count; done += INDICES) {
        const uint64_t found = find_indices(tensor, first + done, first + count, indices);
        for (uint64_t i = 0; i < found; i++)
            if (slice_holds(&part, indices[i]))
                vector[slice_position(&part, indices[i])] = elements[done + i];
    }
}

void tensor_gather(const struct tensor *tensor, const struct parameters *values, float *elements) {
    tensor_read(tensor, &(struct values_reader){.values = *values}, 0, tensor->count, elements);
}

void tensor_scatter(const struct tensor *tensor, const float *elements, const struct parameters *values) {
    const uint64_t end = tensor->offset + tensor->extent;
    tensor_write(tensor, 0, tensor->count, elements, &(struct slice){.count = end, .buffers = end}, values);
}

static double padded_squares(const struct tensor *tensor, const struct slice *slice, const float *weights) {
    uint64_t indices[INDICES];
    double squares = 0;
    for (uint64_t done = 0; done < tensor->count; done += INDICES) {
        const uint64_t found = find_indices(tensor, done, tensor->count, indices);
        for (uint64_t i = 0; i < found; i++) {
            const double value =
                slice_holds(slice, indices[i]) ? (double)weights[slice_position(slice, indices[i])] : 0;
            squares += value * value;
        }
    }
    return squares;
}

double weights_squares(const struct layout *layout, const struct slice *slice, const float *weights) {
    double squares = 0;
    for (const struct tensor *tensor = layout->tensors; tensor < layout->tensors + layout->tensor_count;
         tensor++) {
        const uint64_t start = slice_position(slice, tensor->offset),
                       end = slice_position(slice, tensor->offset + tensor->extent);
        if (!tensor_is_buffer(tensor))
            squares += tensor->extent > tensor->count ? padded_squares(tensor, slice, weights)
                                                      : pow(floats_norm(weights + start, end - start), 2);
    }
    return squares;
}

uint64_t parameters_hash(const struct parameters *values, const struct layout *layout) {
    const uint64_t hash = hash_bytes(values->weights, layout->weights * sizeof(float), 0);
    return hash_bytes(values->buffers, layout->buffers * sizeof(float), hash);
}

uint64_t values_hash(const struct values_reader *reader, const struct layout *layout) {
    if (!reader->fetch)
        return parameters_hash(&reader->values, layout);
    struct arena scratch = {0};
    float *buffer = arena_alloc(&scratch, STREAM_FLOATS, sizeof(float));
    XXH3_state_t *state = hash_start();
    bool ok = true;
    for (uint64_t first = 0; ok && first < layout->weights; first += STREAM_FLOATS) {
        const uint64_t count = min_u64(STREAM_FLOATS, layout->weights - first);
        ok = reader->fetch(reader, first, NULL, count, buffer);
        XXH3_64bits_update(state, buffer, count * sizeof(float));
    }
    arena_free(&scratch);
    const uint64_t hash = hash_finish(state);
    return ok ? hash_bytes(reader->values.buffers, layout->buffers * sizeof(float), hash) : 0;
}
