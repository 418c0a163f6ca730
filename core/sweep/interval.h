/* Means with 95% confidence intervals, by Student's t. */
#ifndef CORE_SWEEP_INTERVAL_H
#define CORE_SWEEP_INTERVAL_H

#include <stddef.h>

struct interval {
    double mean;   /* NaN if there were no values */
    double margin; /* half the interval's width; NaN with fewer than two */
};

/* Leaves out values that are not finite. */
struct interval interval_of(const double *values, size_t count);

/* The t for which P(|T| < t) is 0.95. */
double student_95(size_t degrees);

#endif
