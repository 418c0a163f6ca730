/* What the federated policies share: their options, starting clients, and a client's local training. */
#pragma once

#include <math.h>
#include <sspfw/policy.h>
#include <string.h>

#define CLIENT_COUNT .min = 1, .max = 1e7
#define LOCAL_WORK_OPTIONS                                                                                   \
    {"local_epochs", SSPFW_INT,  .fallback = "1",                                                            \
     .min = 1,       .max = 1e6, .help = "a client's passes over its rows in each turn"},                    \
    {                                                                                                        \
        "local_steps", SSPFW_INT, .min = 1, .max = 1e9,                                                      \
                                  .help = "its steps in each turn, in place of `local_epochs`"               \
    }
#define MU_OPTION                                                                                            \
    {                                                                                                        \
        "mu", SSPFW_NUMBER, .fallback = "0", .min = 0, .max = SSPFW_UNLIMITED,                               \
                            .help = "FedProx's pull towards the weights that the client started from"        \
    }
#define OUTER_OPTION                                                                                         \
    {                                                                                                        \
        "outer", SSPFW_PLUGIN, .kind = SSPFW_KIND_OPTIMIZER, .fallback = "{plugin: sgd, lr: 1}",             \
                               .help = "the server's optimizer, which follows no schedule"                   \
    }

/* ---- The server half ---- */

/* How many clients compute at once, and how much each does. */
struct cohort {
    uint32_t size;
    uint64_t epochs, steps; /* `steps` is 0 unless it is given */
};

/* The value of the option `name`. `workers` is its default and its limit. */
static inline uint32_t cohort_size(const sspfw_host *host, const char *name, uint32_t workers) {
    const double size = sspfw_number_or(host, name, workers);
    if (size > workers)
        host->log(host, SSPFW_WARNING, "`policy.%s` is %.0f, and there are only %u workers", name, size,
                  workers);
    return size > workers ? workers : (uint32_t)size;
}

/* Either is a policy's `max_active`. */
static inline uint32_t clients_option(const sspfw_host *host, uint32_t workers) {
    return cohort_size(host, "clients", workers);
}

static inline uint32_t concurrency_option(const sspfw_host *host, uint32_t workers) {
    return cohort_size(host, "concurrency", workers);
}

static inline struct cohort cohort_read(const sspfw_host *host, uint32_t size) {
    return (struct cohort){size, (uint64_t)sspfw_integer(host, "local_epochs"),
                           (uint64_t)sspfw_integer(host, "local_steps")};
}

/* Starts clients at random until the cohort is full, or nobody else is available. */
static inline void cohort_fill(const struct cohort *cohort, sspfw_server *server) {
    while (server->busy + server->waiting < cohort->size) {
        const uint32_t client = server->draw(server);
        if (client == SSPFW_NOBODY ||
            !server->start(server, client,
                           cohort->steps ? cohort->steps : cohort->epochs * server->batches(server, client)))
            return;
    }
}

/* ---- The worker half. A client starts from the server's weights, theta, and its own are x. ---- */

/* Each policy's first metric: the length of theta - x at the end of a turn. */
enum {
    METRIC_DRIFT
};

struct client {
    float *theta;
    float mu;
};

static inline int32_t client_create(void *self, const sspfw_host *host, sspfw_local *local) {
    ((struct client *)self)->theta = host->keep(host, "theta", local->count, sizeof(float), 0);
    return SSPFW_OK;
}

static inline int32_t client_create_with_mu(void *self, const sspfw_host *host, sspfw_local *local) {
    ((struct client *)self)->mu = (float)sspfw_number(host, "mu");
    return client_create(self, host, local);
}

static inline void client_begin(void *self, sspfw_local *local) {
    memcpy(((struct client *)self)->theta, local->weights, local->count * sizeof(float));
    local->reset_optimizer(local);
}

/* y += factor * (a - b) */
SSPFW_VECTORIZED static inline void add_difference(float *restrict y, const float *a, const float *b,
                                                   float factor, uint64_t count) {
    for (uint64_t i = 0; i < count; i++)
        y[i] += factor * (a[i] - b[i]);
}

/* One step of the client's optimizer, on g + mu (x - theta). */
static inline void client_step(void *self, sspfw_local *local) {
    const struct client *client = self;
    if (client->mu > 0)
        add_difference(local->edit_gradient(local), local->weights, client->theta, client->mu, local->count);
    local->optimize(local);
}

/* The sum is kept in several parts, so that it can be vectorized without changing its order. */
SSPFW_VECTORIZED static inline double length_of(const float *values, uint64_t count) {
    enum {
        PARTS = 16
    };
    double squares[PARTS] = {0}, total = 0;
    for (uint64_t i = 0; i + PARTS <= count; i += PARTS)
        for (uint64_t part = 0; part < PARTS; part++)
            squares[part] += (double)values[i + part] * (double)values[i + part];
    for (uint64_t i = count - count % PARTS; i < count; i++)
        total += (double)values[i] * (double)values[i];
    for (uint64_t part = 0; part < PARTS; part++)
        total += squares[part];
    return sqrt(total);
}

/* Returns theta - x, which takes theta's place. */
static inline const float *client_pack_change(void *self, sspfw_local *local) {
    float *change = ((struct client *)self)->theta;
    sspfw_add_scaled(change, local->weights, -1, local->count);
    local->report(local, METRIC_DRIFT, length_of(change, local->count));
    return change;
}
