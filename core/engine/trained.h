/* A trained model: a weights file whose metadata holds all that is needed to use it, without the config or
 * the data. */
#ifndef CORE_ENGINE_TRAINED_H
#define CORE_ENGINE_TRAINED_H

#include "core/engine/job.h"
#include "core/engine/weights.h"

bool trained_save(const struct server_spec *spec, const struct parameters *values, uint64_t version,
                  const char *path, struct error *error);

/* Start it as {0}. Must not move once opened. */
struct trained {
    struct arena arena;
    struct loader plugins;
    struct environment shared;
    struct safetensors file;
    json_t *description;
    const sspfw_value *dataset_section;
    sspfw_data form;
    const char *schema;
    const char *test_path; /* or NULL */
    struct model_recipe recipe;
    struct model net;
    struct parameters values;
};

/* `path` is a run folder or its weights file. `net` takes batches of up to `max_rows`. Close it whatever the
 * result. */
bool trained_open(struct trained *loaded, const char *path, uint64_t max_rows,
                  const struct environment *shared, struct error *error);

void trained_close(struct trained *loaded);

/* A hash as it is stored: sixteen hexadecimal digits. */
json_t *json_hash(uint64_t hash);
bool json_hash_is(const json_t *stored, uint64_t hash);

#endif
