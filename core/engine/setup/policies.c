/* What each server's policy asks of the job: slots, timers, extra vectors and metrics. */
#include "core/base/minmax.h"
#include "core/engine/setup/stages.h"
#include "core/store/tables.h"

static bool check_keys_for_choosing(const struct job *job, const struct server_spec *spec,
                                    struct error *error) {
    static const char *const of_each_worker[] = {"train.epochs", "train.steps_per_worker", "train.tolerance"};
    const sspfw_value *roles = setting(&job->settings, "roles");
    if (roles || job->has_named_servers)
        return refuse_at(error, spec->policy_section,
                         "policy `%s` chooses who computes, so it cannot be used with `%s`",
                         spec->policy->name, roles ? "roles" : "servers");
    for (size_t i = 0; i < sizeof of_each_worker / sizeof *of_each_worker; i++)
        if (setting(&job->settings, of_each_worker[i]))
            return refuse_at(error, setting(&job->settings, of_each_worker[i]),
                             "`%s` is for workers that all compute, and policy `%s` chooses who does; use "
                             "`train.rounds`, `train.steps` or `train.seconds`",
                             of_each_worker[i], spec->policy->name);
    return true;
}

static bool count_slots(struct job *job, const struct server_spec *spec, struct error *error) {
    struct settings *settings = &job->settings;
    const sspfw_policy *policy = &spec->policy->as.policy;
    if (!policy->max_active)
        return true;
    struct instance instance;
    instance_start(&instance, spec->policy, spec->policy_section, 0, &job->environment);
    const uint32_t wanted = policy->max_active(&instance.host, settings->population);
    const bool ok = instance_check_setup(&instance, error);
    instance_stop(&instance);
    settings->workers = (uint32_t)min_u64(wanted, settings->population);
    return ok && (wanted > 0 || refuse_at(error, spec->policy_section, "policy `%s` lets no worker be active",
                                          spec->policy->name));
}

bool policies_read(struct job *job, struct error *error) {
    for (struct server_spec *spec = job->servers; spec < job->servers + job->server_count; spec++) {
        const sspfw_policy *policy = &spec->policy->as.policy;
        spec->chooses = policy->choose != NULL;
        spec->answer_extras = policy->answer_extras;
        spec->push_extras = policy->push_extras;
        spec->own_vectors =
            policy->own_vectors + (spec->chooses && job->settings.compression == COMPRESSION_TOPK);
        job->has_timers = job->has_timers || policy->timer;
        if (spec->chooses && !(check_keys_for_choosing(job, spec, error) && count_slots(job, spec, error)))
            return false;
    }
    return true;
}

static bool add_metrics(struct job *job, struct server_spec *spec, struct error *error) {
    spec->first_metric = job->metric_count;
    for (const char *const *name = spec->policy->as.policy.metrics; name && *name; name++) {
        const char *column =
            job->has_named_servers ? arena_printf(&job->arena, "%s_%s", spec->name, *name) : *name;
        const char *problem = !config_is_name(*name) ? CONFIG_NAME_RULE
                              : metrics_have_column(column) || job_metric(job, column) != NONE
                                  ? "metrics.csv has that column already"
                              : spec->metric_count == MAX_POLICY_METRICS || job->metric_count == MAX_METRICS
                                  ? "there are too many"
                                  : NULL;
        if (problem)
            return refuse_at(error, spec->policy_section, "policy `%s` cannot have a metric `%s`: %s",
                             spec->policy->name, *name, problem);
        job->metrics[job->metric_count++] = (struct metric_spec){.name = column};
        spec->metric_count++;
    }
    return true;
}

static void list_tensors(struct job *job, struct server_spec *spec) {
    const struct layout *layout = spec->layout;
    sspfw_bounds *bounds = arena_alloc(&job->arena, layout->tensor_count, sizeof *bounds);
    for (const struct tensor *tensor = layout->tensors; tensor < layout->tensors + layout->tensor_count;
         tensor++)
        if (!tensor_is_buffer(tensor))
            bounds[spec->tensor_count++] =
                (sspfw_bounds){tensor->declared.name, tensor->offset, tensor->extent};
    spec->tensors = bounds;
}

bool policies_finish_setup(struct job *job, struct error *error) {
    for (struct server_spec *spec = job->servers; spec < job->servers + job->server_count; spec++) {
        if (spec->opened_by_plugin && spec->answer_extras + spec->push_extras > 0)
            return refuse_at(error, spec->policy_section,
                             "policy `%s` sends extra vectors, so worker plugins cannot open its server",
                             spec->policy->name);
        if (!add_metrics(job, spec, error))
            return false;
        list_tensors(job, spec);
    }
    return true;
}
