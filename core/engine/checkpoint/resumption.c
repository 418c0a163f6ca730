/* Comparing a job with the one that wrote a checkpoint. */
#include "core/engine/checkpoint/resumption.h"

#include <string.h>

#include "core/base/files.h"
#include "core/engine/checkpoint/fingerprints.h"
#include "core/engine/job/budget.h"
#include "core/store/folder.h"
#include "core/store/json.h"

/* The keys that must be as in the checkpoint. The dataset's rows are compared instead of its keys, so its
 * files may move. */
static const char *const fixed_keys[] = {"model",
                                         "servers",
                                         "roles",
                                         "queues",
                                         "seed",
                                         "policy",
                                         "optimizer",
                                         "schedule",
                                         "compression",
                                         "eval",
                                         "train.batch_size",
                                         "train.tolerance",
                                         "train.partition",
                                         "train.shuffle",
                                         "train.drop_last",
                                         "train.clip_norm",
                                         "train.early_stopping",
                                         "output.trace",
                                         "output.events",
                                         NULL};

static json_t *describe_servers(const struct job *job) {
    json_t *servers = json_array();
    for (const struct server_spec *spec = job->servers; spec < job->servers + job->server_count; spec++)
        json_array_append_new(servers, json_pack("{s:o, s:f}", "layout", json_hash(spec->layout->hash),
                                                 "schedule_steps", spec->schedule.steps));
    return servers;
}

json_t *checkpoint_metadata(const struct job *job, const json_t *fingerprints, uint64_t steps, bool lost) {
    struct arena scratch = {0};
    const uint64_t epoch_steps =
        job->budget.first_workers > 0 ? job->budget.first_epoch_steps : job->budget.epoch_steps;
    json_t *metadata = json_pack(
        "{s:o, s:O, s:O, s:o, s:I, s:I, s:I, s:I, s:o, s:o, s:b, s:I}", "config",
        json_string_nocheck(config_inline(&scratch, job->settings.config)), "data",
        json_object_get(fingerprints, "data"), "plugins", json_object_get(fingerprints, "plugins"),
        "structure", json_hash(job_structure_hash(job)), "workers", (json_int_t)job->settings.workers,
        "first_workers", (json_int_t)job->budget.first_workers, "epoch_steps", (json_int_t)epoch_steps,
        "steps_before", (json_int_t)job->budget.steps_before, "servers", describe_servers(job), "counts",
        job_worker_counts(job), "lost", lost, "steps", (json_int_t)steps);
    reading_save(&job->reading, metadata);
    arena_free(&scratch);
    return metadata;
}

static bool alike(struct arena *arena, const sspfw_value *then, const sspfw_value *now) {
    return then && now && strcmp(config_inline(arena, then), config_inline(arena, now)) == 0;
}

/* A role's `count`, and a server's `rank` and `init`. */
static bool may_change(const char *key) {
    const char *first = strchr(key, '.'), *last = first ? strchr(first + 1, '.') : NULL;
    if (last && strncmp(key, "roles.", strlen("roles.")) == 0)
        return strcmp(last, ".count") == 0;
    return last && strncmp(key, "servers.", strlen("servers.")) == 0 &&
           (strcmp(last, ".rank") == 0 || strcmp(last, ".init") == 0);
}

/* A plugin's file may move, as when a project is copied to another machine. */
static bool same_plugin(struct arena *arena, const char *key, const sspfw_value *then,
                        const sspfw_value *now) {
    const char *last = strrchr(key, '.');
    return last && strcmp(last, ".plugin") == 0 && then->text && now->text &&
           (strchr(then->text, '/') || strchr(now->text, '/')) &&
           strcmp(path_stem(arena, then->text), path_stem(arena, now->text)) == 0;
}

/* Goes by the keys that the checkpoint has, since a later release may have more. */
static bool compare(struct arena *arena, const char *key, const sspfw_value *then, const sspfw_value *now,
                    struct error *error) {
    if (!then || !now || may_change(key) || same_plugin(arena, key, then, now))
        return true;
    if (then->type == now->type && (then->type == SSPFW_VALUE_SECTION ||
                                    (then->type == SSPFW_VALUE_LIST && then->count == now->count))) {
        for (uint64_t i = 0; i < then->count; i++) {
            const char *name = then->type == SSPFW_VALUE_LIST ? arena_printf(arena, "%u", (unsigned)i)
                                                              : then->items[i]->name;
            if (!compare(arena, arena_printf(arena, "%s.%s", key, name), then->items[i],
                         config_find(now, name), error))
                return false;
        }
        return true;
    }
    return alike(arena, then, now) ||
           refuse_at(error, now, "cannot resume: `%s` is %.300s, and the checkpoint was made with %.300s",
                     key, config_inline(arena, now), config_inline(arena, then));
}

static bool compare_configs(struct resumption *resumption, const struct job *job, const char *text,
                            struct arena *arena, struct error *error) {
    const sspfw_value *then = config_parse(arena, text, CHECKPOINT_FILE, error), *now = job->settings.config;
    if (!then)
        return false;
    for (const char *const *key = fixed_keys; *key; key++)
        if (!compare(arena, *key, config_find(then, *key), config_find(now, *key), error))
            return false;
    for (const char *const *key = budget_keys; *key; key++)
        resumption->budget_changed =
            resumption->budget_changed || !alike(arena, config_find(then, *key), config_find(now, *key));
    const sspfw_value *steps = config_find(then, "train.steps");
    if (steps && steps->type == SSPFW_VALUE_INT && (uint64_t)steps->integer < job->settings.steps)
        resumption->added_steps = job->settings.steps - (uint64_t)steps->integer;
    return true;
}

static bool adopt_servers(struct job *job, const json_t *metadata, struct error *error) {
    if (!json_hash_is(json_object_get(metadata, "structure"), job_structure_hash(job)))
        return refuse(error, "cannot resume: the servers, roles and queues, their order, or what the workers "
                             "open, are not as when the checkpoint was made");
    for (uint32_t i = 0; i < job->server_count; i++) {
        const json_t *then = json_array_get(json_object_get(metadata, "servers"), i);
        struct server_spec *spec = &job->servers[i];
        if (!json_hash_is(json_object_get(then, "layout"), spec->layout->hash))
            return refuse_at(error, spec->model_spec.section,
                             "cannot resume: model `%s` has other tensors than when the checkpoint was made",
                             spec->model_spec.plugin->name);
        spec->schedule.steps = json_number_value(json_object_get(then, "schedule_steps"));
    }
    return true;
}

bool resumption_plan(struct resumption *resumption, struct job *job, const json_t *metadata,
                     const json_t *fingerprints, struct error *error) {
    const char *config = NULL;
    json_int_t workers = 0, first_workers = 0, epoch_steps = 0, steps_before = 0, steps = 0;
    int lost = 0;
    if (json_unpack((json_t *)metadata, "{s:s, s:I, s:I, s:I, s:I, s:b, s:I}", "config", &config, "workers",
                    &workers, "first_workers", &first_workers, "epoch_steps", &epoch_steps, "steps_before",
                    &steps_before, "lost", &lost, "steps", &steps) != 0 ||
        workers < 1 || workers > MAX_WORKERS)
        return refuse(error, "cannot resume: the checkpoint does not say what it is of");
    json_t *counts = job_worker_counts(job);
    *resumption =
        (struct resumption){.old_workers = (uint32_t)workers,
                            .workers_changed = !json_equal(counts, json_object_get(metadata, "counts")),
                            .workers_lost = lost};
    json_decref(counts);
    struct arena scratch = {0};
    const bool same = compare_configs(resumption, job, config, &scratch, error);
    arena_free(&scratch);
    if (!same)
        return false;
    if (!json_same_member(metadata, fingerprints, "data"))
        return refuse_at(error, config_find(job->settings.config, "dataset"),
                         "cannot resume: dataset `%s` has other rows than when the checkpoint was made",
                         job->has_dataset ? job->dataset.instance.plugin->name : "none");
    if (!adopt_servers(job, metadata, error))
        return false;
    if (resumption->workers_changed && job->built_in_role && job->role_count > 1)
        return refuse_at(error, setting(&job->settings, "roles"),
                         "cannot resume with other counts: built-in workers and plugins have unlike budgets");
    job->budget.first_workers =
        (uint32_t)(first_workers || !resumption->workers_changed ? first_workers : workers);
    job->budget.first_epoch_steps = (uint64_t)epoch_steps;
    job->budget.steps_before = (uint64_t)(resumption->workers_changed ? steps : steps_before);
    if (job->budget.first_workers > 0)
        job_count_steps(job);
    return true;
}
