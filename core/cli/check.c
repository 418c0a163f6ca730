/* sspfw check. What it prints is a config: the figures about it are comments. */
#include <inttypes.h>

#include "core/base/files.h"
#include "core/base/log.h"
#include "core/cli/cli.h"
#include "core/engine/job/placement.h"
#include "core/engine/setup/memory_estimate.h"
#include "core/engine/setup/setup.h"
#include "core/store/safetensors.h"
#include "core/sweep/sweep.h"

static void describe_data(const struct job *job, struct arena *arena) {
    const sspfw_data *row_format = &job->dataset.row_format;
    printf("\n# %" PRIu64 " training rows and %" PRIu64 " test rows of shape %s; %" PRIu64 " %s\n",
           job->dataset.setup.train_rows, job->dataset.setup.test_rows,
           row_format->rank ? shape_text(arena, row_format->rank, row_format->shape)
                            : shape_text(arena, 1, &row_format->features),
           row_format->outputs,
           row_format->task == SSPFW_CLASSIFICATION ? "classes"
           : row_format->outputs == 1               ? "target"
                                                    : "targets");
    if (row_format->vocabulary)
        printf("# the inputs are tokens below %" PRIu64 "\n", row_format->vocabulary);
    if (row_format->positions)
        printf("# a row has a class for each of %" PRIu64 " positions\n", row_format->positions);
    if (job->budget.planned_steps != NO_LIMIT && job->built_in_role)
        printf("# %" PRIu64 " steps planned, %" PRIu64 " in an epoch\n", job->budget.planned_steps,
               job->budget.epoch_steps);
}

static void describe_model(const struct server_spec *spec, struct arena *arena) {
    const struct layout *layout = spec->layout;
    printf("#\n");
    if (spec->job->has_named_servers)
        printf("# server `%s`, to which %u of the workers push\n", spec->name, spec->pushers);
    printf("# %-24s %-20s %12s\n", "layer", "output", "parameters");
    for (const struct layer *each = layout->layers; each < layout->layers + layout->layer_count; each++)
        printf("# %-24s %-20s %12" PRIu64 "\n", each->name, shape_text(arena, each->rank, each->shape),
               each->parameters);
    printf("# %-45s %12" PRIu64 "\n", "total", layout->parameters);
    if (spec->groups.frozen_parameters > 0)
        printf("# %-45s %12" PRIu64 "\n# %-45s %12" PRIu64 "\n", "frozen", spec->groups.frozen_parameters,
               "trained", layout->parameters - spec->groups.frozen_parameters);
}

/* Leaves out the parts that would show as 0 MB. */
static void describe_process(const struct job *job, const char *name, struct process_share share,
                             struct arena *arena) {
    const struct memory_estimate estimate = memory_estimate(job, share);
    const double total = memory_total(&estimate), available = (double)memory_available();
    printf("#\n# %-45s %12s\n", arena_printf(arena, "memory of %s", name), memory_text(arena, total));
    for (int part = 0; part < MEMORY_PARTS; part++)
        if (estimate.bytes[part] > 0.5e6)
            printf("#   %-43s %12s\n", memory_part_name((enum memory_part)part),
                   memory_text(arena, estimate.bytes[part]));
    if (total > available)
        log_warning("%s would not fit in the %s that a process may use here", name,
                    memory_text(arena, available));
}

/* Followers that host only shards are alike, so the first stands for all. */
static void describe_memory(const struct job *job, struct arena *arena) {
    if (!job_checks_for_mpi(job)) {
        describe_process(job, "the run", (struct process_share){SINGLE_PROCESS, 0, job->settings.workers},
                         arena);
        return;
    }
    const uint32_t serving = job->serving_ranks;
    for (uint32_t rank = 0; rank < serving && (rank < 2 || job->has_named_servers); rank++)
        describe_process(job,
                         rank == 1 && serving > 2 && !job->has_named_servers
                             ? arena_printf(arena, "each of ranks 1 to %u", serving - 1)
                             : arena_printf(arena, "rank %u", rank),
                         (struct process_share){.rank = rank}, arena);
    for (const struct role_spec *role = job->roles; role < job->roles + job->role_count; role++)
        describe_process(job,
                         job->role_count == 1 ? "a rank with one worker"
                                              : arena_printf(arena, "a rank with one `%s`", role->name),
                         (struct process_share){serving, role->first, 1}, arena);
}

int command_check(struct arguments *arguments, struct error *error) {
    const struct environment environment = {.cores = cores_available(), .only_checks = true};
    const sspfw_value *config = arguments_config(arguments, error);
    struct job job = {0};
    if (config &&
        job_create(&job, config, path_stem(&arguments->arena, arguments->operands[0]), &environment, error) &&
        job_dry_run(&job, error) &&
        sweep_check(&(struct sweep_request){config, arguments->operands[0], .environment = environment},
                    error)) {
        loader_warn_of_stale(&job.loader);
        config_write(stdout, job.settings.config);
        if (job.has_dataset)
            describe_data(&job, &arguments->arena);
        for (uint32_t i = 0; i < job.server_count; i++)
            describe_model(&job.servers[i], &arguments->arena);
        describe_memory(&job, &arguments->arena);
    }
    job_destroy(&job);
    return error->status;
}
