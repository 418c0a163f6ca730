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

struct curve_point {
    double time, steps, value; /* all finite */
};

struct curve {
    struct curve_point *points;
    size_t count;
};

struct run_curves {
    struct curve columns[MAX_CURVES];
    double share_read; /* the fraction of the file that was read */
};

/* Reads the standard columns and the `extra` ones. A curve has at most `limit` points, which must be 6 or
 * more: the first, the last, and the lowest and highest of each bucket of rows, so that spikes survive. About
 * `budget` bytes are sampled, but an extra column with few values in the sample is read in full. With no
 * metrics.csv the curves are empty. */
bool curves_read(struct arena *arena, const char *folder, const struct name_list *extra, size_t limit,
                 uint64_t budget, struct run_curves *curves, struct error *error);
