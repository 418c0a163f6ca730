/* Chooses the kernels for this processor. */
#include "core/kernels/kernels.h"

#include <string.h>

#include "core/config/config.h"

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
    const sspfw_value *wanted = config_find(host->options, "kernels");
    const char *name = wanted && wanted->text ? wanted->text : "auto";
    *kernels = (struct kernels){.ops = &ops_16};
    if (choose_tuned(kernels, name))
        return SSPFW_OK;
    if (is_allowed(name, "openblas"))
        return openblas_start(kernels, host, setup);
    if (!is_allowed(name, "reference"))
        return host->fail_at(host, wanted, "this processor cannot run the `%s` kernels; use `kernels: auto`",
                             name);
    kernels->multiply = multiply_reference;
    return SSPFW_OK;
}
