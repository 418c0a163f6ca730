/* Synchronous rounds with momentum, and one chosen mistake. */
#include "tests/plugins/flawed/endless.h"

#include <sspfw/policy.h>

#include <stdbool.h>
#include <string.h>

struct flawed {
    const char *flaw;
    sspfw_vector *sum;
    float *momentum;
};

static const sspfw_option options[] = {{"flaw", SSPFW_TEXT, .fallback = "none", .help = "the mistake"}, {0}};
static uint64_t all_pushes;

static bool has_flaw(const struct flawed *state, const char *flaw) {
    return strcmp(state->flaw, flaw) == 0;
}

static int32_t create(void *self, const sspfw_host *host, sspfw_server *server) {
    struct flawed *state = self;
    *state = (struct flawed){.flaw = sspfw_text(host, "flaw"), .sum = server->new_sum(server)};
    state->momentum =
        has_flaw(state, "unkept")
            ? host->allocate(host, server->count, sizeof(float))
            : host->keep(host, "momentum", server->count - has_flaw(state, "overruns"), sizeof(float),
                         has_flaw(state, "not_per_weight") ? 0 : SSPFW_PER_WEIGHT);
    return SSPFW_OK;
}

static int32_t handle_push(void *self, sspfw_server *server, const sspfw_push *push) {
    struct flawed *state = self;
    const float *values = push->vector->values;
    float factor = has_flaw(state, "global") ? 1 / (float)(1 + all_pushes++ % 1009) : 1;
    if (has_flaw(state, "judges_values") && server->count > 0 && values[0] > 0)
        return SSPFW_REJECTED;
    for (uint64_t i = 0; has_flaw(state, "norm") && i < server->count; i++)
        factor += values[i] * values[i];
    if (has_flaw(state, "needs_weights") && server->count == 0)
        return SSPFW_REJECTED;
    for (uint64_t i = 0; i < server->count; i++)
        state->momentum[i] = 0.5F * state->momentum[i] + values[i] / factor;
    server->optimize(server, &(sspfw_vector){.count = server->count, .values = state->momentum}, 1);
    return SSPFW_ACCEPTED;
}

static void turn(void *self, sspfw_server *server, uint32_t worker) {
    struct flawed *state = self;
    loop_if_flawed(state->flaw, "turn");
    const sspfw_peer *peer = server->peer(server, worker);
    if (has_flaw(state, "never_answers") || (has_flaw(state, "ignores_departures") && peer->left) ||
        (has_flaw(state, "ignores_invalid") && peer->waiting && !peer->push) ||
        (has_flaw(state, "ignores_idlers") && peer->left && peer->clock == 0))
        return;
    sspfw_round(server, state->sum);
}

struct worker_half {
    bool forgets;
    uint64_t steps;
};

static int32_t create_worker(void *self, const sspfw_host *host, sspfw_local *local) {
    ((struct worker_half *)self)->forgets = strcmp(sspfw_text(host, "flaw"), "worker_unkept") == 0;
    local->steps_per_push = 2;
    return SSPFW_OK;
}

static void step(void *self, sspfw_local *local) {
    struct worker_half *half = self;
    local->accumulate(local);
    if (half->forgets)
        local->total[0] /= (float)++half->steps;
}

static const sspfw_policy table = {.help = "rounds with one chosen mistake",
                                   .options = options,
                                   .size = sizeof(struct flawed),
                                   .worker_size = sizeof(struct worker_half),
                                   .create = create,
                                   .push = handle_push,
                                   .turn = turn,
                                   .create_worker = create_worker,
                                   .step = step,
                                   .pack = sspfw_pack_total};
SSPFW_POLICY(table);
