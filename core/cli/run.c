/* sspfw run */
#include "core/cli/training.h"

#include "core/exec/executors.h"
#include "core/exec/mpi/net.h"
#include "core/exec/parallel.h"

static int train(struct job *work, struct arguments *given, struct error *error) {
    const sspfw_value *executor = setting(&work->set, "executor");
    if (executor->integer == EXECUTOR_MPI) {
        refuse_at(error, executor,
                  "the `mpi` executor needs two ranks or more: start it with `sspfw launch` or `mpirun`");
        return error->status;
    }
    const bool simulated = executor->integer == EXECUTOR_SIM;
    const uint32_t threads =
        simulated ? 1 : (uint32_t)setting_or(&work->set, "executor.threads", work->shared.cores);
    struct training session = {0};
    int status = STATUS_FAILED;
    if (training_spares_inputs(given, work, error) && training_prepare(&session, work, given, error) &&
        training_build(&session, work, duty_alone(work, threads), error) &&
        training_open(&session, given, work->set.name, error)) {
        const struct resumption *how = &session.how;
        const bool unchanged = session.saved.bytes && !how->new_workers && !how->lost && !how->reopened;
        training_announce(&session);
        if (simulated)
            sim_execute(session.all, session.lanes, unchanged ? &session.state : NULL);
        else
            threads_execute(session.all, session.lanes);
        status = training_finish(&session, error);
    }
    training_destroy(&session);
    return status;
}

int command_run(struct arguments *given, struct error *error) {
    if (given->given & FLAG_RESUME && (!given->out || given->given & FLAG_FORCE)) {
        refuse(error, given->out ? "--resume goes on with a run and --force starts it again; pass only one"
                                 : "--resume needs --out, the folder of the run");
        return error->status;
    }
    if (launcher_ranks() > 1)
        return run_on_cluster(given, error);
    const struct environment shared = environment_here();
    const sspfw_value *config = arguments_config(given, error);
    struct job work = {0};
    int status = STATUS_BAD_INPUT;
    if (config && job_create(&work, config, path_stem(&given->arena, given->operands[0]), &shared, error))
        status = train(&work, given, error);
    job_destroy(&work);
    return status;
}
