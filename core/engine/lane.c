/* One gradient, dense or sparse, and finding which weights a batch touches. */
#include "core/engine/lane.h"

#include "core/engine/vector.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

static void reserve(lane *on, uint64_t more) {
    footprint *found = on->found;
    if (!found->indices || found->count + more > found->capacity)
        found->indices = arena_grow(on->found_memory, found->indices, &found->capacity, found->count + more,
                                    sizeof *found->indices);
}

/* Adds the first weight of each new row. Whether a row is new is as good as random, so nothing branches on
 * it. */
static uint64_t add_new(uint8_t *restrict marked, uint64_t *restrict added, const uint32_t *restrict rows,
                        uint64_t count, uint64_t offset, uint64_t width) {
    uint64_t fresh = 0;
    for (uint64_t i = 0; i < count; i++) {
        const uint64_t index = offset + rows[i] * width;
        const unsigned byte = marked[index / 8], bit = 1U << index % 8;
        marked[index / 8] = (uint8_t)(byte | bit);
        added[fresh] = index;
        fresh += (byte & bit) == 0;
    }
    return fresh;
}

SSPFW_VECTORIZED static uint32_t highest_row(const uint32_t *rows, uint64_t count) {
    uint32_t highest = 0;
    for (uint64_t i = 0; i < count; i++)
        highest = rows[i] > highest ? rows[i] : highest;
    return highest;
}

static void mark(sspfw_rows *marker, uint64_t offset, const uint32_t *rows, uint64_t count) {
    lane *on = (lane *)marker;
    const tensor *which = on->net.plan.tensors;
    const tensor *end = which + on->net.plan.tensor_count;
    while (which < end && !(which->declared.flags & SSPFW_SPARSE && which->offset == offset))
        which++;
    const uint64_t width = which < end ? which->declared.row_width : 0;
    if (which == end || highest_row(rows, count) * width >= which->extent) {
        instance_fail(&on->net.plugin, "`touch` marks a row that no sparse tensor has");
        return;
    }
    reserve(on, count * width);
    uint64_t *added = on->found->indices + on->found->count;
    const uint64_t fresh = add_new(on->marked, added, rows, count, offset, width);
    /* From the back, so that each row's start is read before it is overwritten. */
    for (uint64_t row = fresh; width > 1 && row-- > 0;)
        for (uint64_t start = added[row], i = 0; i < width; i++)
            added[row * width + i] = start + i;
    on->found->count += fresh * width;
}

bool lane_create(lane *made, const job *work, failure *error) {
    made->marker.mark = mark;
    made->work = work;
    made->saved_buffers = arena_take(&made->memory, work->plan->buffers, sizeof(float));
    if (!model_create(&made->net, &work->recipe, work->batch_rows, true, work->plan, error))
        return false;
    made->net.batch.training = 1;
    if (!work->sparse)
        return true;
    made->weights = floats_allocate(&made->memory, work->plan->weights, error);
    made->gradient = floats_allocate(&made->memory, work->plan->weights, error);
    if (!made->weights || !made->gradient)
        return false;
    made->marked = arena_take(&made->memory, work->plan->weights / 8 + 1, 1);
    return true;
}

void lane_begin_footprint(lane *on, footprint *found, arena *memory) {
    on->found = found;
    on->found_memory = memory;
    found->count = 0;
    reserve(on, 1);
    const layout *plan = &on->net.plan;
    for (const tensor *which = plan->tensors; which < plan->tensors + plan->tensor_count; which++) {
        if (which->declared.flags & (SSPFW_SPARSE | SSPFW_BUFFER))
            continue;
        reserve(on, which->extent);
        for (uint64_t i = 0; i < which->extent; i++)
            found->indices[found->count++] = which->offset + i;
    }
}

bool lane_touch(lane *on, failure *error) {
    instance *net = &on->net.plugin;
    net->source->as.model.touch(net->self, &on->net.batch, &on->marker);
    return instance_succeeded(net, SSPFW_OK, error);
}

void lane_end_footprint(lane *on) {
    const footprint found = *on->found;
    uint8_t *marked = on->marked;
    for (uint64_t i = 0; i < found.count; i++)
        marked[found.indices[i] / 8] = 0;
}

static bool differentiate_all(lane *on, const parameters *values, uint64_t random, float *gradient,
                              double *loss, failure *error) {
    const layout *plan = &on->net.plan;
    for (uint64_t i = 0; plan->has_sparse && i < plan->tensor_count; i++)
        if (plan->tensors[i].declared.flags & SSPFW_SPARSE)
            memset(gradient + plan->tensors[i].offset, 0, plan->tensors[i].extent * sizeof(float));
    return model_differentiate(&on->net, values, random, gradient, loss, error);
}

static bool differentiate_some(lane *on, const parameters *values, footprint covered, uint64_t random,
                               float *restrict gradient, double *loss, failure *error) {
    float *restrict full = on->gradient;
    floats_scatter(on->weights, values->weights, covered.indices, covered.count);
    if (!model_differentiate(&on->net, &(parameters){on->weights, values->buffers}, random, full, loss,
                             error))
        return false;
    for (uint64_t i = 0; i < covered.count; i++) {
        gradient[i] = full[covered.indices[i]];
        full[covered.indices[i]] = 0;
    }
    return true;
}

bool lane_differentiate(lane *on, const parameters *values, const footprint *covered, uint64_t random,
                        float *gradient, double *loss, bool *finite, failure *error) {
    const uint64_t buffers = on->net.plan.buffers;
    if (buffers > 0)
        memcpy(on->saved_buffers, values->buffers, buffers * sizeof(float));
    if (!(covered ? differentiate_some(on, values, *covered, random, gradient, loss, error)
                  : differentiate_all(on, values, random, gradient, loss, error)))
        return false;
    *finite = isfinite(*loss) && floats_finite(gradient, covered ? covered->count : on->net.plan.weights) &&
              (buffers == 0 || floats_finite(values->buffers, buffers));
    if (!*finite)
        memcpy(values->buffers, on->saved_buffers, buffers * sizeof(float));
    return true;
}

void lane_destroy(lane *on) {
    model_destroy(&on->net);
    arena_free(&on->memory);
}
