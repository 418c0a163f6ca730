/* The metadata of model.safetensors: `version`, and `sspfw`, a JSON object that docs/output.md describes. */
#include "core/engine/trained.h"

#include "core/base/log.h"
#include "core/store/folder.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum {
    FORMAT = 1
};

json_t *json_hash(uint64_t hash) {
    return json_sprintf("%016" PRIx64, hash);
}

static uint64_t stored_hash(const json_t *stored) {
    return json_is_string(stored) ? strtoull(json_string_value(stored), NULL, 16) : 0;
}

bool json_hash_is(const json_t *stored, uint64_t hash) {
    return json_is_string(stored) && stored_hash(stored) == hash;
}

/* NULL if a label is not UTF-8. */
static json_t *describe_classes(const sspfw_data *form) {
    if (form->task != SSPFW_CLASSIFICATION || !form->classes)
        return json_null();
    json_t *classes = json_array();
    for (uint64_t i = 0; i < form->outputs; i++)
        if (json_array_append_new(classes, json_string(form->classes[i])) != 0) {
            json_decref(classes);
            return NULL;
        }
    return classes;
}

static json_t *describe_form(const sspfw_data *form) {
    json_t *shape = json_array();
    for (uint32_t i = 0; i < form->rank; i++)
        json_array_append_new(shape, json_integer((json_int_t)form->shape[i]));
    return json_pack("{s:s, s:b, s:I, s:o, s:I, s:o, s:f, s:f}", "task",
                     form->task == SSPFW_REGRESSION ? "regression" : "classification", "sparse",
                     form->sparse != 0, "features", (json_int_t)form->features, "shape", shape, "outputs",
                     (json_int_t)form->outputs, "classes", describe_classes(form), "target_mean",
                     form->target_mean, "target_scale", target_scale(form));
}

static json_t *describe(const struct server_spec *spec) {
    struct arena scratch = {0};
    const struct job *work = spec->work;
    const sspfw_dataset_setup *setup = spec->on_data ? &work->data.setup : &(sspfw_dataset_setup){0};
    const char *config =
        arena_printf(&scratch, "{seed: %" PRIu64 ", dataset: %s, model: %s}", work->set.seed,
                     spec->on_data ? config_inline(&scratch, setting(&work->set, "dataset")) : "null",
                     config_inline(&scratch, spec->recipe.section));
    json_t *description =
        json_pack("{s:i, s:s, s:o, s:s, s:o*, s:o, s:o*}", "format", FORMAT, "config", config, "data",
                  describe_form(spec->recipe.form), "schema", setup->schema ? setup->schema : "", "test_path",
                  json_string(setup->test_path), "model_hash", json_hash(spec->recipe.source->hash),
                  "dataset_hash", spec->on_data ? json_hash(work->data.plugin.source->hash) : NULL);
    arena_free(&scratch);
    return description;
}

bool trained_save(const struct server_spec *spec, const struct parameters *values, uint64_t version,
                  const char *path, struct error *error) {
    json_t *description = describe(spec);
    char *text = json_dumps(description, JSON_COMPACT);
    /* Other tools read `format` to learn whose names and layouts the tensors have. */
    json_t *metadata = json_pack("{s:s, s:o, s:s*}", "format", "pt", "version",
                                 json_sprintf("%" PRIu64, version), "sspfw", text);
    if (!text)
        log_warning("a path, a label or the dataset's schema is not UTF-8, so `sspfw predict` cannot use "
                    "these weights");
    const bool saved = weights_save(spec->plan, values, metadata, path, error);
    free(text);
    json_decref(metadata);
    json_decref(description);
    return saved;
}

static bool read_form(struct trained *loaded, json_t *stored) {
    sspfw_data *form = &loaded->form;
    const char *task = "";
    int sparse = 0;
    json_int_t features = 0, outputs = 0;
    json_t *shape = NULL, *classes = NULL;
    if (json_unpack(stored, "{s:s, s:b, s:I, s:o, s:I, s:o, s:F, s:F}", "task", &task, "sparse", &sparse,
                    "features", &features, "shape", &shape, "outputs", &outputs, "classes", &classes,
                    "target_mean", &form->target_mean, "target_scale", &form->target_scale) != 0 ||
        json_array_size(shape) > SSPFW_MAX_RANK)
        return false;
    form->task = strcmp(task, "regression") == 0 ? SSPFW_REGRESSION : SSPFW_CLASSIFICATION;
    form->sparse = sparse != 0;
    form->features = (uint64_t)features;
    form->outputs = (uint64_t)outputs;
    form->rank = (uint32_t)json_array_size(shape);
    for (uint32_t i = 0; i < form->rank; i++)
        form->shape[i] = (uint64_t)json_integer_value(json_array_get(shape, i));
    if (form_fault(form) || (json_is_array(classes) && json_array_size(classes) != form->outputs))
        return false;
    if (!json_is_array(classes))
        return true;
    const char **labels = arena_alloc(&loaded->arena, form->outputs, sizeof *labels);
    form->classes = labels;
    for (uint64_t i = 0; i < form->outputs; i++) {
        labels[i] = json_string_value(json_array_get(classes, i));
        if (!labels[i])
            return false;
    }
    return true;
}

static const sspfw_value *read_description(struct trained *loaded, struct error *error) {
    static const sspfw_option table[] = {
        {"seed", SSPFW_INT, .flags = SSPFW_REQUIRED},
        {"dataset", SSPFW_PLUGIN, .kind = SSPFW_KIND_DATASET},
        {"model", SSPFW_PLUGIN, SSPFW_REQUIRED, .kind = SSPFW_KIND_MODEL},
        {0},
    };
    const char *path = loaded->file.path;
    const char *text = json_string_value(json_object_get(loaded->file.metadata, "sspfw"));
    json_t *description = loaded->description = text ? json_loads(text, 0, NULL) : NULL;
    const json_int_t format = json_integer_value(json_object_get(description, "format"));
    const char *config = json_string_value(json_object_get(description, "config"));
    loaded->schema = json_string_value(json_object_get(description, "schema"));
    loaded->test_path = json_string_value(json_object_get(description, "test_path"));
    if (!text) {
        refuse(error, "%s was not written by sspfw: it does not say what its model is", path);
    } else if (format > FORMAT) {
        refuse(error, "%s has format %lld, and this sspfw reads format %d", path, format, FORMAT);
    } else if (format != FORMAT || !config || !loaded->schema ||
               !read_form(loaded, json_object_get(description, "data"))) {
        refuse(error, "%s: its metadata is damaged", path);
    } else {
        loaded->plugins.near = path_parent(&loaded->arena, path);
        loaded->plugins.known[0] = stored_hash(json_object_get(description, "model_hash"));
        loaded->plugins.known[1] = stored_hash(json_object_get(description, "dataset_hash"));
        const struct plugin_finder finder = loader_finder(&loaded->plugins);
        const sspfw_value *unchecked = config_parse(&loaded->arena, config, path, error);
        return unchecked ? config_check(&loaded->arena, unchecked, table, &finder, error) : NULL;
    }
    return NULL;
}

/* The bundled plugins change with every release, and keep their meaning. A user's own may not have. */
static void warn_if_changed(const struct trained *loaded, const struct plugin *source, const char *key) {
    if (!source->bundled && !json_hash_is(json_object_get(loaded->description, key), source->hash))
        log_warning("%s has changed since this model was trained", source->path);
}

/* A run with named servers may have no model.safetensors. Its summary then says what it has. */
static const char *weights_in(struct arena *arena, const char *folder, struct error *error) {
    const char *path = arena_printf(arena, "%s/%s", folder, WEIGHTS_FILE);
    json_t *summary = path_exists(path)
                          ? NULL
                          : json_load_file(arena_printf(arena, "%s/%s", folder, SUMMARY_FILE), 0, NULL);
    const char *first = json_object_iter_key(json_object_iter(json_object_get(summary, "servers")));
    if (first)
        refuse(error,
               "%s has named servers; give the file of one that was trained on a dataset, as in "
               "%s/%s.safetensors",
               folder, folder, first);
    json_decref(summary);
    return first ? NULL : path;
}

bool trained_open(struct trained *loaded, const char *path, uint64_t max_rows,
                  const struct environment *shared, struct error *error) {
    struct stat status;
    if (stat(path, &status) == 0 && S_ISDIR(status.st_mode))
        path = weights_in(&loaded->arena, path, error);
    if (!path)
        return false;
    loaded->plugins.relocate = true;
    const sspfw_value *config =
        safetensors_open(&loaded->file, path, error) ? read_description(loaded, error) : NULL;
    if (!config)
        return false;
    loaded->shared = *shared;
    loaded->shared.seed = (uint64_t)config_find(config, "seed")->integer;
    loaded->dataset_section = section_value(config, "dataset");
    if (!loaded->dataset_section)
        return refuse(error, "%s was trained on no dataset, so sspfw does not know how to read rows for it",
                      path);
    const sspfw_value *section = config_find(config, "model");
    loaded->recipe = (struct model_recipe){loader_find(&loaded->plugins, section->text), section,
                                           &loaded->form, &loaded->shared};
    warn_if_changed(loaded, loaded->recipe.source, "model_hash");
    warn_if_changed(loaded, loader_find(&loaded->plugins, loaded->dataset_section->text), "dataset_hash");
    return model_create(&loaded->net, &loaded->recipe, max_rows, false, NULL, error) &&
           parameters_allocate(&loaded->values, &loaded->arena, &loaded->net.plan, error) &&
           weights_load(&loaded->net.plan, &loaded->file, &loaded->values, error);
}

void trained_close(struct trained *loaded) {
    model_destroy(&loaded->net);
    json_decref(loaded->description);
    safetensors_close(&loaded->file);
    loader_close(&loaded->plugins);
    arena_free(&loaded->arena);
}
