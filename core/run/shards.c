/* Commands to a server's shards, and reads from them. */
#include "core/run/shards.h"

bool shards_command(struct run *run, struct server *server, enum shard_command command,
                    struct shard_report *report) {
    struct shard_report total = {0};
    struct error error = {0};
    const bool is_remote = run->remote && (server_is_spread(server->spec) || command == SHARD_FINISH);
    if (is_remote)
        run->remote->send_command(run->remote, server, command);
    const bool done_here = server_command(server, command, &total, &error);
    error_propagate(&run->error, &error);
    const bool done_there = !is_remote || run->remote->add_reports(run->remote, server, &total);
    if (report)
        *report = total;
    return done_here && done_there;
}

bool shards_check(struct run *run, struct server *server) {
    struct divergence *divergence = &server->divergence;
    struct shard_report report = {0};
    divergence->unchecked_floats = 0;
    divergence->check_due = false;
    if (divergence->last_finite_version == server->abi.version)
        return true;
    if (server_is_spread(server->spec) &&
        run->error.status != STATUS_DONE) /* the shards may be out of step */
        return false;
    if ((run->remote && !server_is_spread(server->spec) && !run->remote->gather(run->remote, server)) ||
        !shards_command(run, server, SHARD_CHECK, &report))
        return false;
    if (report.not_finite)
        divergence->cause = DIVERGED_WEIGHTS;
    return report.not_finite || shards_command(run, server, SHARD_KEEP_FINITE, NULL);
}

double shards_norm(struct run *run, struct server *server) {
    struct shard_report report;
    return shards_command(run, server, SHARD_MEASURE, &report) ? sqrt(report.squares) : (double)NAN;
}

static bool fetch(const struct values_reader *reader, uint64_t first, const uint64_t *indices, uint64_t count,
                  float *into) {
    const struct shards_reader *shards = (const struct shards_reader *)reader;
    struct remote_ranks *remote = shards->run->remote;
    lock_acquire(&remote->fetching);
    const bool fetched = remote->fetch(remote, shards->server, first, indices, count, into);
    lock_release(&remote->fetching);
    return fetched;
}

struct shards_reader shards_reader(struct run *run, struct server *server) {
    return (struct shards_reader){
        {server->values, server_is_spread(server->spec) ? fetch : NULL}, run, server};
}
