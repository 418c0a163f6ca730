/* Means over seeds with their intervals, and paired tests, by Student's t. */
#pragma once

#include <stddef.h>

/* A mean with its 95% confidence interval. */
struct interval {
    double mean;   /* NaN if there were no values */
    double margin; /* half the interval's width; NaN with fewer than two values */
    double p;      /* two-sided, for a true mean of 0; NaN with fewer than two values, or if all are 0 */
};

/* Leaves out values that are not finite. Given the differences of pairs, it is the paired t-test. */
struct interval interval_of(const double *values, size_t count);

/* P(|T| > t). */
double student_tail(double t, size_t degrees);

/* The t for which P(|T| < t) is 0.95. */
double student_95(size_t degrees);
