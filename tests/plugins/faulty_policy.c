/* ASGD that does something else from a chosen version on. */
#include <sspfw/policy.h>

#include <math.h>

enum {
    ACT_HOLD,
    ACT_FAIL,
    ACT_STOP,
    ACT_POISON
};

struct faulty {
    const sspfw_host *host;
    int64_t act;
    uint64_t from;
};

static const sspfw_option options[] = {
    {"act", SSPFW_CHOICE, SSPFW_REQUIRED, .choices = "hold|fail|stop|poison",
     .help = "`hold` answers no odd worker, and `poison` makes a weight NaN"},
    {"from", SSPFW_INT, .fallback = "5", .min = 0, .max = 1e9, .help = "the first version at which it does"},
    {0},
};

static int32_t create(void *self, const sspfw_host *host, sspfw_server *server) {
    (void)server;
    *(struct faulty *)self =
        (struct faulty){host, sspfw_integer(host, "act"), (uint64_t)sspfw_integer(host, "from")};
    return SSPFW_OK;
}

static int acts(const struct faulty *state, const sspfw_server *server, int64_t act) {
    return state->act == act && server->version >= state->from;
}

static int32_t apply(void *self, sspfw_server *server, const sspfw_push *push) {
    const struct faulty *state = self;
    if (acts(state, server, ACT_FAIL))
        return state->host->fail(state->host, "the policy gave up");
    if (acts(state, server, ACT_STOP))
        server->stop(server);
    server->optimize(server, push->vector, 1);
    if (acts(state, server, ACT_POISON))
        server->edit(server)[0] = NAN;
    return SSPFW_ACCEPTED;
}

static void turn(void *self, sspfw_server *server, uint32_t worker) {
    if (server->peer(server, worker)->waiting && !(acts(self, server, ACT_HOLD) && worker % 2))
        server->answer(server, worker, NULL);
}

static const sspfw_policy policy = {.help = "ASGD that holds workers, fails, stops or spoils the weights",
                                    .options = options,
                                    .size = sizeof(struct faulty),
                                    .create = create,
                                    .push = apply,
                                    .turn = turn};
SSPFW_POLICY(policy);
