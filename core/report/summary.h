/* What reports and sweeps use of a run's summary.json. A number that is missing or null is NaN. */
#ifndef CORE_REPORT_SUMMARY_H
#define CORE_REPORT_SUMMARY_H

#include "core/base/arena.h"
#include "core/base/failure.h"

#include <jansson.h>

typedef struct {
    size_t index;
    double steps, accepted, rejected, invalid;
    double mean, median, max; /* of staleness */
    double waiting_share;
} worker_summary;

typedef struct {
    const char *name, *policy, *executor, *status; /* never NULL */
    const char *message;                           /* NULL if there is none */
    const char *seed;                              /* as text, since a double would round it */
    bool virtual_time, diverged;
    double workers, steps, seconds, samples_per_second;
    double train_loss, test_loss, accuracy, auc, r2, weight_norm;
    double waiting_share, rejected_share;
    double staleness, staleness_max, staleness_bound;
    const double *histogram;
    size_t histogram_count;
    double histogram_overflow;
    const worker_summary *per_worker;
    size_t per_worker_count;
} run_summary;

bool run_summary_read(arena *memory, const char *folder, run_summary *summary, failure *error);

/* A JSON object whose `format` is 1, or NULL. Release it with json_decref. */
json_t *document_read(const char *path, failure *error);

/* A member of `object`, which may be NULL; NaN or `otherwise` if it is missing or of another type. */
double document_number(const json_t *object, const char *key);
const char *document_text(arena *memory, const json_t *object, const char *key, const char *otherwise);

#endif
