/* The mean and the standard deviation of a curve over seeds. */
#pragma once

#include "core/report/curves.h"

/* Averages another seed's curve into `curve`, on each horizontal axis. As numpy.interp does, it interpolates
 * linearly, and holds a seed's first and last values beyond its ends. The mean goes as far as any seed does,
 * and so ends at the mean of their last values. `limit` is the one that `curve` was read with, and the mean
 * is drawn with at most a quarter more points than that. */
void curve_add_seed(struct arena *arena, struct curve *curve, const struct curve *other, size_t limit);

/* What is drawn for one point of a curve. With a single seed, all but `x` are its value. */
struct band_point {
    double x;
    double mean, low, high; /* the last two are a standard deviation from the mean */
    double lowest, highest; /* of the seeds */
};

/* The number of points to draw on an axis, which `point` below must be less than. */
size_t curve_band_length(const struct curve *curve, enum x_axis axis);
struct band_point curve_band(const struct curve *curve, size_t point, enum x_axis axis);
