/* sspfw sweep */
#include "core/sweep/sweep.h"
#include "core/cli/cli.h"

int command_sweep(struct arguments *arguments, struct error *error) {
    const struct sweep_request request = {.config = arguments_config(arguments, error),
                                          .config_path = arguments->operands[0],
                                          .folder = arguments->out,
                                          .jobs = arguments->jobs,
                                          .force = arguments->given & FLAG_FORCE,
                                          .environment = environment_here()};
    if (request.config)
        sweep_run(&request, error);
    return error->status;
}
