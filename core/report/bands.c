/* Averaging the curves of seeds that were evaluated at different times. */
#include "core/report/bands.h"

#include <math.h>

/* The values of the seeds at one point on one axis, summed by Welford's method. */
struct seed_values {
    double count, mean, squares, lowest, highest;
};

static void add_value(struct seed_values *values, double value) {
    const double change = value - values->mean;
    values->mean += change / ++values->count;
    values->squares += change * (value - values->mean);
    values->lowest = fmin(values->lowest, value);
    values->highest = fmax(values->highest, value);
}

/* `*next` is where the search goes on, since `x` never falls from one call to the next. */
static double interpolate(const struct curve *curve, enum x_axis axis, double x, size_t *next) {
    while (*next < curve->count && curve->points[*next].x[axis] <= x)
        ++*next;
    if (*next == 0 || *next == curve->count)
        return curve->points[*next ? *next - 1 : 0].value;
    const struct curve_point *before = &curve->points[*next - 1], *after = before + 1;
    const double share = (x - before->x[axis]) / (after->x[axis] - before->x[axis]);
    return before->value + fmin(fmax(share, 0), 1) * (after->value - before->value);
}

void curve_add_seed(struct arena *arena, struct curve *curve, const struct curve *other) {
    if (curve->count == 0 || other->count == 0)
        return;
    if (!curve->seeds) {
        curve->seeds = arena_alloc(arena, curve->count * X_AXES, sizeof *curve->seeds);
        for (size_t i = 0; i < curve->count * X_AXES; i++) {
            const double value = curve->points[i / X_AXES].value;
            curve->seeds[i] = (struct seed_values){1, value, 0, value, value};
        }
    }
    for (enum x_axis axis = 0; axis < X_AXES; axis++)
        for (size_t i = 0, next = 0; curve_has_axis(other, axis) && i < curve->count; i++)
            add_value(&curve->seeds[i * X_AXES + axis],
                      interpolate(other, axis, curve->points[i].x[axis], &next));
}

struct band_point curve_band(const struct curve *curve, size_t point, enum x_axis axis) {
    const double value = curve->points[point].value;
    const struct seed_values *seeds = curve->seeds ? &curve->seeds[point * X_AXES + axis] : NULL;
    if (!seeds || seeds->count < 2)
        return (struct band_point){value, value, value, value, value};
    const double deviation = sqrt(seeds->squares / (seeds->count - 1));
    return (struct band_point){seeds->mean, seeds->mean - deviation, seeds->mean + deviation, seeds->lowest,
                               seeds->highest};
}
