/* The metadata of model.safetensors: `version`, and `sspfw`, a JSON object that docs/formats.md describes. */
#include "core/engine/checkpoint/trained.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "core/base/log.h"
#include "core/base/minmax.h"
#include "core/data/row_format.h"
#include "core/engine/job/job.h"
#include "core/model/evaluator.h"
#include "core/model/weights.h"
#include "core/store/folder.h"
#include "core/store/json.h"
#include "core/store/weights_file.h"

enum {
    FORMAT = 1
};

static const char *long_schema(const struct server_spec *spec) {
    return spec->uses_dataset ? dataset_long_schema(&spec->job->dataset) : NULL;
}

static json_t *describe(const struct server_spec *spec) {
    struct arena scratch = {0};
    const struct job *job = spec->job;
    const sspfw_dataset_setup *setup = spec->uses_dataset ? &job->dataset.setup : &(sspfw_dataset_setup){0};
    const char *config = arena_printf(
        &scratch, "{seed: %" PRIu64 ", dataset: %s, model: %s}", job->settings.seed,
        spec->uses_dataset ? config_inline(&scratch, setting(&job->settings, "dataset")) : "null",
        config_inline(&scratch, spec->model_spec.section));
    const char *schema = setup->schema && !long_schema(spec) ? setup->schema : "";
    json_t *description =
        json_pack("{s:i, s:s, s:o, s:s, s:o*, s:o, s:o*}", "format", FORMAT, "config", config, "data",
                  row_format_to_json(spec->model_spec.row_format), "schema", schema, "test_path",
                  json_string(setup->test_path), "model_hash", json_hash(spec->model_spec.plugin->hash),
                  "dataset_hash", spec->uses_dataset ? json_hash(job->dataset.instance.plugin->hash) : NULL);
    if (long_schema(spec))
        json_object_del(description, "schema");
    if (spec->model.sources) {
        json_object_set_new(description, "source_hashes", json_object());
        sources_hash(spec->model.sources, json_object_get(description, "source_hashes"));
    }
    if (spec->uses_dataset) {
        json_object_set_new(description, "data_revision", json_integer(job->reading.revision));
        json_object_set_new(description, "schema_inherited", json_boolean(job->reading.initial));
    }
    arena_free(&scratch);
    return description;
}

json_t *trained_metadata(const struct server_spec *spec, uint64_t version) {
    json_t *description = describe(spec);
    char *text = json_dumps(description, JSON_COMPACT);
    json_t *metadata = json_pack("{s:o, s:s*}", "version", json_sprintf("%" PRIu64, version), "sspfw", text);
    free(text);
    json_decref(description);
    return metadata;
}

bool trained_save(const struct server_spec *spec, const struct values_reader *reader, uint64_t version,
                  bool diverged, struct file_location location, struct error *error) {
    /* Other tools read `format` to learn whose names and layouts the tensors have. */
    json_t *metadata = json_pack("{s:s, s:s*}", "format", "pt", "status", diverged ? "diverged" : NULL);
    json_object_update_new(metadata, trained_metadata(spec, version));
    if (!json_object_get(metadata, "sspfw"))
        log_warning(
            "a label or the dataset's schema is not UTF-8, so `sspfw predict` cannot use these weights");
    const bool saved = weights_save(spec->layout, reader, metadata, long_schema(spec), location, error);
    json_decref(metadata);
    return saved;
}

/* `unchecked` may be NULL after an error. */
static const sspfw_value *check_config(struct trained_model *trained, const sspfw_value *unchecked,
                                       struct error *error) {
    static const sspfw_option table[] = {
        {"seed", SSPFW_INT, .flags = SSPFW_REQUIRED},
        {"dataset", SSPFW_PLUGIN, .kind = SSPFW_KIND_DATASET},
        {"model", SSPFW_PLUGIN, SSPFW_REQUIRED, .kind = SSPFW_KIND_MODEL},
        {0},
    };
    const struct plugin_finder finder = loader_finder(&trained->loader);
    return unchecked ? config_check(&trained->arena, unchecked, table, &finder, error) : NULL;
}

static const sspfw_value *read_description(struct trained_model *trained, struct error *error) {
    const char *path = trained->file.path;
    const char *text = json_string_value(json_object_get(trained->file.metadata, "sspfw"));
    json_t *description = trained->description = weights_file_description(&trained->file);
    const json_int_t format = json_integer_value(json_object_get(description, "format"));
    const char *config = json_string_value(json_object_get(description, "config"));
    trained->schema = json_string_value(json_object_get(description, "schema"));
    trained->test_path = json_string_value(json_object_get(description, "test_path"));
    if (!text && weights_file_is_checkpoint(&trained->file)) {
        refuse(error, "%s " UNDESCRIBED_CHECKPOINT, path);
    } else if (!text) {
        refuse(error, "%s was not written by sspfw: it does not say what its model is", path);
    } else if (format > FORMAT) {
        refuse(error, "%s has format %lld, and this sspfw reads format %d", path, format, FORMAT);
    } else if (format != FORMAT || !config || !trained->schema ||
               !row_format_from_json(&trained->row_format, &trained->arena,
                                     json_object_get(description, "data"))) {
        refuse(error, "%s: its metadata is damaged", path);
    } else {
        trained->reading.revision = reading_revision(description);
        if (json_is_true(json_object_get(description, "schema_inherited")))
            reading_set_initial(&trained->reading, description, path);
        trained->loader.search_from = path_parent(&trained->arena, path);
        trained->loader.known_hashes[0] = json_hash_value(json_object_get(description, "model_hash"));
        trained->loader.known_hashes[1] = json_hash_value(json_object_get(description, "dataset_hash"));
        return check_config(trained, config_parse(&trained->arena, config, path, error), error);
    }
    return NULL;
}

/* Points the model's options to the files of code that have moved with the run. */
static const sspfw_value *follow_sources(struct trained_model *trained, const sspfw_value *config,
                                         struct error *error) {
    struct arena *arena = &trained->arena;
    const sspfw_value *section = config_find(config, "model");
    const json_t *hashes = json_object_get(trained->description, "source_hashes");
    for (uint64_t i = 0; config && i < section->count; i++) {
        const sspfw_value *option = section->items[i];
        if (!config_has_flag(option, SSPFW_MAY_BE_PATH) || !option->text || option->text[0] != '/')
            continue;
        const char *moved = sources_find_moved(arena, option->text, hashes, trained->loader.search_from);
        if (moved)
            config = config_with(arena, config, arena_printf(arena, "model.%s", option->name),
                                 config_other_text(arena, option, moved), error);
    }
    return check_config(trained, config, error);
}

static bool is_settable(const sspfw_option *option) {
    return option->flags & (SSPFW_MAY_CHANGE | SSPFW_MAY_BE_PATH);
}

/* "`model.a`, `model.b`", or "" if there are none. */
static const char *settable_keys(struct arena *arena, const struct plugin *model) {
    const char *keys = "";
    for (const sspfw_option *option = model->options; option && option->name; option++)
        if (is_settable(option))
            keys = arena_printf(arena, "%s%s`model.%s`", keys, *keys ? ", " : "", option->name);
    return keys;
}

static bool check_assignment(struct arena *arena, const struct plugin *model, const char *assignment,
                             struct error *error) {
    const char *key = arena_printf(arena, "%.*s", (int)strcspn(assignment, "="), assignment);
    for (const sspfw_option *option = model->options; option && option->name; option++)
        if (is_settable(option) && strcmp(key, arena_printf(arena, "model.%s", option->name)) == 0)
            return true;
    const char *keys = settable_keys(arena, model);
    return refuse(error,
                  "--set cannot change `%.100s` once a model is trained; for model `%s` it can change %s",
                  key, model->name, *keys ? keys : "nothing");
}

static const sspfw_value *apply_assignments(struct trained_model *trained, const sspfw_value *config,
                                            struct trained_use use, struct error *error) {
    const struct plugin *model = loader_find(&trained->loader, config_find(config, "model")->text);
    for (size_t i = 0; config && i < use.assignment_count; i++)
        config = check_assignment(&trained->arena, model, use.assignments[i], error)
                     ? config_assign(&trained->arena, config, use.assignments[i], error)
                     : NULL;
    return check_config(trained, config, error);
}

/* A plugin's advice names its options, and here there is no config in which to edit them. */
static bool create_model(struct trained_model *trained, uint64_t max_rows, struct error *error) {
    if (model_create(&trained->model, &trained->model_spec, (struct model_use){.max_rows = max_rows}, NULL,
                     error))
        return true;
    const char *keys = settable_keys(&trained->arena, trained->model_spec.plugin);
    if (*keys)
        APPEND(error->message, "\nFor a trained model, `--set KEY=VALUE` changes %s", keys);
    return false;
}

/* The bundled plugins change with every release, and keep their meaning. A user's own may not have. */
static void warn_if_changed(const struct trained_model *trained, const struct plugin *plugin,
                            const char *key) {
    if (!plugin->bundled && !json_hash_is(json_object_get(trained->description, key), plugin->hash))
        log_warning("%s has changed since this model was trained", plugin->path);
}

static bool has_file(struct arena *arena, const char *folder, const char *name) {
    return path_exists(arena_printf(arena, "%s/%s", folder, name));
}

/* A run with named servers may have no model.safetensors. Its summary then says what it has. */
static bool check_has_one_model(struct arena *arena, const char *folder, struct error *error) {
    json_t *summary = has_file(arena, folder, WEIGHTS_FILE)
                          ? NULL
                          : json_load_file(arena_printf(arena, "%s/%s", folder, SUMMARY_FILE), 0, NULL);
    const char *first = json_object_iter_key(json_object_iter(json_object_get(summary, "servers")));
    if (first)
        refuse(error,
               "%s has named servers; give the file of one that was trained on a dataset, as in "
               "%s/%s.safetensors",
               folder, folder, first);
    json_decref(summary);
    return !first;
}

static bool refuse_without_weights(struct arena *arena, const char *folder, struct error *error) {
    const sspfw_value *config =
        config_read(arena, arena_printf(arena, "%s/" CONFIG_FILE, folder), &(struct error){0});
    const sspfw_value *enabled = config_find(config, "checkpoint.enabled");
    const sspfw_value *period = config_find(config, "checkpoint.every_seconds");
    const char *advice = "";
    if (enabled && !enabled->integer)
        advice = ", since `checkpoint.enabled` is false. If it is still going, wait for its end";
    else if (period && period->text)
        advice = arena_printf(arena,
                              ". If it is still going, try again later: `checkpoint.every_seconds` is %.40s",
                              period->text);
    return refuse(error, "%s has no weights yet: its run has not ended, and has written no checkpoint%s",
                  folder, advice);
}

/* The newest checkpoint has the name of the previous one for a moment while the run writes the next. */
static bool open_newest_checkpoint(struct trained_model *trained, const char *folder, struct error *error) {
    struct error newest_error = {0};
    if (weights_file_open(&trained->file, arena_printf(&trained->arena, "%s/" CHECKPOINT_FILE, folder),
                          &newest_error))
        return true;
    safetensors_close(&trained->file);
    return weights_file_open(&trained->file,
                             arena_printf(&trained->arena, "%s/" PREVIOUS_CHECKPOINT_FILE, folder),
                             &(struct error){0}) ||
           error_propagate(error, &newest_error);
}

/* Opens the newest weights of a run, which may be writing to the folder meanwhile. A resumed run keeps the
 * weights file of its earlier end, and moves that end's summary aside once it has a later checkpoint. */
static bool open_in_folder(struct trained_model *trained, const char *folder, struct error *error) {
    struct arena *arena = &trained->arena;
    if (!check_has_one_model(arena, folder, error))
        return false;
    const bool has_summary = has_file(arena, folder, SUMMARY_FILE);
    const bool unfinished = has_file(arena, folder, UNFINISHED_SUMMARY_FILE) ||
                            (!has_summary && has_file(arena, folder, PREVIOUS_SUMMARY_FILE));
    const bool has_checkpoint =
        has_file(arena, folder, CHECKPOINT_FILE) || has_file(arena, folder, PREVIOUS_CHECKPOINT_FILE);
    const bool has_weights = has_file(arena, folder, WEIGHTS_FILE);
    if (!has_weights && !has_checkpoint && !has_summary && has_file(arena, folder, METRICS_FILE))
        return refuse_without_weights(arena, folder, error);
    const bool uses_checkpoint = has_checkpoint && (!has_weights || (unfinished && !has_summary));
    if (!(uses_checkpoint
              ? open_newest_checkpoint(trained, folder, error)
              : weights_file_open(&trained->file, arena_printf(arena, "%s/" WEIGHTS_FILE, folder), error)))
        return false;
    const char *version = json_string_value(json_object_get(trained->file.metadata, "version"));
    if (uses_checkpoint || unfinished)
        log_warning("%s has no final weights, so those of %s%s are used", folder,
                    version ? arena_printf(arena, "version %.20s in ", version) : "",
                    strrchr(trained->file.path, '/') + 1);
    return true;
}

bool trained_open(struct trained_model *trained, const char *path, struct trained_use use,
                  const struct environment *environment, struct error *error) {
    struct stat status;
    const bool is_folder = stat(path, &status) == 0 && S_ISDIR(status.st_mode);
    if (!(is_folder ? open_in_folder(trained, path, error) : weights_file_open(&trained->file, path, error)))
        return false;
    path = trained->file.path;
    trained->loader.relocate = true;
    const sspfw_value *config = read_description(trained, error);
    config = config ? follow_sources(trained, config, error) : NULL;
    if (config && use.assignment_count > 0)
        config = apply_assignments(trained, config, use, error);
    if (!config)
        return false;
    trained->environment = *environment;
    trained->environment.seed = (uint64_t)config_find(config, "seed")->integer;
    trained->dataset_section = section_value(config, "dataset");
    if (!trained->dataset_section)
        return refuse(error, "%s was trained on no dataset, so sspfw does not know how to read rows for it",
                      path);
    const sspfw_value *section = config_find(config, "model");
    trained->model_spec = (struct model_spec){loader_find(&trained->loader, section->text),
                                              section,
                                              &trained->row_format,
                                              &trained->environment,
                                              NULL,
                                              NULL};
    warn_if_changed(trained, trained->model_spec.plugin, "model_hash");
    warn_if_changed(trained, loader_find(&trained->loader, trained->dataset_section->text), "dataset_hash");
    if (!create_model(trained, min_u64(use.max_rows, evaluation_rows(&trained->row_format)), error))
        return false;
    sources_warn_if_changed(trained->model.sources, json_object_get(trained->description, "source_hashes"),
                            "this model was trained");
    if (use.maps_tables)
        return mapped_tables_open(&trained->tables, &trained->model, &trained->file, &trained->values, error);
    return parameters_allocate(&trained->values, &trained->arena, &trained->model.layout, error) &&
           weights_load(&(struct weights_target){&trained->model.layout, layout_whole(&trained->model.layout),
                                                 trained->values, 0},
                        &trained->file, NULL, NULL, error);
}

void trained_close(struct trained_model *trained) {
    mapped_tables_close(&trained->tables);
    model_destroy(&trained->model);
    json_decref(trained->description);
    json_decref(trained->reading.initial);
    safetensors_close(&trained->file);
    loader_close(&trained->loader);
    arena_free(&trained->arena);
}
