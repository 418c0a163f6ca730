/* A trained model: a weights file whose metadata holds all that is needed to use it, without the config or
 * the data. */
#pragma once

#include "core/base/files.h"
#include "core/data/reading.h"
#include "core/engine/job/specs.h"
#include "core/model/elements.h"
#include "core/model/mapped_tables.h"
#include "core/store/safetensors.h"

/* An object of strings: `version` and `sspfw`. */
json_t *trained_metadata(const struct server_spec *spec, uint64_t version);

bool trained_save(const struct server_spec *spec, const struct values_reader *reader, uint64_t version,
                  bool diverged, struct file_location location, struct error *error);

/* Zero-initialize it. Must not move once opened. */
struct trained_model {
    struct arena arena;
    struct loader loader;
    struct environment environment;
    struct safetensors file;
    json_t *description;
    const sspfw_value *dataset_section;
    sspfw_data row_format;
    const char *schema;
    const char *test_path;       /* or NULL */
    struct data_reading reading; /* how the run read its data */
    struct model_spec model_spec;
    struct model model;
    struct parameters values;
    struct mapped_tables tables;
};

struct trained_use {
    uint64_t max_rows; /* in a batch; fewer if they are long sequences: see model.setup.max_rows */

    /* The KEY=VALUE of each --set. Only the model's options with SSPFW_MAY_CHANGE or SSPFW_MAY_BE_PATH can be
     * set. */
    const char *const *assignments;
    size_t assignment_count;

    /* If true, `values` is complete only for a batch that went through mapped_tables_fetch. */
    bool maps_tables;
};

/* `path` is a run folder, its weights file or its checkpoint. Close it whatever the result. */
bool trained_open(struct trained_model *trained, const char *path, struct trained_use use,
                  const struct environment *environment, struct error *error);

void trained_close(struct trained_model *trained);
