/* sspfw check. What it prints is a config: the figures about it are comments. */
#include "core/cli/cli.h"

#include "core/engine/job.h"
#include "core/exec/parallel.h"
#include "core/store/safetensors.h"

#include <inttypes.h>

static void describe_data(const struct job *work, struct arena *arena) {
    const sspfw_data *form = &work->data.form;
    printf("\n# %" PRIu64 " training rows and %" PRIu64 " test rows of shape %s; %" PRIu64 " %s\n",
           work->data.setup.train_rows, work->data.setup.test_rows,
           form->rank ? shape_text(arena, form->rank, form->shape) : shape_text(arena, 1, &form->features),
           form->outputs,
           form->task == SSPFW_CLASSIFICATION ? "classes"
           : form->outputs == 1               ? "target"
                                              : "targets");
    if (work->planned_steps != NO_LIMIT && work->built_in)
        printf("# %" PRIu64 " steps planned, %" PRIu64 " in an epoch\n", work->planned_steps,
               work->epoch_steps);
}

static void describe_model(const struct server_spec *spec, struct arena *arena) {
    const struct layout *plan = spec->plan;
    printf("#\n");
    if (spec->work->named)
        printf("# server `%s`, to which %u of the workers push\n", spec->name, spec->pushers);
    printf("# %-24s %-20s %12s\n", "layer", "output", "parameters");
    for (const struct layer *each = plan->layers; each < plan->layers + plan->layer_count; each++)
        printf("# %-24s %-20s %12" PRIu64 "\n", each->name, shape_text(arena, each->rank, each->shape),
               each->parameters);
    printf("# %-45s %12" PRIu64 "\n", "total", plan->parameters);
}

int command_check(struct arguments *given, struct error *error) {
    const struct environment shared = environment_here();
    const sspfw_value *config = arguments_config(given, error);
    struct job work = {0};
    if (config && job_create(&work, config, path_stem(&given->arena, given->operands[0]), &shared, error) &&
        job_rehearse(&work, error)) {
        config_write(stdout, work.set.config);
        if (work.has_data)
            describe_data(&work, &given->arena);
        for (uint32_t i = 0; i < work.server_count; i++)
            describe_model(&work.servers[i], &given->arena);
    }
    job_destroy(&work);
    return error->status;
}
