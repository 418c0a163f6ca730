/* A dataset of points on concentric rings, one for each class. The reference is <sspfw/dataset.h>.
 *
 * For real data, add an SSPFW_PATH option and have `create` load that file. For `sspfw predict`, also add
 * `open` and `next`, which read a file of new rows.
 */
#include <sspfw/dataset.h>
#include <sspfw/random.h>

#include <math.h>
#include <string.h>

enum {
    FEATURES = 2
};

typedef struct {
    float x[FEATURES];
    float y; /* the number of the class */
} example;

/* `self`. A process has one, which all of its workers share. */
typedef struct {
    example *rows; /* the test rows come last */
    uint64_t train_rows;
} rings;

/* What the config may set. The host checks it against this table, and fills in the defaults. */
static const sspfw_option options[] = {
    {"rows", SSPFW_INT, .fallback = "2000", .min = 5, .max = 1e9,
     .help = "rows in all; a fifth are for tests"},
    {"classes", SSPFW_INT, .fallback = "3", .min = 2, .max = 100, .help = "how many rings there are"},
    {0},
};

static example draw(uint64_t *stream, uint64_t classes) {
    const double ring = (double)sspfw_random_below(stream, classes);
    const double radius = ring + 0.5 + 0.1 * sspfw_random_normal(stream);
    const double angle = 6.283185307179586 * sspfw_random_open(stream);
    return (example){.x = {(float)(radius * cos(angle)), (float)(radius * sin(angle))}, .y = (float)ring};
}

/* Loads the rows and describes them. To refuse bad data: return host->fail(host, "line %d: ...", line). */
static int32_t create(void *self, const sspfw_host *host, sspfw_dataset_setup *setup) {
    rings *set = self;
    const uint64_t rows = (uint64_t)sspfw_integer(host, "rows");
    const uint64_t classes = (uint64_t)sspfw_integer(host, "classes");
    set->rows = host->allocate(host, rows, sizeof(example));
    if (!set->rows)
        return SSPFW_FAILED;

    uint64_t stream = sspfw_random_key(host->seed, 0); /* so every process draws the same rows */
    for (uint64_t row = 0; row < rows; row++)
        set->rows[row] = draw(&stream, classes);

    *setup->data = (sspfw_data){.task = SSPFW_CLASSIFICATION, .features = FEATURES, .outputs = classes};
    setup->test_rows = rows / 5;
    setup->train_rows = set->train_rows = rows - setup->test_rows;
    return SSPFW_OK;
}

/* Copies the rows that the host asks for. Many threads are here at once, so it changes nothing in `self`. */
static int32_t read_rows(const void *self, uint32_t split, const uint64_t *indices, sspfw_batch *batch) {
    const rings *set = self;
    const example *rows = set->rows + (split == SSPFW_TEST ? set->train_rows : 0);
    for (uint64_t i = 0; i < batch->rows; i++) {
        memcpy(batch->x + i * FEATURES, rows[indices[i]].x, FEATURES * sizeof(float));
        batch->y[i] = rows[indices[i]].y;
    }
    return SSPFW_OK;
}

static const sspfw_dataset table = {
    .help = "points on concentric rings",
    .options = options,
    .size = sizeof(rings),
    .create = create,
    .read = read_rows,
};
SSPFW_DATASET(table);
