/* A worker that pushes a gradient made from its count of steps, with one chosen mistake in keeping that
 * count. */
#include "tests/plugins/flawed/endless.h"

#include <sspfw/worker.h>

#include <string.h>

struct flawed {
    sspfw_replica *replica;
    uint64_t *steps;
    const char *flaw;
};

static const sspfw_option options[] = {{"flaw", SSPFW_TEXT, .fallback = "none", .help = "the mistake"}, {0}};
static uint64_t all_steps;

static int32_t create(void *self, const sspfw_host *host, sspfw_worker_setup *setup) {
    struct flawed *state = self;
    const char *flaw = state->flaw = sspfw_text(host, "flaw");
    state->replica = setup->open_server(setup, "model", SSPFW_WILL_PUSH_GRADIENTS, 0);
    state->steps =
        strcmp(flaw, "global") == 0 ? &all_steps
        : strcmp(flaw, "unkept") == 0
            ? host->allocate(host, 1, sizeof(uint64_t))
            : host->keep(host, "steps", 1, strcmp(flaw, "overruns") == 0 ? 1 : sizeof(uint64_t), 0);
    return SSPFW_OK;
}

static int32_t take_step(void *self, sspfw_step *step) {
    const struct flawed *state = self;
    loop_if_flawed(state->flaw, "step");
    *state->steps += 1 + (step->number << 8);
    state->replica->gradient[0] = (float)(*state->steps % 1009) / 1009;
    state->replica->push_gradient(state->replica, 1);
    return SSPFW_OK;
}

static const sspfw_worker table = {.help = "a worker with one chosen mistake",
                                   .options = options,
                                   .size = sizeof(struct flawed),
                                   .create = create,
                                   .step = take_step};
SSPFW_WORKER(table);
