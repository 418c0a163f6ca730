/* The mean and the standard deviation of a curve over seeds. */
#pragma once

#include "core/report/curves.h"

/* Counts another seed's curve at each point of `curve`, on each horizontal axis. As numpy.interp does, it
 * interpolates linearly, and holds the other's first and last values beyond its ends. */
void curve_add_seed(struct arena *arena, struct curve *curve, const struct curve *other);

/* What is drawn for one point of a curve. With a single seed, all are its value. */
struct band_point {
    double mean, low, high; /* the last two are a standard deviation from the mean */
    double lowest, highest; /* of the seeds */
};

struct band_point curve_band(const struct curve *curve, size_t point, enum x_axis axis);
