/* sspfw run, as one rank of an MPI job. Only the leader prints and writes, and only it has an exit status
 * other than 0: a launcher kills all ranks once one fails, and the leader must first have its say. */
#include "core/cli/training.h"

#include "core/base/log.h"
#include "core/exec/interrupt.h"
#include "core/exec/mpi/meeting.h"
#include "core/exec/parallel.h"

static bool create_job(job *work, duty *cast, net *link, arguments *given, failure *error) {
    environment shared = environment_here();
    shared.ranks = (uint32_t)link->mpi.size;
    const sspfw_value *config = arguments_config(given, error);
    if (!config || !job_create(work, config, path_stem(&given->memory, given->operands[0]), &shared, error))
        return false;
    const sspfw_value *executor = setting(&work->set, "executor");
    if (executor->integer != EXECUTOR_AUTO && executor->integer != EXECUTOR_MPI)
        return refuse_at(error, executor,
                         "under an MPI launcher the executor must be `mpi` or `auto`, not `%s`",
                         executor->text);
    pulse_set_timeout(&link->beats, setting_or(&work->set, "executor.timeout", link->beats.timeout));
    return cluster_duty(cast, work, link->mpi.rank, error);
}

static int lead(training *session, job *work, duty cast, net *link, arguments *given, failure *error) {
    if (!training_spares_inputs(given, work, error) || !training_prepare(session, work, given, error) ||
        !cluster_agree(link, session->prints, error) || !training_build(session, work, cast, error) ||
        !training_open(session, given, work->set.name, error) ||
        !cluster_start(link, work->serving_ranks, &session->saved, &session->memory, error))
        return error->status;
    training_announce(session);
    shard self;
    if (shard_create(&self, session->all, link, &session->state))
        leader_execute(&self);
    return training_finish(session, error);
}

static void take_part(training *session, job *work, duty cast, net *link, failure *error) {
    piece saved = {0};
    interrupt_catch();
    if (!training_prepare(session, work, NULL, error) || !cluster_agree(link, session->prints, error) ||
        !cluster_start(link, work->serving_ranks, &saved, &session->memory, error) ||
        !training_adopt(session, saved, error) || !training_build(session, work, cast, error))
        return;
    shard self;
    if (!cast.serves)
        crew_execute(session->all, link, session->lanes);
    else if (shard_create(&self, session->all, link, &session->state))
        follower_execute(&self);
    failure_pass(error, &session->all->error);
}

int run_on_cluster(arguments *given, failure *error) {
    net link = {0};
    if (!net_open(&link, error))
        return error->status;
    const bool leads = link.mpi.rank == LEADER;
    if (!leads)
        log_mute();
    job work = {0};
    training session = {0};
    duty cast;
    failure own = {0};
    int status = STATUS_DONE;
    const bool created = create_job(&work, &cast, &link, given, &own);
    if (created && leads)
        status = lead(&session, &work, cast, &link, given, &own);
    else if (created)
        take_part(&session, &work, cast, &link, &own);
    if (leads && own.status != STATUS_DONE)
        status = log_failure(&own);
    /* Only now may the run's memory go: sends that are under way point into it. */
    if (!net_close(&link, &own))
        world_abort(&link.mpi, own.status != STATUS_DONE || link.error.status == STATUS_DONE
                                   ? status
                                   : log_failure(&link.error));
    training_destroy(&session);
    job_destroy(&work);
    return status;
}
