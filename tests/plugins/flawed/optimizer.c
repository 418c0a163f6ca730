/* Momentum, with one chosen mistake. */
#include <sspfw/optimizer.h>

#include <math.h>
#include <stdbool.h>
#include <string.h>

static const sspfw_option options[] = {{"lr", SSPFW_NUMBER, .fallback = "0.1", .help = "the rate"},
                                       {"flaw", SSPFW_TEXT, .fallback = "none", .help = "the mistake"},
                                       {0}};
static uint64_t updates;

static bool has(const void *self, const char *flaw) {
    return strcmp(*(const char *const *)self, flaw) == 0;
}

static int32_t create(void *self, const sspfw_host *host, sspfw_optimizer_setup *setup) {
    *(const char **)self = sspfw_text(host, "flaw");
    setup->slots = 1;
    return SSPFW_OK;
}

static void update(const void *self, const sspfw_update *work) {
    float divisor = has(self, "global") ? (float)++updates : 1;
    for (uint64_t i = 0; has(self, "norm") && i < work->count; i++)
        divisor += fabsf(work->gradient[i]);
    for (uint64_t i = 0; i < work->count; i++) {
        const float momentum = work->slots[0][i] = 0.9F * work->slots[0][i] + work->gradient[i];
        work->weights[i] -=
            (float)work->rate * momentum / (has(self, "divides_by_zero") ? fabsf(momentum) : divisor);
        if (has(self, "writes_gradient"))
            ((float *)work->gradient)[i] = momentum;
    }
    if (has(self, "past_slot"))
        work->slots[0][work->count] = 0;
}

static const sspfw_optimizer table = {.help = "momentum with one chosen mistake",
                                      .options = options,
                                      .size = sizeof(const char *),
                                      .create = create,
                                      .update = update};
SSPFW_OPTIMIZER(table);
