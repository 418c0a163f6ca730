/* sspfw sweep */
#include "core/cli/cli.h"

#include "core/base/files.h"
#include "core/exec/parallel.h"
#include "core/sweep/sweep.h"

int command_sweep(struct arguments *given, struct error *error) {
    const struct sweep_request request = {.config = arguments_config(given, error),
                                          .name = path_stem(&given->arena, given->operands[0]),
                                          .folder = given->out,
                                          .jobs = given->jobs,
                                          .force = given->given & FLAG_FORCE,
                                          .shared = environment_here()};
    if (request.config)
        sweep_run(&request, error);
    return error->status;
}
