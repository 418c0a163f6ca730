/* A policy with a timer, extra vectors and metrics, which does not choose its workers. Every `period` seconds
 * it steps on the mean of the pushes that wait, and answers them.
 *
 * A push has g + a / 2 - b / 64, where a and b are the answer's extras, and its own extras are g and the
 * weights. The server's a is the mean g of the latest update, and b the sum of all weights pushed so far. */
#include <sspfw/policy.h>

#include <string.h>

static const sspfw_option options[] = {
    {"period", SSPFW_NUMBER, SSPFW_ABOVE_MIN, "1", .min = 0, .max = 1e9, .help = "seconds between updates"},
    {0},
};

static const char *const metrics[] = {"pushes", "lateness", "rows", NULL};
enum {
    METRIC_PUSHES,
    METRIC_LATENESS,
    METRIC_ROWS
};

struct periodic {
    double period, *due;
    sspfw_vector *mean;
};

static int32_t create(void *self, const sspfw_host *host, sspfw_server *server) {
    const struct periodic state = {sspfw_number(host, "period"),
                                   host->keep(host, "due", 1, sizeof(double), 0), server->new_sum(server)};
    *(struct periodic *)self = state;
    server->set_timer(server, *state.due = state.period);
    return SSPFW_OK;
}

static void turn(void *self, sspfw_server *server, uint32_t worker) {
    (void)self, (void)server, (void)worker;
}

static void timer(void *self, sspfw_server *server) {
    const struct periodic *state = self;
    const uint64_t count = server->count;
    uint32_t pushes = 0;
    for (uint32_t worker = 0; worker < server->workers; worker++)
        pushes += server->peer(server, worker)->push != NULL;
    server->clear(state->mean);
    if (pushes > 0)
        memset(server->extras, 0, count * sizeof(float));
    for (uint32_t worker = 0; worker < server->workers; worker++) {
        const sspfw_peer *peer = server->peer(server, worker);
        if (peer->push) {
            server->add(state->mean, peer->push->vector, 1 / (float)pushes);
            sspfw_add_scaled(server->extras, peer->push->extras, 1 / (float)pushes, count);
            sspfw_add_scaled(server->extras + count, peer->push->extras + count, 1, count);
        }
        if (peer->waiting)
            server->answer(server, worker, NULL);
    }
    if (pushes > 0) {
        server->optimize(server, state->mean, 1);
        server->report(server, METRIC_PUSHES, pushes);
        server->report(server, METRIC_LATENESS, server->time - *state->due);
    }
    server->set_timer(server, *state->due = server->time + state->period);
}

static void step(void *self, sspfw_local *local) {
    (void)self;
    memcpy(local->push_extras, local->gradient, local->count * sizeof(float));
    memcpy(local->push_extras + local->count, local->weights, local->count * sizeof(float));
    float *gradient = local->edit_gradient(local);
    sspfw_add_scaled(gradient, local->answer_extras, 0.5F, local->count);
    sspfw_add_scaled(gradient, local->answer_extras + local->count, -1.0F / 64, local->count);
    local->report(local, METRIC_ROWS, (double)local->rows);
}

static const sspfw_policy table = {.help = "an update at fixed intervals, with extra vectors each way",
                                   .options = options,
                                   .metrics = metrics,
                                   .size = sizeof(struct periodic),
                                   .answer_extras = 2,
                                   .push_extras = 2,
                                   .create = create,
                                   .push = sspfw_accept,
                                   .turn = turn,
                                   .timer = timer,
                                   .step = step};
SSPFW_POLICY(table);
