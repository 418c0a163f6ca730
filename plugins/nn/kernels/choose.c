/* Chooses the kernels for this processor. */
#include "plugins/nn/kernels/kernels.h"

#include <string.h>

static bool allows(const char *wanted, const char *name) {
    return strcmp(wanted, "auto") == 0 || strcmp(wanted, name) == 0;
}

static bool choose_tuned(kernels *table, const char *wanted) {
#if defined(__x86_64__)
    const bool fused = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    if (allows(wanted, "avx512") && fused && __builtin_cpu_supports("avx512f"))
        *table = (kernels){.multiply = multiply_64, .maps = &maps_64};
    else if (allows(wanted, "avx2") && fused)
        *table = (kernels){.multiply = multiply_32, .maps = &maps_32};
#elif defined(__aarch64__)
    if (allows(wanted, "neon"))
        table->multiply = multiply_16;
#else
    (void)wanted;
#endif
    return table->multiply != NULL;
}

int32_t kernels_choose(kernels *table, const sspfw_host *host, sspfw_model_setup *setup) {
    const sspfw_value *wanted = sspfw_get(host, "kernels");
    *table = (kernels){.maps = &maps_16};
    if (choose_tuned(table, wanted->text))
        return SSPFW_OK;
    if (allows(wanted->text, "openblas"))
        return setup ? openblas_start(table, host, setup) : SSPFW_OK;
    if (!allows(wanted->text, "reference"))
        return host->fail_at(host, wanted, "this processor cannot run the `%s` kernels; use `kernels: auto`",
                             wanted->text);
    table->multiply = multiply_reference;
    return SSPFW_OK;
}
