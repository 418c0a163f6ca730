/* Drawing a worker for each row, by the proportions of its class. */
#include "core/data/dirichlet.h"

#include <math.h>

#include "core/data/survey.h"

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

static bool draw_owners(uint32_t *owners, struct arena *scratch, const struct settings *settings,
                        const struct dataset *dataset, const struct row_set *available, struct error *error) {
    /* A linked list of each class's rows, counted from 1. */
    uint64_t *first = arena_alloc(scratch, dataset->row_format.outputs, sizeof *first);
    uint64_t *next = arena_alloc(scratch, available->count, sizeof *next);
    const uint32_t *classes = survey_classes(dataset, available, scratch, error);
    if (!classes)
        return false;
    for (uint64_t i = 0; i < available->count; i++) {
        next[i] = first[classes[i]];
        first[classes[i]] = i + 1;
    }
    double *totals = arena_alloc(scratch, settings->built_in_workers, sizeof *totals);
    uint64_t stream = sspfw_random_key(settings->seed, STREAM_PARTITION);
    for (uint64_t label = 0; label < dataset->row_format.outputs; label++) {
        draw_proportions(totals, settings->built_in_workers, &stream,
                         setting(settings, "train.partition.alpha")->number);
        for (uint64_t i = first[label]; i; i = next[i - 1])
            owners[i - 1] = draw_worker(totals, settings->built_in_workers, &stream);
    }
    return true;
}

static void collect(struct row_set *shares, uint32_t workers, uint32_t *owners,
                    const struct row_set *available, uint64_t *list) {
    for (uint64_t i = 0; i < available->count; i++)
        shares[owners[i]].count++;
    /* A worker with no row takes one from a worker with several. */
    uint64_t spare = 0;
    for (uint32_t worker = 0; worker < workers; worker++) {
        if (shares[worker].count > 0)
            continue;
        while (shares[owners[spare]].count < 2)
            spare++;
        shares[owners[spare]].count--;
        owners[spare] = worker;
        shares[worker].count = 1;
    }
    for (uint64_t worker = 0, first = 0; worker < workers; worker++) {
        const uint64_t count = shares[worker].count;
        shares[worker] = (struct row_set){.list = list, .first = first, .stride = 1};
        first += count;
    }
    for (uint64_t i = 0; i < available->count; i++) {
        struct row_set *own = &shares[owners[i]];
        list[own->first + own->count++] = row_set_at(available, i);
    }
}

bool dirichlet_assign(struct row_set *shares, struct arena *arena, const struct settings *settings,
                      const struct dataset *dataset, const struct row_set *available, struct error *error) {
    if (dataset->row_format.task != SSPFW_CLASSIFICATION)
        return refuse_at(error, setting(settings, "train.partition"),
                         "a `dirichlet` partition needs classes, and the dataset's task is regression");
    struct arena scratch = {0};
    uint32_t *owners = arena_alloc(&scratch, available->count, sizeof *owners);
    const bool drawn = draw_owners(owners, &scratch, settings, dataset, available, error);
    if (drawn)
        collect(shares, settings->built_in_workers, owners, available,
                arena_alloc(arena, available->count, sizeof(uint64_t)));
    arena_free(&scratch);
    return drawn;
}
