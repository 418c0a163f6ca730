/* Cuts strided work into runs for the kernels. */
#include "core/graph/strided.h"

struct view view_of(const sspfw_node *stored, const sspfw_node *seen) {
    struct view view = {0};
    int64_t step = 1;
    for (uint32_t from_end = 0; from_end < stored->rank; from_end++) {
        const int64_t size = stored->shape[stored->rank - 1 - from_end];
        view.steps[seen->rank - from_end] = size == 1 ? 0 : step;
        step *= size;
    }
    view.steps[0] = stored->batched ? step : 0;
    return view;
}

bool view_repeats(const struct view *view, const sspfw_node *shape) {
    for (uint32_t axis = 0; axis < shape->rank; axis++)
        if (view->steps[axis + 1] == 0 && shape->shape[axis] > 1)
            return true;
    return shape->batched && view->steps[0] == 0;
}

bool position_next(struct position *position, const struct axis *axes, int count) {
    for (int i = count - 1; i >= 0; i--) {
        const bool wraps = ++position->indices[i] == axes[i].count;
        const int64_t move = wraps ? 1 - axes[i].count : 1;
        position->a += move * axes[i].a;
        position->b += move * axes[i].b;
        position->c += move * axes[i].c;
        if (!wraps)
            return true;
        position->indices[i] = 0;
    }
    return false;
}

/* Leaves out axes of size 1, and merges contiguous ones. Returns how many are left, which is at least 1. */
static int list_axes(struct axis *axes, int64_t rows, const sspfw_node *shape, const struct view *c,
                     const struct view *a, const struct view *b) {
    int count = 0;
    axes[0] = (struct axis){.count = 1, .c = 1};
    for (uint32_t i = 0; i <= shape->rank; i++) {
        const struct axis axis = {i == 0 ? rows : shape->shape[i - 1], a->steps[i], b->steps[i], c->steps[i]};
        if (axis.count == 1)
            continue;
        const bool merges = count > 0 && axes_are_contiguous(&axes[count - 1], &axis);
        const int64_t outer = merges ? axes[--count].count : 1;
        axes[count] = axis;
        axes[count++].count *= outer;
    }
    return MAX(count, 1);
}

/* Moves the axis that is contiguous in a, or else in c, to the place `to`. False if there is none. */
static bool move_contiguous(struct axis *axes, bool in_a, int to) {
    for (int i = to; i >= 0; i--)
        if ((in_a ? axes[i].a : axes[i].c) == 1) {
            const struct axis found = axes[i];
            axes[i] = axes[to];
            axes[to] = found;
            return true;
        }
    return false;
}

void strided_combine(const struct call *call, const sspfw_node *shape, struct combination combination,
                     const struct view *c, const struct view *a, const struct view *b) {
    struct axis axes[STRIDED_AXES];
    const int last = list_axes(axes, call->rows, shape, c, a, b ? b : a) - 1;
    const bool is_copy = combination.arithmetic == COPY && combination.scale == 1 && !combination.accumulate;
    const bool transposes = is_copy && move_contiguous(axes, false, last) && axes[last].a > 1 &&
                            move_contiguous(axes, true, last - 1);
    const struct axis none = NO_AXIS;
    const struct axis inner[AXES] = {last > 1 ? axes[last - 2] : none, last > 0 ? axes[last - 1] : none,
                                     axes[last]};
    struct position at = {.a = a->offset, .b = b ? b->offset : 0, .c = c->offset};
    do {
        struct combination run = combination;
        run.c += at.c;
        run.a += at.a;
        run.b = b ? run.b + at.b : NULL;
        if (transposes)
            call->ops->transpose(run.c, axes[last - 1].c, run.a, axes[last].a, axes[last].count,
                                 axes[last - 1].count);
        else
            call->ops->combine(&run, inner);
    } while (position_next(&at, axes, transposes ? last - 1 : last - INNER));
}
