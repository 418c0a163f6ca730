/* The commands that train: run, serve, work and replay. */
#include "core/cli/cli.h"
#include "core/exec/cluster/rank.h"
#include "core/exec/local.h"
#include "core/exec/net/network.h"
#include "core/exec/recording.h"
#include "core/exec/serve/serve.h"
#include "core/report/report.h"

static struct session_request make_request(const struct arguments *arguments) {
    return (struct session_request){.config_path = arguments->operands[0],
                                    .assignments = arguments->assignments,
                                    .assignment_count = arguments->assignment_count,
                                    .out = arguments->out,
                                    .force = arguments->given & FLAG_FORCE,
                                    .resume = arguments->given & FLAG_RESUME,
                                    .write_report = report_write};
}

static bool check_resume(const struct session_request *request, struct error *error) {
    return !request->resume || (request->out && !request->force) ||
           refuse(error, request->out
                             ? "--resume goes on with a run and --force starts it again; pass only one"
                             : "--resume needs --out, the folder of the run");
}

int command_run(struct arguments *arguments, struct error *error) {
    const struct session_request request = make_request(arguments);
    if (!check_resume(&request, error))
        return error->status;
    /* mpirun and srun start this same command on every rank. A lone rank has no peers, and needs no MPI. */
    return launcher_ranks() > 1 ? train_on_cluster(&request, error) : train_locally(&request, error);
}

int command_serve(struct arguments *arguments, struct error *error) {
    const struct session_request request = make_request(arguments);
    return check_resume(&request, error)
               ? train_as_server(&request, arguments->listen, arguments->advertise, error)
               : error->status;
}

int command_work(struct arguments *arguments, struct error *error) {
    const struct session_request request = make_request(arguments);
    const struct work_options options = {arguments->join, arguments->threads, arguments->give_up};
    if (!options.join_file) {
        refuse(error, "`sspfw work` needs --join FILE: the " JOIN_FILE " in the server's run folder");
        return error->status;
    }
    return work_for_server(&request, &options, error);
}

int command_replay(struct arguments *arguments, struct error *error) {
    struct session_request request = make_request(arguments);
    request.config_path = arena_printf(&arguments->arena, "%s/%s", arguments->operands[0], CONFIG_FILE);
    return replay_recording(arguments->operands[0], arguments->until, &request, error);
}
