/* A policy: asynchronous SGD in which a stale gradient counts less, and a very stale one is dropped. The
 * reference is <sspfw/policy.h>, which also has the worker half, for several local steps in a push.
 */
#include <sspfw/policy.h>

/* `self`. Checkpoints do not save it, so take whatever changes during a run from host->keep. */
typedef struct {
    double damping;
    uint64_t limit;
} rule;

/* What the config may set. The host checks it against this table, and fills in the defaults. */
static const sspfw_option options[] = {
    {"damping", SSPFW_NUMBER, .fallback = "0.5", .min = 0, .max = SSPFW_UNLIMITED,
     .help = "the rate is divided by 1 + damping * staleness"},
    {"limit", SSPFW_INT, .fallback = "20", .min = 0, .max = 1e9, .help = "the highest staleness accepted"},
    {0},
};

static int32_t create(void *self, const sspfw_host *host, sspfw_server *server) {
    rule *state = self;
    state->damping = sspfw_number(host, "damping");
    state->limit = (uint64_t)sspfw_integer(host, "limit");
    server->bound = (int64_t)state->limit; /* for the statistics */
    return SSPFW_OK;
}

/* What a push does to the weights. Its staleness is how often they have changed since its worker got them. */
static int32_t apply(void *self, sspfw_server *server, const sspfw_push *push) {
    const rule *state = self;
    if (push->staleness > state->limit)
        return SSPFW_REJECTED;
    server->optimize(server, push->vector, 1 / (1 + state->damping * (double)push->staleness));
    return SSPFW_ACCEPTED;
}

/* Who may go on, now that `worker` has pushed or left. To hold a worker back, answer it in a later turn. */
static void turn(void *self, sspfw_server *server, uint32_t worker) {
    (void)self;
    if (server->peer(server, worker)->waiting)
        server->answer(server, worker, NULL);
}

static const sspfw_policy table = {
    .help = "asynchronous SGD that damps stale gradients",
    .options = options,
    .size = sizeof(rule),
    .flags = SSPFW_POLICY_SPARSE, /* drop this if you read the values of a push, or edit the weights */
    .create = create,
    .push = apply,
    .turn = turn,
};
SSPFW_POLICY(table);
