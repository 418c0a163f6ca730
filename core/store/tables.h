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
    verdict verdict;
} trace_row;

bool trace_create(output *file, const char *path, failure *error);
bool trace_append(output *file, const trace_row *rows, size_t count, failure *error);

typedef struct {
    double time;
    uint64_t steps, version;
    double rate, train_loss, test_loss, test_accuracy, validation_loss, weight_norm;
} metrics_row;

bool metrics_create(output *file, const char *path, failure *error);
bool metrics_append(output *file, const metrics_row *row, failure *error);

#endif
