/* After ASAP.SGD (Bäckström et al. 2022): the rate depends on where a push's staleness ranks among all so
 * far. Ties count half. That keeps the mean rate, where counting them whole would give 0 at constant
 * staleness. */
#include <sspfw/policy.h>

struct asap {
    double amplitude;
    uint64_t *counts; /* by staleness, up to the bound */
    uint64_t *total;
};

static const sspfw_option options[] = {
    {"staleness", SSPFW_INT, .fallback = "50", .min = 0, .max = 1e7,
     .help = "the highest staleness that is accepted, in versions"},
    {"amplitude", SSPFW_NUMBER, .fallback = "1", .min = 0, .max = 1,
     .help = "the freshest push gets 1 + amplitude times the rate, and the stalest 1 - amplitude"},
    {0},
};

static int32_t create(void *self, const sspfw_host *host, sspfw_server *server) {
    server->bound = sspfw_integer(host, "staleness");
    *(struct asap *)self =
        (struct asap){.amplitude = sspfw_number(host, "amplitude"),
                      .counts = host->keep(host, "counts", (uint64_t)server->bound + 1, sizeof(uint64_t), 0),
                      .total = host->keep(host, "total", 1, sizeof(uint64_t), 0)};
    return SSPFW_OK;
}

static int32_t handle_push(void *self, sspfw_server *server, const sspfw_push *push) {
    struct asap *state = self;
    if (push->staleness > (uint64_t)server->bound)
        return SSPFW_REJECTED;
    state->counts[push->staleness]++;
    ++*state->total;
    uint64_t fresher = 0;
    for (uint64_t staleness = 0; staleness < push->staleness; staleness++)
        fresher += state->counts[staleness];
    const double rank =
        ((double)fresher + (double)state->counts[push->staleness] / 2) / (double)*state->total;
    server->optimize(server, push->vector, 1 + state->amplitude * (1 - 2 * rank));
    return SSPFW_ACCEPTED;
}

static const sspfw_policy policy = {
    .help = "a higher rate for fresher pushes and a lower one for staler, by their rank",
    .flags = SSPFW_POLICY_SPARSE,
    .options = options,
    .size = sizeof(struct asap),
    .create = create,
    .push = handle_push,
};
SSPFW_POLICY(policy);
