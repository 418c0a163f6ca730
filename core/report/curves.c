/* Downsamples metrics.csv in one pass, without knowing how many rows it has. */
#include "core/report/curves.h"

#include "core/base/files.h"
#include "core/report/rows.h"
#include "core/store/folder.h"

#include <math.h>
#include <string.h>

enum {
    REQUIRED_COLUMNS = X_ROUNDS,
    COLUMN_CURVES = X_AXES /* the curves follow the horizontal axes, in the order of curve_kind */
};

/* An extra column with fewer values than this in the sample is read in full. */
#define SPARSE_VALUES 200

static const char *const standard_columns[] = {"time",       "steps",     "version",         "bytes_sent",
                                               "train_loss", "test_loss", "validation_loss", "test_accuracy",
                                               "weight_norm"};

struct indexed_point {
    struct curve_point point;
    uint64_t index;
};

struct bucket {
    struct indexed_point lowest, highest;
};

/* When the buckets run out, neighbours merge, and each then covers twice as many points. */
struct downsampler {
    struct bucket *buckets;
    size_t capacity; /* the number of buckets, which is even */
    uint64_t point_count, bucket_size;
    struct indexed_point first, last;
};

void name_list_add(struct name_list *list, const char *name, size_t limit) {
    for (size_t i = 0; i < list->count; i++)
        if (strcmp(list->names[i], name) == 0)
            return;
    if (list->count < limit)
        list->names[list->count++] = name;
    else
        list->truncated = true;
}

bool curve_has_axis(const struct curve *curve, enum x_axis axis) {
    for (size_t i = 0; i < curve->count; i++)
        if (isnan(curve->points[i].x[axis]))
            return false;
    return curve->count > 0;
}

static struct bucket merge(struct bucket a, struct bucket b) {
    return (struct bucket){b.lowest.point.value < a.lowest.point.value ? b.lowest : a.lowest,
                           b.highest.point.value > a.highest.point.value ? b.highest : a.highest};
}

static void downsampler_add(struct downsampler *downsampler, struct curve_point point) {
    if (downsampler->point_count == downsampler->capacity * downsampler->bucket_size) {
        for (size_t i = 0; i < downsampler->capacity / 2; i++)
            downsampler->buckets[i] = merge(downsampler->buckets[2 * i], downsampler->buckets[2 * i + 1]);
        downsampler->bucket_size *= 2;
    }
    downsampler->last = (struct indexed_point){point, downsampler->point_count};
    if (downsampler->point_count == 0)
        downsampler->first = downsampler->last;
    struct bucket *current = &downsampler->buckets[downsampler->point_count / downsampler->bucket_size];
    const struct bucket single = {downsampler->last, downsampler->last};
    *current = downsampler->point_count % downsampler->bucket_size == 0 ? single : merge(*current, single);
    downsampler->point_count++;
}

static struct curve downsampler_finish(struct arena *arena, const struct downsampler *downsampler) {
    struct curve curve = {.points =
                              arena_alloc(arena, 2 * downsampler->capacity + 2, sizeof(struct curve_point))};
    if (downsampler->point_count == 0)
        return curve;
    curve.points[curve.count++] = downsampler->first.point;
    uint64_t last_index = 0;
    for (size_t i = 0; i * downsampler->bucket_size < downsampler->point_count; i++) {
        const struct indexed_point pair[2] = {downsampler->buckets[i].lowest,
                                              downsampler->buckets[i].highest};
        const size_t earlier = pair[1].index < pair[0].index;
        for (size_t k = 0; k < 2; k++) {
            const struct indexed_point *next = &pair[k ^ earlier];
            if (next->index > last_index) {
                curve.points[curve.count++] = next->point;
                last_index = next->index;
            }
        }
    }
    if (downsampler->last.index > last_index)
        curve.points[curve.count++] = downsampler->last.point;
    return curve;
}

/* False for NaN too. The limit leaves room for an axis to subtract one value from another. */
static bool can_draw(double value) {
    return fabs(value) < 1e300;
}

/* The curves that one pass over the file fills. */
struct pass {
    const char *columns[COLUMN_CURVES + MAX_CURVES + 1];
    struct downsampler *downsamplers[MAX_CURVES];
    size_t count;
    double share_read;
};

static void pass_add(struct pass *pass, const char *column, struct downsampler *downsampler) {
    downsampler->point_count = 0;
    downsampler->bucket_size = 1;
    pass->columns[COLUMN_CURVES + pass->count] = column;
    pass->downsamplers[pass->count++] = downsampler;
}

static bool read_file(struct pass *pass, const char *path, uint64_t budget, struct error *error) {
    if (!path_exists(path))
        return true;
    struct row_reader reader;
    pass->share_read =
        rows_open(&reader, path, pass->columns, REQUIRED_COLUMNS, error) ? rows_sample(&reader, budget) : 1;
    while (rows_next(&reader)) {
        struct curve_point point;
        for (enum x_axis axis = 0; axis < X_AXES; axis++) {
            const double x = rows_number(&reader, axis);
            point.x[axis] = can_draw(x) ? x : NAN;
        }
        for (size_t i = 0; i < pass->count; i++) {
            point.value = rows_number(&reader, COLUMN_CURVES + i);
            if (can_draw(point.x[X_TIME]) && can_draw(point.x[X_STEPS]) && can_draw(point.value))
                downsampler_add(pass->downsamplers[i], point);
        }
    }
    return rows_close(&reader);
}

static bool pass_read(struct pass *pass, struct arena *arena, const char *folder, uint64_t budget,
                      struct error *error) {
    memcpy(pass->columns, standard_columns, COLUMN_CURVES * sizeof *standard_columns);
    pass->share_read = 1;
    return read_file(pass, arena_printf(arena, "%s/" INITIAL_METRICS_FILE, folder), budget, error) &&
           read_file(pass, arena_printf(arena, "%s/" METRICS_FILE, folder), budget, error);
}

bool curves_read(struct arena *arena, const char *folder, const struct name_list *extra, size_t limit,
                 uint64_t budget, struct run_curves *curves, struct error *error) {
    *curves = (struct run_curves){.share_read = 1};
    const size_t capacity = (limit - 2) / 4 * 2, count = CURVE_KINDS + extra->count;
    struct downsampler downsamplers[MAX_CURVES];
    struct pass first_pass = {0}, sparse_pass = {0};
    for (size_t i = 0; i < count; i++) {
        downsamplers[i] = (struct downsampler){.buckets = arena_alloc(arena, capacity, sizeof(struct bucket)),
                                               .capacity = capacity};
        pass_add(&first_pass,
                 i < CURVE_KINDS ? standard_columns[COLUMN_CURVES + i] : extra->names[i - CURVE_KINDS],
                 &downsamplers[i]);
    }
    if (!pass_read(&first_pass, arena, folder, budget, error))
        return false;
    curves->share_read = first_pass.share_read;
    for (size_t i = CURVE_KINDS; i < count && first_pass.share_read < 1; i++)
        if (downsamplers[i].point_count < SPARSE_VALUES)
            pass_add(&sparse_pass, extra->names[i - CURVE_KINDS], &downsamplers[i]);
    if (sparse_pass.count > 0 && !pass_read(&sparse_pass, arena, folder, UINT64_MAX, error))
        return false;
    for (size_t i = 0; i < count; i++)
        curves->columns[i] = downsampler_finish(arena, &downsamplers[i]);
    return true;
}
