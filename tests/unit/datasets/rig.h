/* A dataset plugin run through the real loader, on files in a scratch folder. Whatever it hands over is
 * checked against the contract of dataset.h, and a breach ends the program. */
#ifndef TESTS_UNIT_DATASETS_RIG_H
#define TESTS_UNIT_DATASETS_RIG_H

#include "core/loader/instance.h"

struct rig {
    struct instance running; /* first, so that the rig is found from the host */
    struct arena arena;
    struct error error;
    const sspfw_value *options;
    sspfw_data data;
    sspfw_dataset_setup setup;
    sspfw_batch batch;
    char log[8192];
    bool terse; /* rows are checked, but not written out */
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
bool rig_create(struct rig *test, const char *dataset, const char *options, uint64_t seed);

/* Opens a scratch file for prediction. `schema` is that of `trained` if NULL. */
bool rig_open(struct rig *test, const struct rig *trained, const char *name, bool targets,
              const char *schema);

/* Reads rows into test->batch. `random` is 0 for evaluation, or the key of a training step. */
void rig_read(struct rig *test, uint32_t split, const uint64_t *indices, uint64_t rows, uint64_t random);

/* All rows as `x x > y; x x > y`, with `column:value` for sparse entries. The second is NULL on failure. */
const char *rig_rows(struct rig *test, uint32_t split);
const char *rig_predict(struct rig *test);

/* The classes with `|` between them, or "regression". */
const char *rig_classes(struct rig *test);

void rig_stop(struct rig *test);

#endif
