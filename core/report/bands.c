/* Averaging the curves of seeds that were evaluated at different times. */
#include "core/report/bands.h"

#include <math.h>

/* The values of the seeds at one point on one axis, summed by Welford's method. */
struct seed_values {
    double x, count, mean, squares, lowest, highest;
};

/* The mean on one axis: the points of the first seed, and then a tail from the seeds that went further. */
struct mean_curve {
    struct seed_values *points;
    uint64_t count, capacity;
    size_t tail_limit; /* the most points of the tail that are drawn; at least 1 */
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

static void append_point(struct arena *arena, struct mean_curve *mean, struct seed_values point) {
    mean->points = arena_grow(arena, mean->points, &mean->capacity, mean->count + 1, sizeof point);
    mean->points[mean->count++] = point;
}

static struct seed_values single_seed(const struct curve_point *point, enum x_axis axis) {
    return (struct seed_values){point->x[axis], 1, point->value, 0, point->value, point->value};
}

/* The seeds counted so far have all ended by the mean's last point, so later points start as copies of it. */
static void add_seed(struct arena *arena, struct mean_curve *mean, const struct curve *other,
                     enum x_axis axis) {
    struct seed_values last = mean->points[mean->count - 1];
    for (size_t i = 0; i < other->count; i++)
        if (other->points[i].x[axis] > last.x) {
            last.x = other->points[i].x[axis];
            append_point(arena, mean, last);
        }
    for (size_t i = 0, next = 0; i < mean->count; i++)
        add_value(&mean->points[i], interpolate(other, axis, mean->points[i].x, &next));
}

void curve_add_seed(struct arena *arena, struct curve *curve, const struct curve *other, size_t limit) {
    if (curve->count == 0 || other->count == 0)
        return;
    if (!curve->means) {
        curve->means = arena_alloc(arena, X_AXES, sizeof *curve->means);
        for (enum x_axis axis = 0; axis < X_AXES; axis++) {
            curve->means[axis].tail_limit =
                curve->count + limit / 4 < limit ? limit - curve->count : limit / 4;
            for (size_t i = 0; i < curve->count; i++)
                append_point(arena, &curve->means[axis], single_seed(&curve->points[i], axis));
        }
    }
    for (enum x_axis axis = 0; axis < X_AXES; axis++)
        if (curve_has_axis(other, axis))
            add_seed(arena, &curve->means[axis], other, axis);
}

size_t curve_band_length(const struct curve *curve, enum x_axis axis) {
    if (!curve->means || curve->count == 0)
        return curve->count;
    const struct mean_curve *mean = &curve->means[axis];
    return mean->count - curve->count < mean->tail_limit ? mean->count : curve->count + mean->tail_limit;
}

/* A tail with too many points is sampled evenly, up to its last one. */
static struct seed_values drawn_point(const struct curve *curve, size_t point, enum x_axis axis) {
    if (!curve->means)
        return single_seed(&curve->points[point], axis);
    const struct mean_curve *mean = &curve->means[axis];
    const size_t tail = mean->count - curve->count;
    if (point < curve->count || tail <= mean->tail_limit)
        return mean->points[point];
    return mean->points[curve->count - 1 + (point - curve->count + 1) * tail / mean->tail_limit];
}

struct band_point curve_band(const struct curve *curve, size_t point, enum x_axis axis) {
    const struct seed_values seeds = drawn_point(curve, point, axis);
    const double deviation = seeds.count < 2 ? 0 : sqrt(seeds.squares / (seeds.count - 1));
    return (struct band_point){seeds.x,      seeds.mean,   seeds.mean - deviation, seeds.mean + deviation,
                               seeds.lowest, seeds.highest};
}
