/* Finding the schema that goes with a run's first weights, and storing it. */
#include "core/data/reading.h"

#include <string.h>

#include "core/base/files.h"
#include "core/base/log.h"
#include "core/config/config.h"
#include "core/store/weights_file.h"

uint32_t reading_revision(const json_t *stored) {
    const json_int_t revision = json_integer_value(json_object_get(stored, "data_revision"));
    return revision < 1 ? 1 : revision > SSPFW_REVISION ? SSPFW_REVISION : (uint32_t)revision;
}

void reading_set_initial(struct data_reading *reading, const json_t *description, const char *path) {
    reading->initial = json_pack("{s:O, s:O}", "data", json_object_get(description, "data"), "schema",
                                 json_object_get(description, "schema"));
    reading->initial_path = path;
}

void reading_use_weights(struct data_reading *reading, const char *path, const char *dataset,
                         struct arena *arena) {
    struct error ignored = {0};
    struct safetensors file;
    json_t *description = weights_file_open(&file, path, &ignored) ? weights_file_description(&file) : NULL;
    const char *config_text = json_string_value(json_object_get(description, "config"));
    const sspfw_value *config = config_text ? config_parse(arena, config_text, path, &ignored) : NULL;
    const sspfw_value *plugin = config ? config_find(config, "dataset.plugin") : NULL;
    if (plugin && plugin->text && strcmp(path_stem(arena, plugin->text), path_stem(arena, dataset)) == 0)
        reading_set_initial(reading, description, path);
    else if (plugin && plugin->text)
        log_warning("%s was trained on dataset `%s`, not `%s`, so its weights go by position; check that the "
                    "inputs and the classes have the same order and scale",
                    path, plugin->text, dataset);
    else if (!description && weights_file_is_checkpoint(&file))
        log_warning("%s " UNDESCRIBED_CHECKPOINT ". As it is, its weights go by position", path);
    json_decref(description);
    safetensors_close(&file);
}

void reading_save(const struct data_reading *reading, json_t *metadata) {
    json_object_set_new(metadata, "data_revision", json_integer(reading->revision));
    if (reading->initial)
        json_object_set(metadata, "initial_data", reading->initial);
}

void reading_restore(struct data_reading *reading, const json_t *metadata, const char *path) {
    *reading = (struct data_reading){.revision = reading_revision(metadata), .restored = true};
    reading_set_initial(reading, json_object_get(metadata, "initial_data"), path);
}
