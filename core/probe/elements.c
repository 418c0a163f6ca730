/* Undoing a tensor's view. */
#include "core/probe/elements.h"

#include <inttypes.h>

bool tensor_has(const struct tensor *which, uint64_t place, uint64_t *index) {
    const sspfw_tensor *view = &which->declared;
    if (place < which->offset || place - which->offset >= which->extent)
        return false;
    uint64_t rest = place - which->offset, along[SSPFW_MAX_RANK] = {0};
    while (rest > 0) {
        uint32_t widest = SSPFW_MAX_RANK;
        for (uint32_t axis = 0; axis < view->view_rank; axis++)
            if (view->view_shape[axis] > 1 && view->view_strides[axis] <= rest &&
                (widest == SSPFW_MAX_RANK || view->view_strides[axis] > view->view_strides[widest]))
                widest = axis;
        if (widest == SSPFW_MAX_RANK || view->view_strides[widest] == 0)
            return false;
        along[widest] = rest / view->view_strides[widest];
        rest %= view->view_strides[widest];
        if (along[widest] >= view->view_shape[widest])
            return false;
    }
    *index = 0;
    for (uint32_t axis = 0; axis < view->view_rank; axis++)
        *index = *index * view->view_shape[axis] + along[axis];
    return true;
}

const char *element_name(struct arena *arena, const struct layout *plan, uint32_t vector, uint64_t place) {
    for (const struct tensor *which = plan->tensors; which < plan->tensors + plan->tensor_count; which++) {
        const sspfw_tensor *file = &which->declared;
        uint64_t index = 0;
        if ((file->flags & SSPFW_TENSOR_BUFFER) != vector || !tensor_has(which, place, &index))
            continue;
        const char *indices = "";
        for (uint32_t axis = file->rank; axis-- > 0; index /= file->shape[axis])
            indices = arena_printf(arena, "%" PRIu64 "%s%s", index % file->shape[axis], *indices ? ", " : "",
                                   indices);
        return arena_printf(arena, "`%s[%s]`", file->name, indices);
    }
    return NULL;
}
