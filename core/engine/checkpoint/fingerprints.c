/* Hashing a job's inputs. */
#include "core/engine/checkpoint/fingerprints.h"

#include <string.h>

#include "core/base/files.h"
#include "core/base/hash.h"
#include "core/store/json.h"

const char *const budget_keys[] = {"train.epochs",  "train.steps_per_worker", "train.steps",
                                   "train.seconds", "train.rounds",           NULL};

json_t *job_worker_counts(const struct job *job) {
    if (!setting(&job->settings, "roles"))
        return json_pack("[o]", json_sprintf("workers=%u", job->settings.population));
    json_t *counts = json_array();
    for (const struct role_spec *role = job->roles; role < job->roles + job->role_count; role++)
        json_array_append_new(counts, json_sprintf("roles.%s.count=%u", role->name, role->count));
    return counts;
}

static uint64_t with_name(uint64_t hash, const char *name, uint64_t number) {
    return hash_bytes(&number, sizeof number, hash_bytes(name, strlen(name), hash));
}

uint64_t job_structure_hash(const struct job *job) {
    uint64_t hash = 0;
    for (uint32_t i = 0; i < job->server_count; i++)
        hash = with_name(hash, job->servers[i].name, 0);
    for (uint32_t i = 0; i < job->role_count; i++)
        hash = with_name(hash, job->roles[i].name, job->roles[i].handles_hash);
    for (uint32_t i = 0; i < job->queue_count; i++)
        hash = with_name(hash, job->queues[i].name, 0);
    return hash;
}

static json_t *describe_extent(const struct job *job) {
    struct arena scratch = {0};
    json_t *assignments = job_worker_counts(job);
    for (const char *const *key = budget_keys; *key; key++)
        if (strcmp(*key, "train.rounds") != 0 || job->settings.rounds != NO_LIMIT) /* 0.1.0 lacks this key */
            json_array_append_new(
                assignments, json_sprintf("%s=%s", *key,
                                          config_inline(&scratch, config_find(job->settings.config, *key))));
    arena_free(&scratch);
    return assignments;
}

const sspfw_value *config_with_extent(struct arena *arena, const sspfw_value *config, const json_t *extent,
                                      struct error *error) {
    if (config_find(config, "train.rounds")) /* an extent has this key only while it is set */
        config = config_assign(arena, config, "train.rounds=null", error);
    for (size_t i = 0; config && i < json_array_size(extent); i++) {
        const char *assignment = json_string_value(json_array_get(extent, i));
        config = config_assign(arena, config, assignment ? assignment : "", error);
    }
    return config;
}

json_t *job_fingerprints(const struct job *job, struct error *error) {
    uint64_t data = 0, first = 0;
    for (const struct server_spec *spec = job->servers; spec < job->servers + job->server_count; spec++)
        first = with_name(first, spec->name, spec->initial_hash);
    if (job->has_dataset && !dataset_fingerprint(&job->dataset, &job->environment, &data, error))
        return NULL;
    data += job->partition.file_hash;
    struct arena scratch = {0};
    json_t *plugins = json_object();
    for (const struct plugin *plugin = job->loader.plugins; plugin; plugin = plugin->next)
        json_object_set_new(plugins, path_stem(&scratch, plugin->path), json_hash(plugin->hash));
    for (uint32_t i = 0; i < job->server_count; i++)
        sources_hash(job->servers[i].model.sources, plugins);
    const char *config = config_inline(&scratch, job->settings.config);
    json_t *fingerprints =
        json_pack("{s:s, s:o, s:o, s:o, s:o, s:o}", "release", PACKAGE_VERSION, "config",
                  json_hash(hash_bytes(config, strlen(config), 0)), "data", json_hash(data), "first_weights",
                  json_hash(first), "plugins", plugins, "extent", describe_extent(job));
    for (uint32_t i = 0; i < job->server_count; i++)
        if (!job->servers[i].initial_hash) /* this rank has made none */
            json_object_del(fingerprints, "first_weights");
    json_object_set_new(fingerprints, "data_revision", json_integer(job->reading.revision));
    arena_free(&scratch);
    return fingerprints;
}

const char *fingerprints_difference(const json_t *ours, const json_t *theirs, struct arena *arena) {
    if (json_equal(ours, theirs))
        return NULL;
    if (!json_same_member(ours, theirs, "release"))
        return "another release of sspfw";
    json_t *plugins = json_object_get(ours, "plugins"), *hash = NULL;
    const char *name = NULL;
    json_object_foreach(plugins, name, hash) {
        if (!json_equal(hash, json_object_get(json_object_get(theirs, "plugins"), name)))
            return arena_printf(arena, "another build of the plugin `%s`", name);
    }
    if (!json_same_member(ours, theirs, "data"))
        return "other data";
    const bool both_have = json_object_get(ours, "first_weights") && json_object_get(theirs, "first_weights");
    return !both_have || json_same_member(ours, theirs, "first_weights") ? NULL : "other first weights";
}
