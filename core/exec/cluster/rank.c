/* Starting a rank in its role. Only the leader prints and writes, and only it has an exit status other than
 * 0: a launcher kills all ranks once one fails, and the leader must first report why. */
#include "core/exec/cluster/rank.h"

#include "core/base/log.h"
#include "core/exec/cluster/cluster.h"
#include "core/os/interrupt.h"
#include "core/run/snapshot.h"

static bool create_job(struct session *session, struct rank_role *role, struct network *network,
                       struct error *error) {
    json_t *metadata = network->communicator.rank == LEADER ? session_peek_checkpoint(session) : NULL;
    if (!handshake_share_metadata(network, &metadata, error) ||
        !session_create_job(session, (uint32_t)network->communicator.rank,
                            (uint32_t)network->communicator.size, metadata, error))
        return false;
    const struct settings *settings = &session->job.settings;
    const sspfw_value *executor = setting(settings, "executor");
    if (executor->integer != EXECUTOR_AUTO && executor->integer != EXECUTOR_MPI)
        return refuse_at(error, executor,
                         "under an MPI launcher the executor must be `mpi` or `auto`, not `%s`",
                         executor->text);
    heartbeat_set_timeout(&network->heartbeat,
                          setting_or(settings, "executor.timeout", network->heartbeat.timeout));
    return cluster_role(role, &session->job, network->communicator.rank, error) &&
           session_fingerprint(session, error);
}

static int run_leader(struct session *session, struct rank_role role, struct network *network,
                      struct error *error) {
    if (!session_inspect_folder(session, error) ||
        !handshake_compare_jobs(network, session->fingerprints, error) ||
        !session_build(session, role, error) || !session_open(session, session->job.settings.name, error) ||
        !handshake_start_ranks(network, session->job.serving_ranks, &session->checkpoint, error))
        return error->status;
    session_announce(session);
    run_start_checkpoints(session->run, &session->folder);
    struct serving_rank serving;
    const bool created = serving_rank_create(&serving, session->run, network, &session->checkpoint);
    remote_ranks_attach(&serving);
    if (created) {
        session_evaluate_first(session);
        leader_execute(&serving);
    }
    return session_finish(session, error);
}

static void run_other_rank(struct session *session, struct rank_role role, struct network *network,
                           struct error *error) {
    struct remote_state state = {0};
    interrupt_catch();
    if (!handshake_compare_jobs(network, session->fingerprints, error) ||
        !handshake_open_checkpoint(network, &state, &session->checkpoint, error) ||
        !session_build(session, role, error))
        return;
    struct serving_rank serving;
    if ((!role.serves || serving_rank_create(&serving, session->run, network, &session->checkpoint)) &&
        handshake_begin(network, role.serves, error)) {
        if (role.serves)
            follower_execute(&serving);
        else
            worker_rank_execute(session->run, network, session->contexts);
    }
    error_propagate(error, &session->run->error);
}

int train_on_cluster(const struct session_request *request, struct error *error) {
    struct network network = {0};
    if (!network_open(&network, error))
        return error->status;
    const bool is_leader = network.communicator.rank == LEADER;
    if (!is_leader)
        log_mute();
    struct session session = {.request = request};
    struct rank_role role;
    struct error rank_error = {0};
    int status = STATUS_DONE;
    const bool created = create_job(&session, &role, &network, &rank_error);
    if (created && is_leader)
        status = run_leader(&session, role, &network, &rank_error);
    else if (created)
        run_other_rank(&session, role, &network, &rank_error);
    if (is_leader && rank_error.status != STATUS_DONE)
        status = log_error(&rank_error);
    if (!network_close(&network, &rank_error))
        communicator_abort(&network.communicator,
                           rank_error.status != STATUS_DONE || network.error.status == STATUS_DONE
                               ? status
                               : log_error(&network.error));
    session_destroy(&session); /* not earlier: sends that are under way point into the run's memory */
    return status;
}
