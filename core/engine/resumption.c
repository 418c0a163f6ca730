/* Comparing a job with the one that wrote a checkpoint. */
#include "core/engine/resumption.h"

#include "core/base/hash.h"
#include "core/engine/trained.h"

#include <string.h>

static const char *const budget_keys[] = {"train.epochs", "train.steps_per_worker", "train.steps",
                                          "train.seconds", NULL};

/* The dataset is not among them: its rows are compared instead, so its files may move. */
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

/* As arguments for --set. */
static json_t *describe_workers(const struct job *work) {
    if (!setting(&work->set, "roles"))
        return json_pack("[o]", json_sprintf("workers=%u", work->set.workers));
    json_t *counts = json_array();
    for (const struct role_spec *role = work->roles; role < work->roles + work->role_count; role++)
        json_array_append_new(counts, json_sprintf("roles.%s.count=%u", role->name, role->count));
    return counts;
}

static uint64_t with_name(uint64_t hash, const char *name, uint64_t number) {
    return hash_bytes(&number, sizeof number, hash_bytes(name, strlen(name), hash));
}

/* Of the servers, roles and queues in their order, and of what each role opens. */
static uint64_t hash_structure(const struct job *work) {
    uint64_t hash = 0;
    for (uint32_t i = 0; i < work->server_count; i++)
        hash = with_name(hash, work->servers[i].name, 0);
    for (uint32_t i = 0; i < work->role_count; i++)
        hash = with_name(hash, work->roles[i].name, work->roles[i].opened);
    for (uint32_t i = 0; i < work->queue_count; i++)
        hash = with_name(hash, work->queues[i].name, 0);
    return hash;
}

static json_t *describe_servers(const struct job *work) {
    json_t *servers = json_array();
    for (const struct server_spec *spec = work->servers; spec < work->servers + work->server_count; spec++)
        json_array_append_new(servers, json_pack("{s:o, s:f}", "layout", json_hash(spec->plan->hash),
                                                 "schedule_steps", spec->rates.steps));
    return servers;
}

static json_t *job_extent(const struct job *work) {
    struct arena scratch = {0};
    json_t *assignments = describe_workers(work);
    for (const char *const *key = budget_keys; *key; key++)
        json_array_append_new(
            assignments,
            json_sprintf("%s=%s", *key, config_inline(&scratch, config_find(work->set.config, *key))));
    arena_free(&scratch);
    return assignments;
}

json_t *job_fingerprints(const struct job *work, struct error *error) {
    uint64_t data = 0, first = 0;
    for (const struct server_spec *spec = work->servers; spec < work->servers + work->server_count; spec++)
        first = with_name(first, spec->name, parameters_hash(&spec->first, spec->plan));
    if (work->has_data && !dataset_fingerprint(&work->data, &work->shared, &data, error))
        return NULL;
    struct arena scratch = {0};
    json_t *plugins = json_object();
    for (const struct plugin *source = work->plugins.opened; source; source = source->next)
        json_object_set_new(plugins, path_stem(&scratch, source->path), json_hash(source->hash));
    const char *config = config_inline(&scratch, work->set.config);
    json_t *prints =
        json_pack("{s:s, s:o, s:o, s:o, s:o, s:o}", "release", PACKAGE_VERSION, "config",
                  json_hash(hash_bytes(config, strlen(config), 0)), "data", json_hash(data), "first_weights",
                  json_hash(first), "plugins", plugins, "extent", job_extent(work));
    arena_free(&scratch);
    return prints;
}

json_t *resumption_facts(const struct job *work, const json_t *prints, uint64_t steps, bool lost) {
    struct arena scratch = {0};
    const uint64_t epoch_steps = work->first_workers > 0 ? work->first_epoch_steps : work->epoch_steps;
    json_t *facts =
        json_pack("{s:o, s:O, s:O, s:o, s:I, s:I, s:I, s:I, s:o, s:o, s:b, s:I}", "config",
                  json_string_nocheck(config_inline(&scratch, work->set.config)), "data",
                  json_object_get(prints, "data"), "plugins", json_object_get(prints, "plugins"), "structure",
                  json_hash(hash_structure(work)), "workers", (json_int_t)work->set.workers, "first_workers",
                  (json_int_t)work->first_workers, "epoch_steps", (json_int_t)epoch_steps, "steps_before",
                  (json_int_t)work->steps_before, "servers", describe_servers(work), "counts",
                  describe_workers(work), "lost", lost, "steps", (json_int_t)steps);
    arena_free(&scratch);
    return facts;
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

static bool compare_configs(struct resumption *how, const struct job *work, const char *text,
                            struct arena *arena, struct error *error) {
    const sspfw_value *then = config_parse(arena, text, CHECKPOINT_FILE, error), *now = work->set.config;
    if (!then)
        return false;
    for (const char *const *key = fixed_keys; *key; key++)
        if (!compare(arena, *key, config_find(then, *key), config_find(now, *key), error))
            return false;
    for (const char *const *key = budget_keys; *key; key++)
        how->reopened = how->reopened || !alike(arena, config_find(then, *key), config_find(now, *key));
    const sspfw_value *steps = config_find(then, "train.steps");
    if (steps && steps->type == SSPFW_VALUE_INT && (uint64_t)steps->integer < work->set.steps)
        how->added_steps = work->set.steps - (uint64_t)steps->integer;
    return true;
}

static bool adopt_servers(struct job *work, const json_t *facts, struct error *error) {
    if (!json_hash_is(json_object_get(facts, "structure"), hash_structure(work)))
        return refuse(error, "cannot resume: the servers, roles and queues, their order, or what the workers "
                             "open, are not as when the checkpoint was made");
    for (uint32_t i = 0; i < work->server_count; i++) {
        const json_t *then = json_array_get(json_object_get(facts, "servers"), i);
        struct server_spec *spec = &work->servers[i];
        if (!json_hash_is(json_object_get(then, "layout"), spec->plan->hash))
            return refuse_at(error, spec->recipe.section,
                             "cannot resume: model `%s` has other tensors than when the checkpoint was made",
                             spec->recipe.source->name);
        spec->rates.steps = json_number_value(json_object_get(then, "schedule_steps"));
    }
    return true;
}

bool resumption_plan(struct resumption *how, struct job *work, const json_t *facts, const json_t *prints,
                     struct error *error) {
    const char *config = NULL;
    json_int_t workers = 0, first_workers = 0, epoch_steps = 0, steps_before = 0, steps = 0;
    int lost = 0;
    if (json_unpack((json_t *)facts, "{s:s, s:I, s:I, s:I, s:I, s:b, s:I}", "config", &config, "workers",
                    &workers, "first_workers", &first_workers, "epoch_steps", &epoch_steps, "steps_before",
                    &steps_before, "lost", &lost, "steps", &steps) != 0 ||
        workers < 1 || workers > MAX_WORKERS)
        return refuse(error, "cannot resume: the checkpoint does not say what it is of");
    json_t *counts = describe_workers(work);
    *how = (struct resumption){.old_workers = (uint32_t)workers,
                               .new_workers = !json_equal(counts, json_object_get(facts, "counts")),
                               .lost = lost};
    json_decref(counts);
    struct arena scratch = {0};
    const bool same = compare_configs(how, work, config, &scratch, error);
    arena_free(&scratch);
    if (!same)
        return false;
    if (!json_equal(json_object_get(facts, "data"), json_object_get(prints, "data")))
        return refuse_at(error, config_find(work->set.config, "dataset"),
                         "cannot resume: dataset `%s` has other rows than when the checkpoint was made",
                         work->has_data ? work->data.plugin.source->name : "none");
    if (!adopt_servers(work, facts, error))
        return false;
    if (how->new_workers && work->built_in && work->role_count > 1)
        return refuse_at(error, setting(&work->set, "roles"),
                         "cannot resume with other counts: built-in workers and plugins have unlike budgets");
    work->first_workers = (uint32_t)(first_workers || !how->new_workers ? first_workers : workers);
    work->first_epoch_steps = (uint64_t)epoch_steps;
    work->steps_before = (uint64_t)(how->new_workers ? steps : steps_before);
    if (work->first_workers > 0)
        job_count_steps(work);
    return true;
}
