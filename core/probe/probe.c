/* Which plugins a job has, and the order of their checks. One is not blamed for the faults of another. */
#include "core/probe/probe.h"

#include "core/engine/setup/setup.h"
#include "core/os/parallel.h"
#include "core/probe/kinds.h"

/* Policies and workers may have optimizers among their options, so the whole config is searched. */
static bool probe_optimizers(struct findings *found, const struct job *work, const sspfw_value *value,
                             const char *key) {
    const bool may_be_one = value->type == SSPFW_VALUE_SECTION && value->text && config_find(value, "lr");
    const struct plugin *source = may_be_one ? loader_find(&work->loader, value->text) : NULL;
    if (source && source->kind == SSPFW_KIND_OPTIMIZER) {
        findings_begin(found, source,
                       value == work->main_server->optimizer_section && !work->has_named_servers ? NULL
                                                                                                 : key);
        return probe_optimizer(found, source, value, &work->environment);
    }
    bool sound = true;
    for (uint64_t i = 0; i < value->count; i++) {
        const sspfw_value *item = value->items[i];
        const char *inner =
            item->name ? arena_printf(&found->arena, "%s%s%s", key, *key ? "." : "", item->name) : key;
        sound = probe_optimizers(found, work, item, inner) && sound;
    }
    return sound;
}

static void probe_job(struct findings *found, const struct job *work) {
    if (work->has_dataset)
        findings_begin(found, work->dataset.instance.plugin, NULL);
    const bool sound_data = !work->has_dataset || probe_dataset(found, &work->dataset);
    const bool sound_optimizers = probe_optimizers(found, work, work->settings.config, "");
    for (const struct server_spec *spec = work->servers; spec < work->servers + work->server_count; spec++) {
        const char *key =
            work->has_named_servers ? arena_printf(&found->arena, "servers.%s", spec->name) : NULL;
        findings_begin(found, spec->model_spec.plugin, key);
        if (sound_data || !spec->uses_dataset)
            probe_model(found, spec);
        else
            findings_skip(found, "all checks", "mend the dataset first");
        findings_begin(found, spec->policy, key);
        if (sound_optimizers)
            probe_policy(found, spec);
        else
            findings_skip(found, "all checks", "mend the optimizer first");
    }
    if (work->settings.built_in_workers < work->settings.workers)
        probe_workers(found, work);
}

bool probe_plugins(FILE *stream, const sspfw_value *config, struct error *error) {
    struct environment shared = environment_here();
    shared.redzones = true;
    struct findings found = {.stream = stream};
    struct job work = {0};
    if (job_create(&work, config, "check", &shared, error) && job_dry_run(&work, error)) {
        loader_warn_of_stale(&work.loader);
        probe_job(&found, &work);
    }
    job_destroy(&work);
    arena_free(&found.arena);
    if (found.faults > 0)
        return fail(error, "%u of %u checks found a fault", found.faults, found.checks);
    return error->status == STATUS_DONE;
}
