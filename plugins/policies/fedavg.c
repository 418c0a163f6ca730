/* Federated averaging (McMahan et al. 2017), with FedProx's term (Li et al. 2020) and a deadline. Each round
 * draws some clients, which train from the same weights. The server steps on the weighted mean of the changes
 * that come back in time. */
#include "federated.h"

static const sspfw_option options[] = {
    {"clients", SSPFW_INT, CLIENT_COUNT, .help = "clients drawn for each round; all by default"},
    LOCAL_WORK_OPTIONS,
    {"weights", SSPFW_CHOICE, .fallback = "rows", .choices = "rows|equal",
     .help = "of the clients in the mean"},
    MU_OPTION,
    OUTER_OPTION,
    {"deadline", SSPFW_NUMBER, SSPFW_ABOVE_MIN, .min = 0, .max = 1e9,
     .help = "seconds after which a round goes on without those that are late"},
    {0},
};

static const char *const metrics[] = {"drift", "clients", NULL};
enum {
    METRIC_CLIENTS = 1
};

struct fedavg {
    struct cohort cohort;
    uint32_t equal_weights;
    double deadline;
    sspfw_vector *mean;
};

static int32_t create(void *self, const sspfw_host *host, sspfw_server *server) {
    *(struct fedavg *)self =
        (struct fedavg){.cohort = cohort_read(host, clients_option(host, server->workers)),
                        .equal_weights = (uint32_t)sspfw_integer(host, "weights"),
                        .deadline = sspfw_number_or(host, "deadline", INFINITY),
                        .mean = server->new_sum(server)};
    return server->use_optimizer(server, sspfw_get(host, "outer"));
}

static void start_round(void *self, sspfw_server *server) {
    const struct fedavg *fedavg = self;
    if (server->busy > 0)
        return;
    cohort_fill(&fedavg->cohort, server);
    server->set_timer(server, server->busy > 0 ? server->time + fedavg->deadline : (double)INFINITY);
}

static double weight_of(const struct fedavg *fedavg, const sspfw_server *server, uint32_t client) {
    return fedavg->equal_weights ? 1 : (double)server->rows(server, client);
}

static int32_t push(void *self, sspfw_server *server, const sspfw_push *push) {
    server->buffer_weight = weight_of(self, server, push->worker);
    return SSPFW_ACCEPTED;
}

static void end_round(void *self, sspfw_server *server) {
    const struct fedavg *fedavg = self;
    const uint32_t *clients = server->active(server);
    double total = 0, count = 0;
    for (const uint32_t *client = clients; *client != SSPFW_NOBODY; client++)
        total += server->peer(server, *client)->push ? weight_of(fedavg, server, *client) : 0;
    server->clear(fedavg->mean);
    for (const uint32_t *client = clients; *client != SSPFW_NOBODY; client++) {
        const sspfw_peer *peer = server->peer(server, *client);
        if (peer->push)
            server->add(fedavg->mean, peer->push->vector,
                        (float)(weight_of(fedavg, server, *client) / total));
        count += peer->push != NULL;
        (peer->busy ? server->abandon : server->dismiss)(server, *client);
    }
    server->report(server, METRIC_CLIENTS, count);
    server->set_timer(server, INFINITY);
    if (count > 0)
        server->optimize(server, fedavg->mean, 1);
}

static void turn(void *self, sspfw_server *server, uint32_t client) {
    (void)client;
    if (server->busy == 0)
        end_round(self, server);
}

static const sspfw_policy policy = {
    .help = "rounds of local training by a sample of the clients; also FedProx and FedAdam",
    .options = options,
    .metrics = metrics,
    .size = sizeof(struct fedavg),
    .worker_size = sizeof(struct client),
    .flags = SSPFW_POLICY_LOCAL_OPTIMIZER,
    .max_active = clients_option,
    .create = create,
    .choose = start_round,
    .push = push,
    .turn = turn,
    .timer = end_round,
    .create_worker = client_create_with_mu,
    .begin = client_begin,
    .step = client_step,
    .pack = client_pack_change,
};
SSPFW_POLICY(policy);
