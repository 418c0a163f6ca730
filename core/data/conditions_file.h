/* The CSV file of `executor.conditions`. */
#pragma once

#include "core/settings/settings.h"

enum condition {
    CONDITION_SLOWDOWN,
    CONDITION_UP,
    CONDITION_DOWN,
    CONDITION_LATENCY,
    CONDITION_ONLINE,
    CONDITION_COUNT
};

struct conditions_row {
    double time;
    uint32_t worker, line;
    double values[CONDITION_COUNT]; /* NaN for an empty cell */
};

/* Sorted by worker and then by time. No two rows have the same worker and time. */
struct conditions_rows {
    struct conditions_row *rows;
    uint64_t count;
};

bool conditions_file_read(struct conditions_rows *table, const sspfw_value *path, uint32_t workers,
                          struct arena *arena, struct error *error);
