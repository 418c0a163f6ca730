/* trace.csv and metrics.csv. A number that does not apply is NaN here, and an empty cell there. */
#pragma once

#include "core/base/files.h"

enum verdict {
    VERDICT_ACCEPTED,
    VERDICT_REJECTED,
    VERDICT_INVALID,
    VERDICT_KINDS
};

extern const char *const verdict_names[VERDICT_KINDS];

/* One cache line. */
struct trace_row {
    double time, transit, started, finished;
    uint64_t base_version, version;
    uint32_t worker, steps;
    float loss;
    uint16_t verdict, server;
};

bool trace_create(struct output_file *file, struct file_location location, struct error *error);

/* `servers` has their names. */
bool trace_append(struct output_file *file, const struct trace_row *rows, size_t count,
                  const char *const *servers, struct error *error);

struct metrics_row {
    double time;
    uint64_t steps, version;
    double rate, train_loss, test_loss, test_accuracy, validation_loss, weight_norm;
};

/* Whether every metrics.csv has that column. */
bool metrics_have_column(const char *name);

/* Columns that follow those of a metrics_row. Their names need no quoting. */
struct extra_columns {
    const char **names;
    double *values;
    size_t count;
};

bool metrics_create(struct output_file *file, struct file_location location,
                    const struct extra_columns *extra, struct error *error);

/* The names in an existing file's header that follow the first `skipped` extra columns. NULL after an error.
 */
const char **metrics_read_names(struct arena *arena, struct file_location location, size_t skipped,
                                size_t *count, struct error *error);

bool metrics_append(struct output_file *file, const struct metrics_row *row,
                    const struct extra_columns *extra, struct error *error);
