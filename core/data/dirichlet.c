/* Drawing a worker for each row, by the proportions of its class. */
#include "core/data/dirichlet.h"

#include <math.h>

/* The logarithm of a gamma variate (Marsaglia and Tsang 2000). For a small alpha the variate itself
 * underflows. */
static double log_gamma_variate(uint64_t *stream, double alpha) {
    const double d = alpha + 1 - 1.0 / 3;
    for (;;) {
        const double x = sspfw_random_normal(stream);
        const double v = pow(1 + x / sqrt(9 * d), 3);
        if (v > 0 && log(sspfw_random_open(stream)) < x * x / 2 + d - d * v + d * log(v))
            return log(d * v) + log(sspfw_random_open(stream)) / alpha;
    }
}

/* Writes the cumulative sums of one class's proportions, not normalized. */
static void draw_proportions(double *totals, uint32_t workers, uint64_t *stream, double alpha) {
    double highest = -INFINITY;
    for (uint32_t worker = 0; worker < workers; worker++) {
        totals[worker] = log_gamma_variate(stream, alpha);
        highest = fmax(highest, totals[worker]);
    }
    for (uint32_t worker = 0; worker < workers; worker++)
        totals[worker] = exp(totals[worker] - highest) + (worker ? totals[worker - 1] : 0);
}

static uint32_t draw_worker(const double *totals, uint32_t workers, uint64_t *stream) {
    const double drawn = sspfw_random_open(stream) * totals[workers - 1];
    uint32_t low = 0, high = workers - 1;
    while (low < high) {
        const uint32_t middle = (low + high) / 2;
        if (totals[middle] > drawn)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

/* A worker with no row takes one from a worker with several. */
static void fill_empty_shares(uint32_t *owners, uint64_t rows, uint32_t workers, struct arena *scratch) {
    uint64_t *counts = arena_alloc(scratch, workers, sizeof *counts), spare = 0;
    for (uint64_t i = 0; i < rows; i++)
        counts[owners[i]]++;
    for (uint32_t worker = 0; worker < workers; worker++) {
        if (counts[worker] > 0)
            continue;
        while (counts[owners[spare]] < 2)
            spare++;
        counts[owners[spare]]--;
        owners[spare] = worker;
        counts[worker] = 1;
    }
}

void dirichlet_owners(uint32_t *owners, const struct rows_by_class *by_class, const struct settings *settings,
                      struct arena *scratch) {
    const uint32_t workers = settings->built_in_workers;
    double *totals = arena_alloc(scratch, workers, sizeof *totals);
    uint64_t stream = sspfw_random_key(settings->seed, STREAM_PARTITION);
    for (uint64_t label = 0; label < by_class->classes; label++) {
        draw_proportions(totals, workers, &stream, setting(settings, "train.partition.alpha")->number);
        for (uint64_t i = by_class->starts[label + 1]; i-- > by_class->starts[label];)
            owners[by_class->positions[i]] = draw_worker(totals, workers, &stream);
    }
    fill_empty_shares(owners, by_class->starts[by_class->classes], workers, scratch);
}
