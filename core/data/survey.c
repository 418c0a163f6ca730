/* Reading classes, and statistics of samples of the rows. */
#include "core/data/survey.h"

#include <inttypes.h>
#include <math.h>

#include "core/base/minmax.h"
#include "core/data/row_format.h"

enum {
    ROWS_PER_WORKER = 256
};

/* Sets batch->y, which is of one row, to a training row's targets. */
static bool read_targets(const struct dataset *dataset, uint64_t row, sspfw_batch *batch,
                         struct error *error) {
    if (!dataset->setup.targets || target_width(&dataset->row_format) != 1)
        return dataset_read(dataset, SSPFW_TRAIN, &row, batch, error);
    batch->y[0] = dataset->setup.targets[row];
    return true;
}

uint32_t *survey_classes(const struct dataset *dataset, const struct row_set *rows, struct arena *arena,
                         struct error *error) {
    if (dataset->row_format.positions) {
        refuse(error,
               "the rows of dataset `%s` have a class for each position, so they cannot be divided by class; "
               "leave out `stratify`, and use a `train.partition` other than `dirichlet` and `classes`",
               dataset->instance.plugin->name);
        return NULL;
    }
    uint32_t *classes = arena_alloc(arena, rows->count, sizeof *classes);
    sspfw_batch batch;
    if (!batch_allocate(&batch, arena, &dataset->row_format, 1, error))
        return NULL;
    for (uint64_t i = 0; i < rows->count; i++) {
        if (!read_targets(dataset, row_set_at(rows, i), &batch, error))
            return NULL;
        classes[i] = is_class(&dataset->row_format, batch.y[0]) ? (uint32_t)batch.y[0] : 0;
    }
    return classes;
}

/* One row from each of up to `max_rows` equal stretches, at a random position so that no period in the rows
 * is matched. */
static struct row_set sample_of(const struct row_set *rows, uint64_t max_rows, uint64_t stream,
                                struct arena *arena) {
    const uint64_t count = min_u64(rows->count, max_rows);
    uint64_t *list = arena_alloc(arena, count, sizeof *list);
    for (uint64_t i = 0; i < count; i++)
        list[i] =
            row_set_at(rows, i * rows->count / count + sspfw_random_below(&stream, rows->count / count));
    return (struct row_set){.list = list, .stride = 1, .count = count};
}

/* Pearson's chi-squared test on the table of workers and classes. The difference must be far beyond chance,
 * and large: its excess over the degrees of freedom is a fifth of the rows, as when two workers have classes
 * 72 : 28 and 28 : 72. */
bool survey_classes_differ(const struct dataset *dataset, const struct row_set *shares, uint32_t workers) {
    struct arena scratch = {0};
    const uint32_t *classes[SAMPLED_WORKERS];
    uint64_t sizes[SAMPLED_WORKERS];
    uint32_t *totals = arena_alloc(&scratch, dataset->row_format.outputs, sizeof *totals);
    uint32_t *counts = arena_alloc(&scratch, dataset->row_format.outputs, sizeof *counts);
    double rows = 0, present = 0, sum = 0;
    uint32_t sampled = 0;
    for (; sampled < workers && sampled < SAMPLED_WORKERS; sampled++) {
        const struct row_set sample = sample_of(&shares[sampled], ROWS_PER_WORKER, sampled, &scratch);
        classes[sampled] = survey_classes(dataset, &sample, &scratch, &(struct error){0});
        sizes[sampled] = classes[sampled] ? sample.count : 0;
        rows += (double)sizes[sampled];
        for (uint64_t i = 0; i < sizes[sampled]; i++)
            present += totals[classes[sampled][i]]++ == 0;
    }
    for (uint32_t worker = 0; worker < sampled; worker++) {
        for (uint64_t i = 0; i < sizes[worker]; i++)
            counts[classes[worker][i]]++;
        for (uint64_t i = 0; i < sizes[worker]; i++) {
            const uint32_t label = classes[worker][i];
            sum += (double)counts[label] * counts[label] / ((double)sizes[worker] * totals[label]);
            counts[label] = 0;
        }
    }
    arena_free(&scratch);
    const double freedom = (sampled - 1) * (present - 1), excess = rows * (sum - 1) - freedom;
    return freedom > 0 && excess > rows / 5 && excess > 10 * sqrt(2 * freedom);
}

static struct row_set sample_of_all(const struct dataset *dataset, uint64_t max_rows, struct arena *arena) {
    return sample_of(&(struct row_set){.stride = 1, .count = dataset->setup.train_rows}, max_rows, 0, arena);
}

double survey_mean_square_target(const struct dataset *dataset, uint64_t max_rows, struct arena *arena) {
    const struct row_set sample = sample_of_all(dataset, max_rows, arena);
    const uint64_t outputs = dataset->row_format.outputs;
    struct error ignored = {0};
    sspfw_batch batch;
    if (!batch_allocate(&batch, arena, &dataset->row_format, 1, &ignored))
        return NAN;
    double sum = 0;
    for (uint64_t i = 0; i < sample.count; i++) {
        if (!read_targets(dataset, sample.list[i], &batch, &ignored))
            return NAN;
        for (uint64_t j = 0; j < outputs; j++)
            sum += (double)batch.y[j] * (double)batch.y[j];
    }
    return sum / (double)(sample.count * outputs);
}

const char *survey_scale_advice(const struct dataset *dataset, struct arena *arena) {
    const float large = 100;
    const sspfw_data *row_format = &dataset->row_format;
    const struct row_set sample = sample_of_all(dataset, SURVEY_ROWS, arena);
    struct error ignored = {0};
    sspfw_batch batch;
    float largest = 0;
    uint64_t feature = 0;
    const bool has_values = !row_format->vocabulary && batch_allocate(&batch, arena, row_format, 1, &ignored);
    for (uint64_t i = 0; has_values && i < sample.count &&
                         dataset_read(dataset, SSPFW_TRAIN, &sample.list[i], &batch, &ignored);
         i++) {
        const float *values = row_format->sparse ? batch.values[0] : batch.x;
        for (uint64_t j = 0; j < (row_format->sparse ? batch.lengths[0] : row_format->features); j++)
            if (fabsf(values[j]) > largest) {
                largest = fabsf(values[j]);
                feature = row_format->sparse ? batch.columns[0][j] : j;
            }
    }
    return largest < large ? ""
                           : arena_printf(arena,
                                          "Feature %" PRIu64
                                          " has values as large as %.3g; scale the features to about 1. ",
                                          feature, (double)largest);
}
