/* The columns of a run's metrics.csv, downsampled to a bounded number of points. */
#pragma once

#include "core/base/arena.h"
#include "core/base/error.h"

#define MAX_LISTED_NAMES 32

/* Distinct names of columns, metrics, servers or keys. Start it as {0}. */
struct name_list {
    const char *names[MAX_LISTED_NAMES];
    size_t count;
    bool truncated; /* a name was left out for lack of room */
};

/* Adds a name unless it is listed already, or the list has `limit` names. */
void name_list_add(struct name_list *list, const char *name, size_t limit);

enum curve_kind {
    CURVE_TRAIN_LOSS,
    CURVE_TEST_LOSS,
    CURVE_VALIDATION_LOSS,
    CURVE_ACCURACY,
    CURVE_NORM,
    CURVE_KINDS, /* the curves of extra columns are numbered from here */
    MAX_CURVES = CURVE_KINDS + MAX_LISTED_NAMES
};

/* What a curve can be drawn against. */
enum x_axis {
    X_TIME,
    X_STEPS,
    X_ROUNDS, /* the server's version */
    X_BYTES,
    X_AXES
};

struct curve_point {
    double x[X_AXES], value; /* all finite, but for the rounds and the bytes where a file lacks them */
};

struct curve {
    struct curve_point *points;
    size_t count;
    struct mean_curve *means; /* over seeds, on each axis (bands.h); NULL for the curve of one run */
};

/* False for an empty curve too. */
bool curve_has_axis(const struct curve *curve, enum x_axis axis);

struct run_curves {
    struct curve columns[MAX_CURVES];
    double share_read; /* the fraction of the file that was read */
};

/* Reads the standard columns and the `extra` ones. A curve has at most `limit` points, which must be 6 or
 * more: the first, the last, and the lowest and highest of each bucket of rows, so that spikes survive. About
 * `budget` bytes are sampled, but an extra column with few values in the sample is read in full. The row of
 * metrics.initial.csv comes first. With neither file the curves are empty. */
bool curves_read(struct arena *arena, const char *folder, const struct name_list *extra, size_t limit,
                 uint64_t budget, struct run_curves *curves, struct error *error);
