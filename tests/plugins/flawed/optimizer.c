/* Momentum, with one chosen mistake. */
#include "tests/plugins/flawed/endless.h"

#include <sspfw/optimizer.h>

#include <math.h>
#include <stdbool.h>
#include <string.h>

static const sspfw_option options[] = {{"lr", SSPFW_NUMBER, .fallback = "0.1", .help = "the rate"},
                                       {"flaw", SSPFW_TEXT, .fallback = "none", .help = "the mistake"},
                                       {0}};
static uint64_t updates;

static bool has_flaw(const void *self, const char *flaw) {
    return strcmp(*(const char *const *)self, flaw) == 0;
}

static int32_t create(void *self, const sspfw_host *host, sspfw_optimizer_setup *setup) {
    *(const char **)self = sspfw_text(host, "flaw");
    setup->slots = 1;
    return SSPFW_OK;
}

static void apply_update(const void *self, const sspfw_update *update) {
    loop_if_flawed(*(const char *const *)self, "update");
    float divisor = has_flaw(self, "global") ? (float)++updates : 1;
    for (uint64_t i = 0; has_flaw(self, "norm") && i < update->count; i++)
        divisor += fabsf(update->gradient[i]);
    for (uint64_t i = 0; i < update->count; i++) {
        const float momentum = update->slots[0][i] = 0.9F * update->slots[0][i] + update->gradient[i];
        update->weights[i] -=
            (float)update->rate * momentum / (has_flaw(self, "divides_by_zero") ? fabsf(momentum) : divisor);
        if (has_flaw(self, "writes_gradient"))
            ((float *)update->gradient)[i] = momentum;
    }
    if (has_flaw(self, "past_slot"))
        update->slots[0][update->count] = 0;
}

static const sspfw_optimizer table = {.help = "momentum with one chosen mistake",
                                      .options = options,
                                      .size = sizeof(const char *),
                                      .create = create,
                                      .update = apply_update};
SSPFW_OPTIMIZER(table);
