/* A dataset plugin run through the real loader, on files in a scratch folder. Whatever it hands over is
 * checked against the contract of dataset.h, and a violation ends the program. */
#ifndef TESTS_UNIT_DATASETS_HARNESS_H
#define TESTS_UNIT_DATASETS_HARNESS_H

#include "core/loader/instance.h"

struct harness {
    struct instance instance; /* first, so that the harness is found from the host */
    struct arena arena;
    struct error error;
    const sspfw_value *options;
    sspfw_data data;
    sspfw_dataset_setup setup;
    sspfw_batch batch;
    char log[8192];
    const struct harness *initial; /* if set before harness_create, its schema is that of the first weights */
    uint32_t revision;             /* if set before harness_create, the revision that began the run */
    bool check_only;               /* rows are checked, but not written out */
};

/* The path of a file in the scratch folder, good until the next call. */
const char *scratch_path(const char *name);
void scratch_write(const char *name, const void *bytes, size_t size);
void scratch_text(const char *name, const char *text);
void scratch_gzip(const char *name, const void *bytes, size_t size);

/* A file of tests/data. */
const char *sample_read(struct arena *arena, const char *name, size_t *size);
void sample_copy(const char *name, const char *scratch_name);

/* `options` is the inside of a YAML mapping, with paths from the scratch folder. */
bool harness_create(struct harness *harness, const char *dataset, const char *options, uint64_t seed);

/* Opens a scratch file for prediction. `schema` is that of `trained` if NULL. */
bool harness_open(struct harness *harness, const struct harness *trained, const char *name, bool targets,
                  const char *schema);

/* Reads rows into test->batch. `random` is 0 for evaluation, or the key of a training step. */
void harness_read(struct harness *harness, uint32_t split, const uint64_t *indices, uint64_t rows,
                  uint64_t random);

/* All rows as `x x > y; x x > y`, with `column:value` for sparse entries and ` * weight` after a weighted
 * row. Prediction gives NULL on failure.
 */
const char *harness_rows(struct harness *harness, uint32_t split);
const char *harness_predict(struct harness *harness);

/* The classes with `|` between them, or "regression". */
const char *harness_classes(struct harness *harness);

void harness_stop(struct harness *harness);

#endif
