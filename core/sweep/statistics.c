/* Student's t distribution, for whole degrees of freedom. */
#include "core/sweep/statistics.h"

#include <float.h>
#include <math.h>

/* With angle = atan(t / sqrt(degrees)), P(|T| < t) is the start of a series in the angle's cosine (Abramowitz
 * and Stegun 26.7.3 and 26.7.4). The whole series sums to 1, so its remainder gives a small tail to full
 * precision, as a subtraction from 1 would not. */
double student_tail(double t, size_t degrees) {
    const double angle = atan2(fabs(t), sqrt((double)degrees));
    const double cosine = 1 / sqrt(1 + t * t / (double)degrees);
    const double scale = degrees % 2 ? sin(angle) / M_PI_2 : sin(angle);
    double term = degrees % 2 ? cosine : 1, start = 0, remainder = 0;
    size_t power = degrees % 2;
    for (; power < degrees; power += 2) {
        start += term;
        term *= cosine * cosine * (double)(power + 1) / (double)(power + 2);
    }
    const double tail = 1 - (degrees % 2 ? angle / M_PI_2 : 0) - scale * start;
    if (!(tail < 1e-4))
        return tail;
    for (; term > fmax(DBL_EPSILON * remainder, DBL_MIN); power += 2) {
        remainder += term;
        term *= cosine * cosine * (double)(power + 1) / (double)(power + 2);
    }
    return scale * remainder;
}

double student_95(size_t degrees) {
    double low = 1.9, high = 13; /* it is 12.7 for one degree, and falls towards 1.96 */
    for (int halving = 0; halving < 52; halving++) {
        const double middle = (low + high) / 2;
        if (student_tail(middle, degrees) > 0.05)
            low = middle;
        else
            high = middle;
    }
    return low;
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
        return (struct interval){used ? mean : NAN, NAN, NAN};
    const double standard_error = sqrt(squares / (double)(used - 1) / (double)used);
    return (struct interval){mean, student_95(used - 1) * standard_error,
                             student_tail(mean / standard_error, used - 1)};
}
