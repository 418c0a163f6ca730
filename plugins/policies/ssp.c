/* Stale synchronous parallel (Ho et al. 2013). Every gradient is applied, but a worker that has pushed c
 * times gets new weights only once every remaining worker has pushed at least c - staleness times. */
#include <sspfw/policy.h>

struct slowest_clock {
    uint64_t clock;   /* the lowest among the remaining workers */
    uint64_t workers; /* how many remaining workers have that clock */
};

struct ssp {
    uint64_t staleness;
    struct slowest_clock *slowest;
};

static const sspfw_option options[] = {
    {"staleness", SSPFW_INT, .fallback = "3", .min = 0, .max = 1e9,
     .help = "how many pushes a worker may be ahead of the slowest"},
    {0},
};

static int32_t create(void *self, const sspfw_host *host, sspfw_server *server) {
    (void)server;
    *(struct ssp *)self = (struct ssp){
        .staleness = (uint64_t)sspfw_integer(host, "staleness"),
        .slowest = host->keep(host, "slowest", 1, sizeof(struct slowest_clock), SSPFW_OF_WORKERS)};
    return SSPFW_OK;
}

static int32_t apply(void *self, sspfw_server *server, const sspfw_push *push) {
    (void)self;
    server->optimize(server, push->vector, 1);
    return SSPFW_ACCEPTED;
}

static void track_clock(void *self, sspfw_server *server, uint32_t worker) {
    struct slowest_clock *slowest = ((struct ssp *)self)->slowest;
    const sspfw_peer *peer = server->peer(server, worker);
    if (peer->left)
        return;
    if (slowest->workers == 0 || peer->clock < slowest->clock)
        *slowest = (struct slowest_clock){.clock = peer->clock};
    slowest->workers += peer->clock == slowest->clock;
}

static void release_if_near(const struct ssp *state, sspfw_server *server, uint32_t worker) {
    const sspfw_peer *peer = server->peer(server, worker);
    if (peer->waiting && peer->clock - state->slowest->clock <= state->staleness)
        server->answer(server, worker, NULL);
}

/* All workers are looked at only when the slowest clock moves, so a push costs the same however many there
 * are. */
static void turn(void *self, sspfw_server *server, uint32_t worker) {
    struct ssp *state = self;
    const sspfw_peer *peer = server->peer(server, worker);
    const uint64_t clock_before = peer->left ? peer->clock : peer->clock - 1;
    if (clock_before != state->slowest->clock || --state->slowest->workers > 0) {
        release_if_near(state, server, worker);
        return;
    }
    for (uint32_t other = 0; other < server->workers; other++)
        track_clock(state, server, other);
    for (uint32_t other = 0; other < server->workers; other++)
        release_if_near(state, server, other);
}

static const sspfw_policy policy = {
    .help = "stale synchronous parallel: fast workers wait once they are too far ahead",
    .options = options,
    .size = sizeof(struct ssp),
    .flags = SSPFW_POLICY_SPARSE,
    .create = create,
    .join = track_clock,
    .push = apply,
    .turn = turn,
};
SSPFW_POLICY(policy);
