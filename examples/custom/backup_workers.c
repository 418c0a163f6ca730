/* Synchronous SGD with backup workers (Chen et al. 2016, "Revisiting Distributed Synchronous SGD"). A round
 * ends once all but `backups` of the workers have pushed, so the slowest hold nobody up. Their pushes come
 * too late and are dropped, so no stale gradient is ever applied. */
#include <sspfw/policy.h>

typedef struct {
    uint32_t backups;
    sspfw_vector *mean; /* scratch: the round's pushes stay with their workers until those are answered */
} backup_workers;

static const sspfw_option options[] = {
    {"backups", SSPFW_INT, .fallback = "1", .min = 0, .max = 1e9,
     .help = "workers that a round does not wait for"},
    {0},
};

static int32_t create(void *self, const sspfw_host *host, sspfw_server *server) {
    backup_workers *state = self;
    state->backups = (uint32_t)sspfw_integer(host, "backups");
    if (state->backups >= server->workers)
        return host->fail_at(host, sspfw_get(host, "backups"),
                             "`backups` must be below the number of workers");
    server->bound = 0;
    state->mean = server->new_sum(server);
    return state->mean ? SSPFW_OK : SSPFW_FAILED;
}

/* A version is a round, so a stale push is one for a round that is over. */
static int32_t handle_push(void *self, sspfw_server *server, const sspfw_push *push) {
    (void)self, (void)server;
    return push->staleness == 0 ? SSPFW_ACCEPTED : SSPFW_REJECTED;
}

static void end_round(const backup_workers *state, sspfw_server *server) {
    const float share = 1 / (float)server->waiting;
    server->clear(state->mean);
    for (uint32_t worker = 0; worker < server->workers; worker++) {
        const sspfw_peer *peer = server->peer(server, worker);
        if (!peer->waiting)
            continue;
        server->add(state->mean, peer->push->vector, share);
        server->answer(server, worker, NULL);
    }
    server->optimize(server, state->mean, 1);
}

/* A worker whose push was dropped joins the present round at once, so all who wait have a push that counts.
 * The round goes by the workers that remain, or it would wait for ever once some have left. */
static void turn(void *self, sspfw_server *server, uint32_t worker) {
    const backup_workers *state = self;
    const sspfw_peer *peer = server->peer(server, worker);
    if (peer->waiting && !peer->push)
        server->answer(server, worker, NULL);
    if (server->waiting > 0 && server->waiting + state->backups >= server->remaining)
        end_round(state, server);
}

static const sspfw_policy table = {
    .help = "synchronous rounds that do not wait for the slowest workers",
    .options = options,
    .size = sizeof(backup_workers),
    .flags = SSPFW_POLICY_SPARSE,
    .create = create,
    .push = handle_push,
    .turn = turn,
};
SSPFW_POLICY(table);
