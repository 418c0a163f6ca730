/* The options that all bundled models share. */
#include "plugins/models/options.h"

#include <inttypes.h>

int32_t loss_choose(const sspfw_host *host, sspfw_model_setup *setup) {
    const sspfw_value *choice = sspfw_get(host, "loss");
    return choice->type == SSPFW_VALUE_NULL
               ? SSPFW_OK
               : loss_set(host, setup, SSPFW_LOSS_MSE + (uint32_t)choice->integer);
}

int32_t loss_set(const sspfw_host *host, sspfw_model_setup *setup, uint32_t loss) {
    const sspfw_value *choice = sspfw_get(host, "loss");
    setup->loss = loss;
    if (setup->loss != SSPFW_LOSS_MSE && setup->data->task != SSPFW_CLASSIFICATION)
        return host->fail_at(host, choice,
                             "loss `%s` needs classes, but the task is regression; use `mse`, or set the "
                             "dataset's `task`",
                             choice->text);
    if (setup->loss != SSPFW_LOSS_LOGISTIC)
        return SSPFW_OK;
    if (setup->data->outputs != 2)
        return host->fail_at(host, choice,
                             "loss `logistic` needs two classes, but the data has %" PRIu64
                             "; use `cross_entropy`",
                             setup->data->outputs);
    setup->outputs = setup->data->positions ? setup->data->positions : 1;
    return SSPFW_OK;
}
