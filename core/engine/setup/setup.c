/* Creating and destroying a job. */
#include "core/engine/setup/setup.h"

#include "core/base/minmax.h"
#include "core/data/class_weights.h"
#include "core/data/sampler.h"
#include "core/engine/job/budget.h"
#include "core/engine/setup/memory_estimate.h"
#include "core/engine/setup/stages.h"

/* The rows are read by the schema of the main server's first weights, or else of another server's. */
static void choose_reading(struct job *job, const sspfw_value *section) {
    struct data_reading *reading = &job->reading;
    reading->revision = reading->revision ? reading->revision : SSPFW_REVISION;
    for (uint32_t i = 0; section && reading->revision > 1 && !reading->restored && i < job->server_count;
         i++) {
        const struct server_spec *spec = &job->servers[(job->main_server->index + i) % job->server_count];
        const sspfw_value *use_schema = section_value(spec->tuning, "init_schema");
        if (spec->init && (!use_schema || use_schema->integer) && !reading->initial)
            reading_use_weights(reading, spec->init->text, section->text, &job->arena);
    }
}

static bool read_class_weights(struct job *job, struct error *error) {
    const sspfw_value *given = setting(&job->settings, "train.class_weights");
    if (!given)
        return true;
    if (!job->built_in_role)
        return refuse_at(
            error, given,
            "`train.class_weights` is for the built-in worker, and this job has only worker plugins");
    struct model_spec *model_spec = &job->servers[job->main_server->index].model_spec;
    model_spec->class_weights = class_weights_read(given, &job->dataset, &job->arena, error);
    return model_spec->class_weights != NULL;
}

bool job_create_dataset(struct job *job, struct error *error) {
    const sspfw_value *section = setting(&job->settings, "dataset");
    job->has_dataset = section != NULL;
    choose_reading(job, section);
    return !section ||
           dataset_create(&job->dataset, &job->loader, section, &job->reading, &job->environment, error);
}

static bool load_data(struct job *job, struct error *error) {
    const struct settings *settings = &job->settings;
    job->batch_rows = settings->batch_size;
    if (!job_create_dataset(job, error) || !read_class_weights(job, error))
        return false;
    if (!job->built_in_role)
        return true;
    if (!partition_make(&job->partition, &job->arena, settings, &job->dataset, error))
        return false;

    for (uint32_t worker = 0; worker < settings->built_in_workers; worker++) {
        const struct row_set rows = partition_rows(&job->partition, worker);
        job->budget.epoch_steps += batches_per_pass(settings, &rows);
    }
    job->batch_rows = min_u64(settings->batch_size, job->partition.largest);
    return true;
}

static uint32_t default_workers(const sspfw_value *unchecked, const struct environment *environment) {
    const sspfw_value *shards = config_find(unchecked, "executor.shards");
    const sspfw_value *servers = config_find(unchecked, "servers");
    double serving = shards && shards->number >= 1 ? shards->number : 1;
    for (uint64_t i = 0; servers && i < servers->count; i++) {
        const double after = section_number(servers->items[i], "rank", 0) + 1;
        serving = after > serving ? after : serving;
    }
    return environment->ranks == 0        ? environment->cores
           : environment->ranks > serving ? environment->ranks - (uint32_t)serving
                                          : 1;
}

bool job_read_config(struct job *job, const sspfw_value *unchecked, const char *name,
                     const struct environment *environment, struct error *error) {
    if (!settings_read(&job->settings, &job->arena, unchecked, &job->loader, name,
                       default_workers(unchecked, environment), error))
        return false;
    job->environment = *environment;
    job->environment.seed = job->settings.seed;
    job->delay = delay_read(&job->settings);
    return servers_read(job, error) && policies_read(job, error) && roles_read(job, error);
}

static bool has_worker_plugins(const struct job *job) {
    return !job->built_in_role || job->role_count > 1;
}

/* A job for MPI may be checked on a smaller machine than it needs, unless worker plugins want its weights. */
static bool make_weights_if_they_fit(struct job *job, struct error *error) {
    job->has_no_values =
        job_checks_for_mpi(job) && !has_worker_plugins(job) && !memory_check(job, &(struct error){0});
    return (job->has_no_values || memory_check(job, error)) && servers_make_initial_weights(job, error);
}

bool job_create(struct job *job, const sspfw_value *unchecked, const char *name,
                const struct environment *environment, struct error *error) {
    if (!job_read_config(job, unchecked, name, environment, error) ||
        (!environment->replays &&
         !conditions_read(&job->conditions, &job->arena, &job->settings, job->settings.population, error)) ||
        !load_data(job, error))
        return false;
    job_count_steps(job);
    job->data_bytes = memory_in_use();
    /* What worker plugins need is known only once they have been given the first weights. */
    const bool has_plugins = has_worker_plugins(job);
    return servers_create_models(job, error) && (!has_plugins || make_weights_if_they_fit(job, error)) &&
           roles_inspect_plugins(job, error) && policies_finish_setup(job, error) &&
           servers_finish_setup(job, error) &&
           (has_plugins ? memory_check(job, error) : make_weights_if_they_fit(job, error));
}

void job_free_initial_weights(struct job *job) {
    for (struct server_spec *spec = job->servers; spec < job->servers + job->server_count; spec++)
        if (!spec->opened_by_plugin) {
            arena_free(&spec->initial_arena);
            spec->initial = (struct parameters){0};
        }
}

void job_destroy(struct job *job) {
    for (uint32_t i = 0; i < job->server_count; i++) {
        model_destroy(&job->servers[i].model);
        arena_free(&job->servers[i].initial_arena);
    }
    dataset_destroy(&job->dataset);
    json_decref(job->reading.initial);
    loader_close(&job->loader);
    arena_free(&job->arena);
}
