/* Federated rounds with the coordinate-wise median (Yin et al. 2018), which a minority of faulty clients
 * cannot move far. To try that, the first `faulty` clients multiply their changes by `fault_factor`. */
#include <sspfw/policy.h>

#include <stdlib.h>
#include <string.h>

static const sspfw_option options[] = {
    {"clients", SSPFW_INT, .fallback = "10", .min = 1, .max = 1e7, .help = "clients drawn for each round"},
    {"aggregate", SSPFW_CHOICE, .fallback = "median", .choices = "median|mean",
     .help = "how their changes are combined"},
    {"faulty", SSPFW_INT, .fallback = "0", .min = 0, .max = 1e7,
     .help = "how many of all clients are faulty"},
    {"fault_factor", SSPFW_NUMBER, .fallback = "-10", .help = "what those multiply their changes by"},
    {0},
};

/* ---- The server half ---- */

typedef struct {
    uint32_t clients, uses_mean;
    const float **changes; /* scratch: the round's pushes */
    float *column;         /* scratch: one coordinate of each */
} aggregator;

static uint32_t max_active(const sspfw_host *host, uint32_t workers) {
    const uint32_t clients = (uint32_t)sspfw_integer(host, "clients");
    return clients < workers ? clients : workers;
}

static int32_t create(void *self, const sspfw_host *host, sspfw_server *server) {
    const uint32_t clients = max_active(host, server->workers);
    *(aggregator *)self = (aggregator){clients, (uint32_t)sspfw_integer(host, "aggregate"),
                                       (const float **)host->allocate(host, clients, sizeof(float *)),
                                       host->allocate(host, clients, sizeof(float))};
    return SSPFW_OK;
}

static void start_round(void *self, sspfw_server *server) {
    if (server->busy > 0)
        return;
    while (server->busy < ((aggregator *)self)->clients) {
        const uint32_t client = server->draw(server);
        if (client == SSPFW_NOBODY || !server->start(server, client, server->batches(server, client)))
            return;
    }
}

static int compare_floats(const void *a, const void *b) {
    return (*(const float *)a > *(const float *)b) - (*(const float *)a < *(const float *)b);
}

static float median(float *values, uint32_t count) {
    qsort(values, count, sizeof *values, compare_floats);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

static float mean(const float *values, uint32_t count) {
    float sum = 0;
    for (uint32_t i = 0; i < count; i++)
        sum += values[i];
    return sum / (float)count;
}

/* Each coordinate is combined by itself, so this works on shards too. */
static void turn(void *self, sspfw_server *server, uint32_t worker) {
    (void)worker;
    if (server->busy > 0)
        return;
    const aggregator *state = self;
    const uint32_t *clients = server->active(server);
    uint32_t count = 0;
    for (const uint32_t *client = clients; *client != SSPFW_NOBODY; client++)
        if (server->peer(server, *client)->push)
            state->changes[count++] = server->peer(server, *client)->push->vector->values;
    float *weights = count > 0 ? server->edit(server) : NULL;
    for (uint64_t i = 0; weights && i < server->count; i++) {
        for (uint32_t j = 0; j < count; j++)
            state->column[j] = state->changes[j][i];
        weights[i] += state->uses_mean ? mean(state->column, count) : median(state->column, count);
    }
    for (const uint32_t *client = clients; *client != SSPFW_NOBODY; client++)
        server->dismiss(server, *client);
}

/* ---- The worker half: one pass over the client's rows ---- */

typedef struct {
    uint32_t faulty;
    float fault_factor;
    float *start; /* the weights that the client was given */
} client;

static int32_t create_worker(void *self, const sspfw_host *host, sspfw_local *local) {
    *(client *)self =
        (client){(uint32_t)sspfw_integer(host, "faulty"), (float)sspfw_number(host, "fault_factor"),
                 host->keep(host, "start", local->count, sizeof(float), 0)};
    return SSPFW_OK;
}

static void begin(void *self, sspfw_local *local) {
    memcpy(((client *)self)->start, local->weights, local->count * sizeof(float));
}

/* The change takes the place of `start`. */
static const float *pack(void *self, sspfw_local *local) {
    const client *state = self;
    const float factor = local->worker < state->faulty ? state->fault_factor : 1;
    for (uint64_t i = 0; i < local->count; i++)
        state->start[i] = factor * (local->weights[i] - state->start[i]);
    return state->start;
}

static const sspfw_policy table = {
    .help = "federated rounds with the coordinate-wise median, and some faulty clients",
    .options = options,
    .size = sizeof(aggregator),
    .worker_size = sizeof(client),
    .flags = SSPFW_POLICY_LOCAL_OPTIMIZER,
    .max_active = max_active,
    .create = create,
    .choose = start_round,
    .push = sspfw_accept,
    .turn = turn,
    .create_worker = create_worker,
    .begin = begin,
    .step = sspfw_step_locally,
    .pack = pack,
};
SSPFW_POLICY(table);
