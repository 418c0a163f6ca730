/* Thinning metrics.csv in one pass, without knowing how many rows it has. */
#include "core/report/curves.h"

#include "core/base/files.h"
#include "core/report/rows.h"
#include "core/store/folder.h"

#include <math.h>
#include <string.h>

enum {
    COLUMN_TIME,
    COLUMN_STEPS,
    COLUMN_CURVES /* then in the order of curve_kind */
};

enum {
    MOST_CURVES = CURVE_KINDS + MOST_FURTHER_CURVES,
    SPARSE_VALUES = 200 /* in a sample; with fewer, a column is read in full */
};

static const char *const usual_columns[] = {
    "time", "steps", "train_loss", "test_loss", "validation_loss", "test_accuracy", "weight_norm"};

struct entry {
    struct curve_point point;
    uint64_t order;
};

struct stretch {
    struct entry lowest, highest;
};

/* When the stretches run out, neighbours merge and each covers twice as many rows. */
struct thinner {
    struct stretch *stretches;
    size_t capacity; /* even */
    uint64_t seen, length;
    struct entry first, last;
};

static struct stretch merge(struct stretch a, struct stretch b) {
    return (struct stretch){b.lowest.point.value < a.lowest.point.value ? b.lowest : a.lowest,
                            b.highest.point.value > a.highest.point.value ? b.highest : a.highest};
}

static void thinner_add(struct thinner *thin, struct curve_point point) {
    if (thin->seen == thin->capacity * thin->length) {
        for (size_t i = 0; i < thin->capacity / 2; i++)
            thin->stretches[i] = merge(thin->stretches[2 * i], thin->stretches[2 * i + 1]);
        thin->length *= 2;
    }
    thin->last = (struct entry){point, thin->seen};
    if (thin->seen == 0)
        thin->first = thin->last;
    struct stretch *current = &thin->stretches[thin->seen / thin->length];
    const struct stretch alone = {thin->last, thin->last};
    *current = thin->seen % thin->length == 0 ? alone : merge(*current, alone);
    thin->seen++;
}

static struct curve thinner_finish(struct arena *arena, const struct thinner *thin) {
    struct curve result = {.points = arena_alloc(arena, 2 * thin->capacity + 2, sizeof(struct curve_point))};
    if (thin->seen == 0)
        return result;
    result.points[result.count++] = thin->first.point;
    uint64_t written = 0;
    for (size_t i = 0; i * thin->length < thin->seen; i++) {
        const struct entry pair[2] = {thin->stretches[i].lowest, thin->stretches[i].highest};
        const size_t earlier = pair[1].order < pair[0].order;
        for (size_t k = 0; k < 2; k++) {
            const struct entry *next = &pair[k ^ earlier];
            if (next->order > written) {
                result.points[result.count++] = next->point;
                written = next->order;
            }
        }
    }
    if (thin->last.order > written)
        result.points[result.count++] = thin->last.point;
    return result;
}

/* Also false for NaN. The margin lets an axis subtract one value from another. */
static bool can_draw(double value) {
    return fabs(value) < 1e300;
}

/* The curves that one pass over the file fills. */
struct pass {
    const char *columns[COLUMN_CURVES + MOST_CURVES + 1];
    struct thinner *thinners[MOST_CURVES];
    size_t count;
    double share_read;
};

static void pass_add(struct pass *over, const char *column, struct thinner *thin) {
    thin->seen = 0;
    thin->length = 1;
    over->columns[COLUMN_CURVES + over->count] = column;
    over->thinners[over->count++] = thin;
}

static bool pass_read(struct pass *over, const char *path, uint64_t budget, struct error *error) {
    memcpy(over->columns, usual_columns, COLUMN_CURVES * sizeof *usual_columns);
    struct rows file;
    over->share_read =
        rows_open(&file, path, over->columns, COLUMN_CURVES, error) ? rows_sample(&file, budget) : 1;
    while (rows_next(&file)) {
        struct curve_point point = {rows_number(&file, COLUMN_TIME), rows_number(&file, COLUMN_STEPS), 0};
        for (size_t i = 0; i < over->count; i++) {
            point.value = rows_number(&file, COLUMN_CURVES + i);
            if (can_draw(point.time) && can_draw(point.steps) && can_draw(point.value))
                thinner_add(over->thinners[i], point);
        }
    }
    return rows_close(&file);
}

bool curves_read(struct arena *arena, const char *folder, const struct further_columns *further, size_t limit,
                 uint64_t budget, struct run_curves *curves, struct error *error) {
    *curves = (struct run_curves){.share_read = 1};
    const char *path = arena_printf(arena, "%s/" METRICS_FILE, folder);
    if (!path_exists(path))
        return true;
    const size_t capacity = (limit - 2) / 4 * 2, count = CURVE_KINDS + further->count;
    struct thinner thinners[MOST_CURVES];
    struct pass all = {0}, sparse = {0};
    for (size_t i = 0; i < count; i++) {
        thinners[i] = (struct thinner){.stretches = arena_alloc(arena, capacity, sizeof(struct stretch)),
                                       .capacity = capacity};
        pass_add(&all, i < CURVE_KINDS ? usual_columns[COLUMN_CURVES + i] : further->names[i - CURVE_KINDS],
                 &thinners[i]);
    }
    if (!pass_read(&all, path, budget, error))
        return false;
    curves->share_read = all.share_read;
    for (size_t i = CURVE_KINDS; i < count && all.share_read < 1; i++)
        if (thinners[i].seen < SPARSE_VALUES)
            pass_add(&sparse, further->names[i - CURVE_KINDS], &thinners[i]);
    if (sparse.count > 0 && !pass_read(&sparse, path, UINT64_MAX, error))
        return false;
    for (size_t i = 0; i < count; i++)
        curves->of[i] = thinner_finish(arena, &thinners[i]);
    return true;
}
