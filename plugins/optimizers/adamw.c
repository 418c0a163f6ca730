/* Adam with decoupled weight decay, as torch.optim.AdamW. */
#include "moments.h"

static const sspfw_option options[] = {
    RATE("1e-3"),
    BETAS,
    EPS("1e-8"),
    AT_LEAST_ZERO("weight_decay", "0.01", "each update shrinks the weights by this times the rate"),
    LAZY,
    {0},
};

static int32_t create(void *self, const sspfw_host *host, sspfw_optimizer_setup *setup) {
    ((struct moments *)self)->decoupled_decay = sspfw_number(host, "weight_decay");
    return moments_create(self, host, setup);
}

static const sspfw_optimizer optimizer = {
    .help = "Adam with weight decay applied to the weights, not through the gradient",
    .options = options,
    .size = sizeof(struct moments),
    .create = create,
    .update = moments_update,
};
SSPFW_OPTIMIZER(optimizer);
