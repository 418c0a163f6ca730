/* The dataset `synthetic`: a regression problem drawn at random, y = sum of w[j] * x[j]^p[j], plus noise. */
#include "plugins/datasets/common/split.h"

#include <sspfw/random.h>
#include <string.h>

enum {
    MAX_DEGREE = 16,
    ROWS_PER_TASK = 4096
};

/* The keys that derive the random streams from the seed. */
enum {
    TERM_STREAM = 0x73796e74,
    ROW_STREAM
};

struct term {
    double weight;
    uint32_t power;
};

struct synthetic {
    uint64_t features, rows, train_rows; /* the test rows come last */
    uint64_t row_key;
    double noise;
    struct term *terms; /* [features] */
    float *x;           /* [rows, features] */
    float *y;
};

static const sspfw_option options[] = {
    {.name = "rows",
     .type = SSPFW_INT,
     .fallback = "1000",
     .min = 1,
     .max = 1e12,
     .help = "rows in all, before any are held out"},
    {.name = "features",
     .type = SSPFW_INT,
     .fallback = "10",
     .min = 1,
     .max = 1e9,
     .help = "inputs in a row"},
    {.name = "noise",
     .type = SSPFW_NUMBER,
     .fallback = "0",
     .max = 1e12,
     .help = "standard deviation of the normal noise that is added to the target"},
    {.name = "degree",
     .type = SSPFW_INT,
     .fallback = "1",
     .min = 1,
     .max = MAX_DEGREE,
     .help = "each input is raised to its own random power from 1 to this"},
    TEST_FRACTION_OPTION,
    {.name = "seed",
     .type = SSPFW_INT,
     .help = "fixes the data whatever the run's seed, which is the default"},
    {0}};

/* Each row has its own stream, so the data does not depend on the number of threads. */
static void draw_rows(void *context, uint64_t task) {
    const struct synthetic *synthetic = context;
    for (uint64_t row = task * ROWS_PER_TASK; row < (task + 1) * ROWS_PER_TASK && row < synthetic->rows;
         row++) {
        uint64_t stream = sspfw_random_key(synthetic->row_key, row);
        double target = 0;
        for (uint64_t feature = 0; feature < synthetic->features; feature++) {
            const float input = (float)(6 * sspfw_random_open(&stream) - 3);
            double product = synthetic->terms[feature].weight;
            for (uint32_t power = 0; power < synthetic->terms[feature].power; power++)
                product *= input;
            synthetic->x[row * synthetic->features + feature] = input;
            target += product;
        }
        synthetic->y[row] = (float)(target + synthetic->noise * sspfw_random_normal(&stream));
    }
}

static int32_t create(void *instance, const sspfw_host *host, sspfw_dataset_setup *setup) {
    struct synthetic *synthetic = instance;
    synthetic->rows = (uint64_t)sspfw_integer(host, "rows");
    synthetic->features = (uint64_t)sspfw_integer(host, "features");
    synthetic->noise = sspfw_number(host, "noise");
    synthetic->x = host->allocate(host, synthetic->rows, synthetic->features * sizeof *synthetic->x);
    synthetic->y = host->allocate(host, synthetic->rows, sizeof *synthetic->y);
    synthetic->terms = host->allocate(host, synthetic->features, sizeof *synthetic->terms);
    if (!synthetic->x || !synthetic->y || !synthetic->terms ||
        !split_count_held_out(host, synthetic->rows, &setup->test_rows))
        return SSPFW_FAILED;
    setup->train_rows = synthetic->train_rows = synthetic->rows - setup->test_rows;
    *setup->data = (sspfw_data){.task = SSPFW_REGRESSION, .features = synthetic->features, .outputs = 1};

    const sspfw_value *own_seed = sspfw_get(host, "seed");
    const uint64_t seed = own_seed->type == SSPFW_VALUE_NULL ? host->seed : (uint64_t)own_seed->integer;
    const uint64_t degree = (uint64_t)sspfw_integer(host, "degree");
    uint64_t stream = sspfw_random_key(seed, TERM_STREAM);
    for (uint64_t feature = 0; feature < synthetic->features; feature++) {
        synthetic->terms[feature].weight = sspfw_random_normal(&stream);
        synthetic->terms[feature].power = 1 + (uint32_t)sspfw_random_below(&stream, degree);
    }
    synthetic->row_key = sspfw_random_key(seed, ROW_STREAM);
    host->parallel(host, (synthetic->rows + ROWS_PER_TASK - 1) / ROWS_PER_TASK, draw_rows, synthetic);
    return SSPFW_OK;
}

static int32_t read_rows(const void *instance, uint32_t split, const uint64_t *indices, sspfw_batch *batch) {
    const struct synthetic *synthetic = instance;
    const uint64_t features = synthetic->features, first = split == SSPFW_TEST ? synthetic->train_rows : 0;
    for (uint64_t row = 0; row < batch->rows; row++) {
        memcpy(batch->x + row * features, synthetic->x + (first + indices[row]) * features,
               features * sizeof(float));
        batch->y[row] = synthetic->y[first + indices[row]];
    }
    return SSPFW_OK;
}

static const sspfw_dataset dataset = {.help = "a random regression problem, linear or polynomial",
                                      .options = options,
                                      .size = sizeof(struct synthetic),
                                      .create = create,
                                      .read = read_rows};
SSPFW_DATASET(dataset);
