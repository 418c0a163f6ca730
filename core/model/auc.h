/* The area under the ROC curve of two-class data. */
#pragma once

#include <stdint.h>

struct scored_row {
    float score; /* higher for class 1 */
    float label, weight;
};

/* The chance that a row of class 1 scores above one of class 0, a tie counting half, with rows drawn by their
 * weights. NaN if a score is NaN or a class has no row. */
double area_under_curve(const struct scored_row *rows, uint64_t count);
