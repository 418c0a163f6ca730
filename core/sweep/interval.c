/* Student's t interval. */
#include "core/sweep/interval.h"

#include <math.h>

/* P(|T| < t), where angle = atan(t / sqrt(degrees)). For whole degrees it is a finite sum of powers of the
 * angle's cosine. */
static double central_probability(double angle, size_t degrees) {
    const double cosine = cos(angle);
    double term = degrees % 2 ? cosine : 1, sum = 0;
    for (size_t power = degrees % 2; power + 2 <= degrees; power += 2) {
        sum += term;
        term *= cosine * cosine * (double)(power + 1) / (double)(power + 2);
    }
    return degrees % 2 ? (angle + sin(angle) * sum) / M_PI_2 : sin(angle) * sum;
}

double student_95(size_t degrees) {
    double low = 0, high = M_PI_2;
    for (int halving = 0; halving < 52; halving++) {
        const double middle = (low + high) / 2;
        if (central_probability(middle, degrees) < 0.95)
            low = middle;
        else
            high = middle;
    }
    return sqrt((double)degrees) * tan(low);
}

struct interval interval_of(const double *values, size_t count) {
    size_t used = 0;
    double mean = 0, squares = 0;
    for (size_t i = 0; i < count; i++) {
        if (!isfinite(values[i]))
            continue;
        const double change = values[i] - mean;
        mean += change / (double)++used;
        squares += change * (values[i] - mean);
    }
    if (used < 2)
        return (struct interval){used ? mean : NAN, NAN};
    return (struct interval){mean, student_95(used - 1) * sqrt(squares / (double)(used - 1) / (double)used)};
}
