/* sspfw run, as one rank of an MPI job. Only the leader prints and writes, and only it has an exit status
 * other than 0: a launcher kills all ranks once one fails, and the leader must first have its say. */
#include "core/cli/training.h"

#include "core/base/log.h"
#include "core/exec/interrupt.h"
#include "core/exec/mpi/meeting.h"
#include "core/exec/parallel.h"

static bool create_job(struct job *work, struct duty *cast, struct net *link, struct arguments *given,
                       struct error *error) {
    struct environment shared = environment_here();
    shared.ranks = (uint32_t)link->mpi.size;
    const sspfw_value *config = arguments_config(given, error);
    if (!config || !job_create(work, config, path_stem(&given->arena, given->operands[0]), &shared, error))
        return false;
    const sspfw_value *executor = setting(&work->set, "executor");
    if (executor->integer != EXECUTOR_AUTO && executor->integer != EXECUTOR_MPI)
        return refuse_at(error, executor,
                         "under an MPI launcher the executor must be `mpi` or `auto`, not `%s`",
                         executor->text);
    pulse_set_timeout(&link->beats, setting_or(&work->set, "executor.timeout", link->beats.timeout));
    return cluster_duty(cast, work, link->mpi.rank, error);
}

static int lead(struct training *session, struct job *work, struct duty cast, struct net *link,
                struct arguments *given, struct error *error) {
    if (!training_spares_inputs(given, work, error) || !training_prepare(session, work, given, error) ||
        !cluster_agree(link, session->prints, error) || !training_build(session, work, cast, error) ||
        !training_open(session, given, work->set.name, error) ||
        !cluster_start(link, work->serving_ranks, &session->saved, &session->arena, error))
        return error->status;
    training_announce(session);
    struct shard self;
    if (shard_create(&self, session->all, link, &session->state))
        leader_execute(&self);
    return training_finish(session, error);
}

static void take_part(struct training *session, struct job *work, struct duty cast, struct net *link,
                      struct error *error) {
    struct piece saved = {0};
    interrupt_catch();
    if (!training_prepare(session, work, NULL, error) || !cluster_agree(link, session->prints, error) ||
        !cluster_start(link, work->serving_ranks, &saved, &session->arena, error) ||
        !training_adopt(session, saved, error) || !training_build(session, work, cast, error))
        return;
    struct shard self;
    if (!cast.serves)
        crew_execute(session->all, link, session->lanes);
    else if (shard_create(&self, session->all, link, &session->state))
        follower_execute(&self);
    error_propagate(error, &session->all->error);
}

int run_on_cluster(struct arguments *given, struct error *error) {
    struct net link = {0};
    if (!net_open(&link, error))
        return error->status;
    const bool leads = link.mpi.rank == LEADER;
    if (!leads)
        log_mute();
    struct job work = {0};
    struct training session = {0};
    struct duty cast;
    struct error own = {0};
    int status = STATUS_DONE;
    const bool created = create_job(&work, &cast, &link, given, &own);
    if (created && leads)
        status = lead(&session, &work, cast, &link, given, &own);
    else if (created)
        take_part(&session, &work, cast, &link, &own);
    if (leads && own.status != STATUS_DONE)
        status = log_error(&own);
    /* Only now may the run's memory go: sends that are under way point into it. */
    if (!net_close(&link, &own))
        world_abort(&link.mpi, own.status != STATUS_DONE || link.error.status == STATUS_DONE
                                   ? status
                                   : log_error(&link.error));
    training_destroy(&session);
    job_destroy(&work);
    return status;
}
