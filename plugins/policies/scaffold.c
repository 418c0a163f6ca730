/* SCAFFOLD (Karimireddy et al. 2020, option II). Rounds are those of FedAvg. A client corrects each step by
 * c - c_i: the server's estimate of the mean gradient, less its estimate of its own. */
#include "federated.h"

#include <float.h>

static const sspfw_option options[] = {
    {"clients", SSPFW_INT, CLIENT_COUNT, .help = "clients drawn for each round; all by default"},
    LOCAL_WORK_OPTIONS,
    OUTER_OPTION,
    {0},
};

static const char *const metrics[] = {"drift", NULL};

/* c travels with each answer, c_i is a client's own, and a push carries the change of c_i. */
struct scaffold {
    struct cohort cohort;
    sspfw_vector *mean;
};

static int32_t create(void *self, const sspfw_host *host, sspfw_server *server) {
    *(struct scaffold *)self =
        (struct scaffold){cohort_read(host, clients_option(host, server->workers)), server->new_sum(server)};
    return server->use_optimizer(server, sspfw_get(host, "outer"));
}

static void start_round(void *self, sspfw_server *server) {
    if (server->busy == 0)
        cohort_fill(&((struct scaffold *)self)->cohort, server);
}

static void turn(void *self, sspfw_server *server, uint32_t worker) {
    (void)worker;
    if (server->busy > 0)
        return;
    sspfw_vector *mean = ((struct scaffold *)self)->mean;
    const uint32_t *clients = server->active(server);
    uint32_t count = 0;
    for (const uint32_t *client = clients; *client != SSPFW_NOBODY; client++)
        count += server->peer(server, *client)->push != NULL;
    server->clear(mean);
    for (const uint32_t *client = clients; *client != SSPFW_NOBODY; client++) {
        const sspfw_push *push = server->peer(server, *client)->push;
        if (push) {
            server->add(mean, push->vector, 1.0F / (float)count);
            sspfw_add_scaled(server->extras, push->extras, 1.0F / (float)server->workers, server->count);
        }
        server->dismiss(server, *client);
    }
    if (count > 0)
        server->optimize(server, mean, 1);
}

static double rate_of(const sspfw_local *local) {
    return local->base_rate * local->rate_factor;
}

/* x <- x - rate (c - c_i), outside the optimizer, so that momentum does not multiply it. */
static void step(void *self, sspfw_local *local) {
    (void)self;
    local->optimize(local);
    add_difference(local->weights, local->answer_extras, local->own_vectors, (float)-rate_of(local),
                   local->count);
}

/* c_i <- c_i - c + (theta - x) / (steps * rate). At a rate of 0, or one so low that its inverse is no float,
 * the steps say nothing of the gradient. */
static const float *pack(void *self, sspfw_local *local) {
    const float *change = client_pack_change(self, local);
    memset(local->push_extras, 0, local->count * sizeof(float));
    if (local->steps * rate_of(local) * (double)FLT_MAX > 1) {
        sspfw_add_scaled(local->push_extras, change, (float)(1 / (local->steps * rate_of(local))),
                         local->count);
        sspfw_add_scaled(local->push_extras, local->answer_extras, -1, local->count);
        sspfw_add_scaled(local->own_vectors, local->push_extras, 1, local->count);
    }
    return change;
}

static const sspfw_policy policy = {
    .help = "federated rounds, with control variates against the clients' drift",
    .options = options,
    .metrics = metrics,
    .size = sizeof(struct scaffold),
    .worker_size = sizeof(struct client),
    .flags = SSPFW_POLICY_LOCAL_OPTIMIZER,
    .answer_extras = 1,
    .push_extras = 1,
    .own_vectors = 1,
    .max_active = clients_option,
    .create = create,
    .choose = start_round,
    .push = sspfw_accept,
    .turn = turn,
    .create_worker = client_create,
    .begin = client_begin,
    .step = step,
    .pack = pack,
};
SSPFW_POLICY(policy);
