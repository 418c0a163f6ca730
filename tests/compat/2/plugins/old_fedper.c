/* FedPer (Arivazhagan et al. 2019). Clients share the base of a network, as in FedAvg, and each keeps some
 * tensors to itself. The server's copy of those never changes, so a client stores its difference from that
 * copy, which rightly starts as zeros. */
#include <sspfw/policy.h>

#include <fnmatch.h>
#include <string.h>

static const sspfw_option options[] = {
    {"personal", SSPFW_TEXT, SSPFW_REQUIRED, .help = "a shell pattern of the tensors that are not shared"},
    {0},
};

typedef struct {
    const char *personal;
    float *start; /* of the worker half: the weights that the client was given */
} fedper;

static int is_personal(const fedper *state, const sspfw_bounds *tensor) {
    return fnmatch(state->personal, tensor->name, 0) == 0;
}

/* ---- The server half: rounds of all who are online ---- */

static int32_t create(void *self, const sspfw_host *host, sspfw_server *server) {
    ((fedper *)self)->personal = sspfw_get(host, "personal")->text;
    for (uint64_t i = 0; i < server->tensor_count; i++)
        if (is_personal(self, &server->tensors[i]))
            return SSPFW_OK;
    return host->fail_at(host, sspfw_get(host, "personal"), "`personal` matches no tensor; the last is `%s`",
                         server->tensors[server->tensor_count - 1].name);
}

static void start_round(void *self, sspfw_server *server) {
    (void)self;
    if (server->busy == 0)
        for (uint32_t client = 0; client < server->workers; client++)
            server->start(server, client, server->batches(server, client));
}

static void add_shared(const fedper *state, sspfw_server *server, const float *change, float share) {
    float *weights = server->edit(server);
    for (const sspfw_bounds *tensor = server->tensors; tensor < server->tensors + server->tensor_count;
         tensor++)
        if (!is_personal(state, tensor))
            sspfw_add_scaled(weights + tensor->first, change + tensor->first, share, tensor->count);
}

static void turn(void *self, sspfw_server *server, uint32_t worker) {
    (void)worker;
    if (server->busy > 0)
        return;
    const uint32_t *clients = server->active(server);
    uint64_t rows = 0;
    for (const uint32_t *client = clients; *client != SSPFW_NOBODY; client++)
        rows += server->peer(server, *client)->push ? server->rows(server, *client) : 0;
    for (const uint32_t *client = clients; *client != SSPFW_NOBODY; client++) {
        const sspfw_push *push = server->peer(server, *client)->push;
        if (push)
            add_shared(self, server, push->vector->values,
                       (float)server->rows(server, *client) / (float)rows);
        server->dismiss(server, *client);
    }
}

/* ---- The worker half: one pass over the client's rows ---- */

static int32_t create_worker(void *self, const sspfw_host *host, sspfw_local *local) {
    *(fedper *)self = (fedper){sspfw_get(host, "personal")->text,
                               host->keep(host, "start", local->count, sizeof(float), 0)};
    return SSPFW_OK;
}

static void begin(void *self, sspfw_local *local) {
    memcpy(((fedper *)self)->start, local->weights, local->count * sizeof(float));
    sspfw_add_scaled(local->weights, local->own_vectors, 1, local->count);
}

/* The change takes the place of `start`. Its personal tensors are kept, and zeros are sent for them. */
static const float *pack(void *self, sspfw_local *local) {
    float *change = ((fedper *)self)->start;
    for (uint64_t i = 0; i < local->count; i++)
        change[i] = local->weights[i] - change[i];
    for (const sspfw_bounds *tensor = local->tensors; tensor < local->tensors + local->tensor_count; tensor++)
        if (is_personal(self, tensor)) {
            memcpy(local->own_vectors + tensor->first, change + tensor->first, tensor->count * sizeof(float));
            memset(change + tensor->first, 0, tensor->count * sizeof(float));
        }
    return change;
}

static const sspfw_policy table = {
    .help = "federated rounds in which each client keeps some tensors to itself",
    .options = options,
    .size = sizeof(fedper),
    .worker_size = sizeof(fedper),
    .flags = SSPFW_POLICY_LOCAL_OPTIMIZER,
    .own_vectors = 1,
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
