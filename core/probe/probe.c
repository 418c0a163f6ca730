/* Finds a job's plugins, and orders their checks so that none is blamed for another's faults. */
#include "core/probe/probe.h"

#include "core/engine/setup/setup.h"
#include "core/os/parallel.h"
#include "core/probe/checks.h"

/* Policies and workers may have optimizers among their options, so the whole config is searched. */
static bool probe_optimizers(struct findings *findings, const struct job *job, const sspfw_value *value,
                             const char *key) {
    const bool may_be_optimizer =
        value->type == SSPFW_VALUE_SECTION && value->text && config_find(value, "lr");
    const struct plugin *plugin = may_be_optimizer ? loader_find(&job->loader, value->text) : NULL;
    if (plugin && plugin->kind == SSPFW_KIND_OPTIMIZER) {
        findings_begin(findings, plugin,
                       value == job->main_server->optimizer_section && !job->has_named_servers ? NULL : key);
        return probe_optimizer(findings, plugin, value, &job->environment);
    }
    bool ok = true;
    for (uint64_t i = 0; i < value->count; i++) {
        const sspfw_value *item = value->items[i];
        const char *inner =
            item->name ? arena_printf(&findings->arena, "%s%s%s", key, *key ? "." : "", item->name) : key;
        ok = probe_optimizers(findings, job, item, inner) && ok;
    }
    return ok;
}

static void probe_job(struct findings *findings, const struct job *job) {
    if (job->has_dataset)
        findings_begin(findings, job->dataset.instance.plugin, NULL);
    const bool dataset_ok = !job->has_dataset || probe_dataset(findings, &job->dataset);
    const bool optimizers_ok = probe_optimizers(findings, job, job->settings.config, "");
    for (const struct server_spec *spec = job->servers; spec < job->servers + job->server_count; spec++) {
        const char *key =
            job->has_named_servers ? arena_printf(&findings->arena, "servers.%s", spec->name) : NULL;
        findings_begin(findings, spec->model_spec.plugin, key);
        if (dataset_ok || !spec->uses_dataset)
            probe_model(findings, spec);
        else
            findings_skip(findings, "all checks", "mend the dataset first");
        findings_begin(findings, spec->policy, key);
        if (optimizers_ok)
            probe_policy(findings, spec);
        else
            findings_skip(findings, "all checks", "mend the optimizer first");
    }
    if (job->settings.built_in_workers < job->settings.workers)
        probe_workers(findings, job);
}

bool probe_plugins(FILE *stream, const sspfw_value *config, uint64_t timeout_seconds, struct error *error) {
    struct environment environment = environment_here();
    environment.redzones = true;
    struct findings findings = {.stream = stream};
    struct job job = {0};
    watchdog_start(&findings, timeout_seconds);
    if (job_create(&job, config, "check", &environment, error) && job_dry_run(&job, error)) {
        watchdog_reset();
        loader_warn_of_stale(&job.loader);
        probe_job(&findings, &job);
    }
    job_destroy(&job);
    watchdog_stop();
    arena_free(&findings.arena);
    if (findings.faults > 0)
        return fail(error, "%u of %u checks found a fault", findings.faults, findings.checks);
    return error->status == STATUS_DONE;
}
