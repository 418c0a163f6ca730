/* The columns of a run's metrics.csv, thinned to a bounded number of points. */
#ifndef CORE_REPORT_CURVES_H
#define CORE_REPORT_CURVES_H

#include "core/base/arena.h"
#include "core/base/error.h"

enum {
    MAX_EXTRA_CURVES = 20
};

enum curve_kind {
    CURVE_TRAIN_LOSS,
    CURVE_TEST_LOSS,
    CURVE_VALIDATION_LOSS,
    CURVE_ACCURACY,
    CURVE_NORM,
    CURVE_KINDS /* further columns follow */
};

struct curve_point {
    double time, steps, value; /* all finite */
};

struct curve {
    struct curve_point *points;
    size_t count;
};

struct run_curves {
    struct curve columns[CURVE_KINDS + MAX_EXTRA_CURVES];
    double share_read; /* of the file */
};

/* Further columns to read: the workers' metrics and the servers' losses. */
struct column_list {
    const char *names[MAX_EXTRA_CURVES];
    size_t count;
};

/* Each curve has at most `limit` points, which must be 6 or more: the first, the last, and the lowest and the
 * highest of each stretch of rows, so that spikes survive. About `budget` bytes are read at most, unless that
 * finds few values in a further column, which is then read in full. With no metrics.csv the curves are empty.
 */
bool curves_read(struct arena *arena, const char *folder, const struct column_list *extra, size_t limit,
                 uint64_t budget, struct run_curves *curves, struct error *error);

#endif
