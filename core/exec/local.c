/* Choosing between the threads and the simulator. */
#include "core/exec/local.h"

#include "core/exec/executors.h"
#include "core/run/snapshot.h"

static int train(struct session *session, struct error *error) {
    const struct job *job = &session->job;
    const sspfw_value *executor = setting(&job->settings, "executor");
    if (executor->integer == EXECUTOR_MPI) {
        refuse_at(error, executor,
                  "the `mpi` executor needs two ranks or more: start it with `sspfw launch` or `mpirun`");
        return error->status;
    }
    if (executor->integer == EXECUTOR_SERVE) {
        refuse_at(error, executor,
                  "the `serve` executor is started with `sspfw serve` and `sspfw work`; to train in this "
                  "process alone, add --set executor=threads");
        return error->status;
    }
    const bool simulated = executor->integer == EXECUTOR_SIM;
    const uint32_t threads =
        simulated ? 1 : (uint32_t)setting_or(&job->settings, "executor.threads", job->environment.cores);
    if (!session_fingerprint(session, error) || !session_inspect_folder(session, error) ||
        !session_build(session, rank_role_single(job, threads), error) ||
        !session_open(session, job->settings.name, error))
        return error->status;
    session_announce(session);
    run_start_checkpoints(session->run, &session->folder);
    session_evaluate_first(session);
    const struct resumption *resumption = &session->resumption;
    const bool unchanged = session->checkpoint.loading && !resumption->workers_changed &&
                           !resumption->workers_lost &&
                           (!resumption->budget_changed || job->main_server->chooses);
    if (simulated)
        sim_execute(session->run, session->contexts, unchanged ? &session->checkpoint : NULL);
    else
        threads_execute(session->run, session->contexts);
    return session_finish(session, error);
}

int train_locally(const struct session_request *request, struct error *error) {
    struct session session = {.request = request};
    const int status = session_create_job(&session, 0, 0, session_peek_checkpoint(&session), error)
                           ? train(&session, error)
                           : error->status;
    session_destroy(&session);
    return status;
}
