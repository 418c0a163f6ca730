/* Chooses the kernels for this processor. */
#include "plugins/nn/kernels/kernels.h"

#include <string.h>

static bool is_allowed(const char *wanted, const char *name) {
    return strcmp(wanted, "auto") == 0 || strcmp(wanted, name) == 0;
}

static bool choose_tuned(struct kernels *kernels, const char *wanted) {
#if defined(__x86_64__)
    const bool has_fma = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    if (is_allowed(wanted, "avx512") && has_fma && __builtin_cpu_supports("avx512f"))
        *kernels = (struct kernels){.multiply = multiply_64, .ops = &ops_64};
    else if (is_allowed(wanted, "avx2") && has_fma)
        *kernels = (struct kernels){.multiply = multiply_32, .ops = &ops_32};
#elif defined(__aarch64__)
    if (is_allowed(wanted, "neon"))
        kernels->multiply = multiply_16;
#else
    (void)wanted;
#endif
    return kernels->multiply != NULL;
}

int32_t kernels_choose(struct kernels *kernels, const sspfw_host *host, sspfw_model_setup *setup) {
    const sspfw_value *wanted = sspfw_get(host, "kernels");
    *kernels = (struct kernels){.ops = &ops_16};
    if (choose_tuned(kernels, wanted->text))
        return SSPFW_OK;
    if (is_allowed(wanted->text, "openblas"))
        return setup ? openblas_start(kernels, host, setup) : SSPFW_OK;
    if (!is_allowed(wanted->text, "reference"))
        return host->fail_at(host, wanted, "this processor cannot run the `%s` kernels; use `kernels: auto`",
                             wanted->text);
    kernels->multiply = multiply_reference;
    return SSPFW_OK;
}
