/* trace.csv and metrics.csv. A number that does not apply is NaN here, and an empty cell there. */
#ifndef CORE_STORE_TABLES_H
#define CORE_STORE_TABLES_H

#include "core/base/files.h"

typedef enum {
    VERDICT_ACCEPTED,
    VERDICT_REJECTED,
    VERDICT_INVALID,
    VERDICT_KINDS
} verdict;

extern const char *const verdict_names[VERDICT_KINDS];

/* One cache line. */
typedef struct {
    double time, transit, started, finished;
    uint64_t base_version, version;
    uint32_t worker, steps;
    float loss;
    uint16_t verdict, server;
} trace_row;

bool trace_create(output *file, const char *path, failure *error);

/* `servers` has their names. */
bool trace_append(output *file, const trace_row *rows, size_t count, const char *const *servers,
                  failure *error);

typedef struct {
    double time;
    uint64_t steps, version;
    double rate, train_loss, test_loss, test_accuracy, validation_loss, weight_norm;
} metrics_row;

/* Whether every metrics.csv has that column. */
bool metrics_have_column(const char *name);

/* Columns that follow those of a metrics_row. Their names need no quoting. */
typedef struct {
    const char **names;
    double *values;
    size_t count;
} more_columns;

bool metrics_create(output *file, const char *path, const more_columns *more, failure *error);
bool metrics_append(output *file, const metrics_row *row, const more_columns *more, failure *error);

#endif
