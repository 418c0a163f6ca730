/* An optimizer: SGD along a moving average of the gradients. The reference is <sspfw/optimizer.h>. */
#include <sspfw/optimizer.h>

/* `self` has only settings. What changes is in the slots, which the host keeps, shards and saves. */
typedef struct {
    float beta;
} rule;

/* What the config may set. Every optimizer has an `lr`, which the host reads and schedules. */
static const sspfw_option options[] = {
    {"lr", SSPFW_NUMBER, .fallback = "0.01", .min = 0, .max = SSPFW_UNLIMITED, .help = "the learning rate"},
    {"beta", SSPFW_NUMBER, SSPFW_BELOW_MAX, .fallback = "0.9", .min = 0, .max = 1,
     .help = "how much of the average is kept in each update"},
    {0},
};

static int32_t create(void *self, const sspfw_host *host, sspfw_optimizer_setup *setup) {
    rule *settings = self;
    settings->beta = (float)sspfw_number(host, "beta");
    setup->slots = 1; /* floats of state for each weight; they start as zeros */
    return SSPFW_OK;
}

/* The host may hand over any part of the model, so each weight must be treated on its own. */
SSPFW_VECTORIZED static void update(const void *self, const sspfw_update *work) {
    const float beta = ((const rule *)self)->beta, rate = (float)work->rate;
    float *average = work->slots[0];
    for (uint64_t i = 0; i < work->count; i++) {
        average[i] = beta * average[i] + (1 - beta) * work->gradient[i];
        work->weights[i] -= rate * average[i];
    }
}

static const sspfw_optimizer table = {
    .help = "SGD along a moving average of the gradients",
    .options = options,
    .size = sizeof(rule),
    .create = create,
    .update = update,
};
SSPFW_OPTIMIZER(table);
