/* Looking up a worker's conditions in the file's rows, and combining its presence there with the churn. */
#include "core/data/conditions.h"

#include <math.h>
#include <sspfw/random.h>

#include "core/data/churn.h"
#include "core/data/conditions_file.h"

struct conditions {
    struct conditions_rows table; /* with each empty cell filled in from the worker's earlier rows */
    double *next_changes; /* by row: when the worker's `online` next differs from this row's; or infinite */
    double defaults[CONDITION_COUNT];
    bool has_churn;
    struct churn churn;
};

static void fill_empty_cells(struct conditions *conditions) {
    struct conditions_row *rows = conditions->table.rows;
    for (uint64_t i = 0; i < conditions->table.count; i++) {
        const double *before =
            i > 0 && rows[i - 1].worker == rows[i].worker ? rows[i - 1].values : conditions->defaults;
        for (int column = 0; column < CONDITION_COUNT; column++)
            if (isnan(rows[i].values[column]))
                rows[i].values[column] = before[column];
    }
}

/* When the worker's `online` first differs from `online`, in the rows from number `row` on. */
static double next_change(const struct conditions *conditions, uint64_t row, uint32_t worker, bool online) {
    const struct conditions_row *rows = conditions->table.rows;
    if (row == conditions->table.count || rows[row].worker != worker)
        return INFINITY;
    return (rows[row].values[CONDITION_ONLINE] != 0) != online ? rows[row].time
                                                               : conditions->next_changes[row];
}

bool conditions_read(const struct conditions **conditions, struct arena *arena,
                     const struct settings *settings, uint32_t workers, struct error *error) {
    const sspfw_value *path = setting(settings, "executor.conditions"),
                      *churn = setting(settings, "executor.churn");
    *conditions = NULL;
    if (!path && !churn)
        return true;
    struct conditions *made = arena_alloc(arena, 1, sizeof *made);
    *made =
        (struct conditions){.defaults = {[CONDITION_SLOWDOWN] = 1,
                                         [CONDITION_UP] = INFINITY,
                                         [CONDITION_DOWN] = INFINITY,
                                         [CONDITION_LATENCY] = setting_or(settings, "executor.latency", 0),
                                         [CONDITION_ONLINE] = 1},
                            .has_churn = churn != NULL};
    if (churn)
        made->churn = churn_make(section_number(churn, "online", 0), section_number(churn, "offline", 0),
                                 sspfw_random_key(settings->seed, STREAM_CHURN));
    if (path && !conditions_file_read(&made->table, path, workers, arena, error))
        return false;
    fill_empty_cells(made);
    made->next_changes = arena_alloc(arena, made->table.count, sizeof *made->next_changes);
    for (uint64_t next = made->table.count; next > 0; next--) {
        const struct conditions_row *row = &made->table.rows[next - 1];
        made->next_changes[next - 1] =
            next_change(made, next, row->worker, row->values[CONDITION_ONLINE] != 0);
    }
    *conditions = made;
    return true;
}

/* The worker's values at that time. *next_row is the first row of a later time or a later worker. */
static const double *values_at(const struct conditions *conditions, uint32_t worker, double time,
                               uint64_t *next_row) {
    const struct conditions_row *rows = conditions->table.rows;
    uint64_t low = 0;
    for (uint64_t high = conditions->table.count; low < high;) {
        const uint64_t middle = (low + high) / 2;
        if (rows[middle].worker < worker || (rows[middle].worker == worker && rows[middle].time <= time))
            low = middle + 1;
        else
            high = middle;
    }
    *next_row = low;
    return low > 0 && rows[low - 1].worker == worker ? rows[low - 1].values : conditions->defaults;
}

struct worker_conditions conditions_at(const struct conditions *conditions, uint32_t worker, double time) {
    uint64_t next_row = 0;
    const double *values = values_at(conditions, worker, time, &next_row);
    return (struct worker_conditions){.slowdown = values[CONDITION_SLOWDOWN],
                                      .up = values[CONDITION_UP],
                                      .down = values[CONDITION_DOWN],
                                      .latency = values[CONDITION_LATENCY]};
}

/* The first moment from `time` on at which the file alone says `online`. */
static double next_in_file(const struct conditions *conditions, uint32_t worker, double time, bool online) {
    uint64_t next_row = 0;
    const bool now = values_at(conditions, worker, time, &next_row)[CONDITION_ONLINE] != 0;
    return now == online ? time : next_change(conditions, next_row, worker, now);
}

double conditions_next_online(const struct conditions *conditions, uint32_t worker, double time) {
    for (;;) {
        const double in_file = next_in_file(conditions, worker, time, true);
        if (!conditions->has_churn || isinf(in_file))
            return in_file;
        time = churn_next(&conditions->churn, worker, in_file, true);
        if (time == in_file || conditions->table.count == 0)
            return time;
    }
}

double conditions_next_offline(const struct conditions *conditions, uint32_t worker, double time) {
    const double in_file = next_in_file(conditions, worker, time, false);
    return conditions->has_churn ? fmin(in_file, churn_next(&conditions->churn, worker, time, false))
                                 : in_file;
}

bool conditions_online(const struct conditions *conditions, uint32_t worker, double time) {
    uint64_t next_row = 0;
    return values_at(conditions, worker, time, &next_row)[CONDITION_ONLINE] != 0 &&
           (!conditions->has_churn || churn_online(&conditions->churn, worker, time));
}
