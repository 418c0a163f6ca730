/* Adam, as torch.optim.Adam. */
#include "moments.h"

static const sspfw_option options[] = {RATE("1e-3"), BETAS, EPS("1e-8"), WEIGHT_DECAY, LAZY, {0}};

static int32_t create(void *self, const sspfw_host *host, sspfw_optimizer_setup *setup) {
    ((struct moments *)self)->l2_decay = (float)sspfw_number(host, "weight_decay");
    return moments_create(self, host, setup);
}

static const sspfw_optimizer optimizer = {
    .help = "Adam: steps by the gradient's running mean over its running RMS",
    .options = options,
    .size = sizeof(struct moments),
    .create = create,
    .update = moments_update,
};
SSPFW_OPTIMIZER(optimizer);
