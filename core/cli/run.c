/* sspfw run */
#include "core/cli/training.h"

#include "core/exec/executors.h"
#include "core/exec/parallel.h"

/* --force clears the folder, and the user's own config or first weights may be in it under those very names.
 */
static bool check_inputs_survive(arguments *given, const job *work, failure *error) {
    const sspfw_value *init = setting(&work->set, "train.init");
    const char *const inputs[][2] = {{given->operands[0], CONFIG_FILE},
                                     {init ? init->text : "", WEIGHTS_FILE}};
    for (size_t i = 0; given->out && i < sizeof inputs / sizeof *inputs; i++) {
        if (path_same(inputs[i][0], arena_format(&given->memory, "%s/%s", given->out, inputs[i][1])))
            return refuse(error, "the results would replace %s, which this run reads; choose another --out",
                          inputs[i][0]);
    }
    return true;
}

static int train(const job *work, const arguments *given, failure *error) {
    const bool simulated = setting(&work->set, "executor")->integer == EXECUTOR_SIM;
    const uint32_t threads =
        simulated ? 1 : (uint32_t)setting_or(&work->set, "executor.threads", work->shared.cores);
    training session = {0};
    int status = STATUS_FAILED;
    if (training_start(&session, work, threads, given, work->set.name, error)) {
        (simulated ? sim_execute : threads_execute)(session.all, session.lanes);
        status = training_finish(&session, error);
    }
    training_destroy(&session);
    return status;
}

int command_run(arguments *given, failure *error) {
    const environment shared = environment_here();
    const sspfw_value *config = arguments_config(given, error);
    job work = {0};
    int status = STATUS_BAD_INPUT;
    if (config && job_create(&work, config, path_stem(&given->memory, given->operands[0]), &shared, error) &&
        check_inputs_survive(given, &work, error))
        status = train(&work, given, error);
    job_destroy(&work);
    return status;
}
