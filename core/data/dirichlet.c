/* Drawing a worker for each row, by the proportions of its class. */
#include "core/data/dirichlet.h"

#include <math.h>

/* The most workers that release 0.1.0 allowed. Its runs must get the same rows when they are resumed. */
enum {
    MAX_WORKERS_WITH_PROPORTIONS = 100000
};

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

static void draw_by_proportions(uint32_t *owners, const struct rows_by_class *by_class, uint32_t workers,
                                double alpha, uint64_t stream, struct arena *scratch) {
    double *totals = arena_alloc(scratch, workers, sizeof *totals);
    for (uint64_t label = 0; label < by_class->classes; label++) {
        draw_proportions(totals, workers, &stream, alpha);
        for (uint64_t i = by_class->starts[label + 1]; i-- > by_class->starts[label];)
            owners[by_class->positions[i]] = draw_worker(totals, workers, &stream);
    }
}

/* Polya's urn gives the same distribution in a time that does not depend on the workers. After n rows of a
 * class, the next joins a random one of those with the chance n / (n + alpha * workers), and otherwise goes
 * to a random worker. */
static void draw_from_urn(uint32_t *owners, const struct rows_by_class *by_class, uint32_t workers,
                          double alpha, uint64_t stream) {
    for (uint64_t label = 0; label < by_class->classes; label++) {
        const uint64_t *positions = by_class->positions + by_class->starts[label];
        for (uint64_t n = 0; n < by_class->starts[label + 1] - by_class->starts[label]; n++) {
            const double drawn = sspfw_random_open(&stream) * ((double)n + alpha * workers);
            owners[positions[n]] = drawn < (double)n ? owners[positions[(uint64_t)drawn]]
                                                     : (uint32_t)sspfw_random_below(&stream, workers);
        }
    }
}

void dirichlet_owners(uint32_t *owners, const struct rows_by_class *by_class, uint32_t workers, double alpha,
                      uint64_t key, struct arena *scratch) {
    if (workers <= MAX_WORKERS_WITH_PROPORTIONS)
        draw_by_proportions(owners, by_class, workers, alpha, key, scratch);
    else
        draw_from_urn(owners, by_class, workers, alpha, key);
    fill_empty_shares(owners, by_class->starts[by_class->classes], workers, scratch);
}
