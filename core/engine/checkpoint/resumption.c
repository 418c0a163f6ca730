/* Comparing a job with the one that wrote a checkpoint. */
#include "core/engine/checkpoint/resumption.h"

#include "core/data/row_format.h"
#include "core/data/unseen.h"
#include "core/engine/checkpoint/config_changes.h"
#include "core/engine/checkpoint/fingerprints.h"
#include "core/engine/checkpoint/state.h"
#include "core/engine/job/budget.h"
#include "core/store/folder.h"
#include "core/store/json.h"
#include "core/store/safetensors.h"

static json_t *describe_servers(const struct job *job) {
    json_t *servers = json_array();
    for (const struct server_spec *spec = job->servers; spec < job->servers + job->server_count; spec++)
        json_array_append_new(servers, json_pack("{s:o, s:f, s:b}", "layout", json_hash(spec->layout->hash),
                                                 "schedule_steps", spec->schedule.steps, "counts_rounds",
                                                 spec->schedule.counts_rounds));
    return servers;
}

/* A dataset hands on the schema of the first weights, so one copy of a long schema serves as both. */
static void save_reading(struct checkpoint *checkpoint, const struct job *job) {
    const char *schema = dataset_long_schema(&job->dataset);
    reading_save(&job->reading, checkpoint->metadata);
    if (schema)
        archive_array(checkpoint_part(checkpoint, SCHEMA_TENSOR), (void *)schema, strlen(schema));
    if (schema && job->reading.initial)
        json_object_set_new(checkpoint->metadata, "initial_data",
                            json_pack("{s:o}", "data", row_format_to_json(&job->dataset.row_format)));
}

void resumption_save(struct checkpoint *checkpoint, const struct job *job, const json_t *fingerprints,
                     uint64_t steps, bool workers_lost) {
    struct arena scratch = {0};
    const uint64_t epoch_steps =
        job->budget.first_workers > 0 ? job->budget.first_epoch_steps : job->budget.epoch_steps;
    checkpoint->metadata = json_pack(
        "{s:o, s:O, s:O, s:o, s:I, s:I, s:I, s:I, s:o, s:o, s:b, s:I}", "config",
        json_string_nocheck(config_inline(&scratch, job->settings.config)), "data",
        json_object_get(fingerprints, "data"), "plugins", json_object_get(fingerprints, "plugins"),
        "structure", json_hash(job_structure_hash(job)), "workers", (json_int_t)job->settings.population,
        "first_workers", (json_int_t)job->budget.first_workers, "epoch_steps", (json_int_t)epoch_steps,
        "steps_before", (json_int_t)job->budget.steps_before, "servers", describe_servers(job), "counts",
        job_worker_counts(job), "lost", workers_lost, "steps", (json_int_t)steps);
    save_reading(checkpoint, job);
    arena_free(&scratch);
    checkpoint->needs_format_2 |= job->built_in_role && job->main_server->sparse;
    if (job->partition.first_epoch == 0 && !job->partition.unseen)
        return;
    checkpoint->needs_format_2 = true;
    json_object_set_new(checkpoint->metadata, "first_epoch",
                        json_integer((json_int_t)job->partition.first_epoch));
    if (job->partition.unseen)
        archive_array(checkpoint_part(checkpoint, "unseen"), job->partition.unseen,
                      job->dataset.setup.train_rows);
}

static bool compare_configs(struct resumption *resumption, const struct job *job, const sspfw_value *then,
                            struct error *error) {
    const sspfw_value *now = job->settings.config;
    if (!refuse_config_changes(then, job, error))
        return false;
    for (const char *const *key = budget_keys; *key; key++)
        resumption->budget_changed = resumption->budget_changed || config_key_changed(then, now, *key);
    const sspfw_value *steps = config_find(then, "train.steps");
    if (steps && steps->type == SSPFW_VALUE_INT && (uint64_t)steps->integer < job->settings.steps)
        resumption->added_steps = job->settings.steps - (uint64_t)steps->integer;
    return true;
}

static bool adopt_servers(struct resumption *resumption, struct job *job, const json_t *metadata,
                          const sspfw_value *config, struct error *error) {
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
        const sspfw_value *section =
            job->has_named_servers ? config_find(config_find(config, "servers"), spec->name) : config;
        spec->schedule.counts_rounds = json_is_true(json_object_get(then, "counts_rounds"));
        if (config_key_changed(section, spec->section, "schedule.steps"))
            resumption->schedule_changed = true;
        else
            spec->schedule.steps = json_number_value(json_object_get(then, "schedule_steps"));
    }
    return true;
}

static void load_unseen(struct partition *partition, struct arena *arena, const struct settings *settings,
                        struct checkpoint *checkpoint, uint64_t rows) {
    partition->first_epoch =
        (uint64_t)json_integer_value(json_object_get(checkpoint->metadata, "first_epoch"));
    struct archive *part = checkpoint_part(checkpoint, "unseen");
    if (part->size == 0)
        return;
    archive_bytes(part, partition->unseen = arena_alloc(arena, rows, 1), rows);
    unseen_assign(partition, arena, settings, rows);
}

/* Makes the partition of the former workers again, to find where each of them stood. */
static bool carry_over_position(struct job *job, struct checkpoint *checkpoint, uint32_t former_workers,
                                struct arena *scratch, struct error *error) {
    const uint64_t rows = job->dataset.setup.train_rows;
    struct settings former = job->settings;
    former.workers = former.built_in_workers = former_workers;
    struct partition former_partition;
    if (!partition_make(&former_partition, scratch, &former, &job->dataset, error))
        return false;
    load_unseen(&former_partition, scratch, &former, checkpoint, rows);
    uint64_t *steps = arena_alloc(scratch, former_workers, sizeof *steps);
    for (uint32_t worker = 0; worker < former_workers; worker++)
        steps[worker] = stored_worker_load(checkpoint, worker).steps;
    unseen_count(&job->partition, &job->arena, &former_partition, &former, steps, rows);
    if (job->partition.unseen)
        unseen_assign(&job->partition, &job->arena, &job->settings, rows);
    return true;
}

static bool plan(struct resumption *resumption, struct job *job, struct checkpoint *checkpoint,
                 const json_t *fingerprints, struct arena *scratch, struct error *error) {
    json_t *metadata = checkpoint->metadata;
    const char *text = NULL;
    json_int_t workers = 0, first_workers = 0, epoch_steps = 0, steps_before = 0, steps = 0;
    int lost = 0;
    if (json_unpack(metadata, "{s:s, s:I, s:I, s:I, s:I, s:b, s:I}", "config", &text, "workers", &workers,
                    "first_workers", &first_workers, "epoch_steps", &epoch_steps, "steps_before",
                    &steps_before, "lost", &lost, "steps", &steps) != 0 ||
        workers < 1 || workers > MAX_WORKERS)
        return refuse(error, "cannot resume: the checkpoint does not say what it is of");
    json_t *counts = job_worker_counts(job);
    resumption->old_workers = (uint32_t)workers;
    resumption->workers_changed = !json_equal(counts, json_object_get(metadata, "counts"));
    resumption->workers_lost = lost;
    json_decref(counts);
    /* The rows of a run that has once restarted its epoch cannot be accounted for. */
    resumption->restarts_epoch |= steps_before > 0 && !json_object_get(metadata, "first_epoch");
    const sspfw_value *config = config_parse(scratch, text, CHECKPOINT_FILE, error);
    if (!config || !compare_configs(resumption, job, config, error))
        return false;
    if (!json_same_member(metadata, fingerprints, "data"))
        return refuse_at(error, config_find(job->settings.config, "dataset"),
                         "cannot resume: dataset `%s` has other rows%s than when the checkpoint was made",
                         job->has_dataset ? job->dataset.instance.plugin->name : "none",
                         job->partition.file_hash ? ", or the file of `train.partition` other numbers," : "");
    if (!adopt_servers(resumption, job, metadata, config, error))
        return false;
    if (resumption->workers_changed && job->main_server->chooses)
        return refuse_at(
            error, setting(&job->settings, "workers"),
            "cannot resume with other `workers` than %u: under policy `%s` they are the clients, each "
            "with rows and state of its own",
            resumption->old_workers, job->main_server->policy->name);
    if (resumption->workers_changed && job->built_in_role && job->role_count > 1)
        return refuse_at(error, setting(&job->settings, "roles"),
                         "cannot resume with other counts: built-in workers and plugins have unlike budgets");
    job->budget.first_workers =
        (uint32_t)(first_workers || !resumption->workers_changed ? first_workers : workers);
    job->budget.first_epoch_steps = (uint64_t)epoch_steps;
    job->budget.steps_before = (uint64_t)(resumption->workers_changed ? steps : steps_before);
    if (job->built_in_role && !resumption->workers_changed)
        load_unseen(&job->partition, &job->arena, &job->settings, checkpoint, job->dataset.setup.train_rows);
    else if (job->built_in_role && !resumption->restarts_epoch &&
             !carry_over_position(job, checkpoint, resumption->old_workers, scratch, error))
        return false;
    if (job->budget.first_workers > 0)
        job_count_steps(job);
    return true;
}

bool resumption_plan(struct resumption *resumption, struct job *job, struct checkpoint *checkpoint,
                     const json_t *fingerprints, struct error *error) {
    struct arena scratch = {0};
    const bool ok = plan(resumption, job, checkpoint, fingerprints, &scratch, error);
    arena_free(&scratch);
    return ok;
}

void resumption_describe(const struct resumption *resumption, const struct job *job,
                         const struct checkpoint *checkpoint, json_t *header) {
    if (resumption->workers_lost)
        json_object_set_new(header, "lost", json_true());
    if (resumption->workers_changed && !resumption->restarts_epoch)
        json_object_set_new(header, "continues_epoch", json_true());
    if (!resumption->schedule_changed)
        return;
    json_object_set(header, "servers_before", json_object_get(checkpoint->metadata, "servers"));
    json_object_set_new(header, "servers", describe_servers(job));
}
