/* The list of fuzz targets. */
#include "tests/fuzz/targets.h"

const struct fuzz_target fuzz_targets[] = {
    {"checkpoint", fuzz_checkpoint},
    {"cifar", fuzz_cifar},
    {"csv", fuzz_csv},
    {"events", fuzz_events},
    {"idx", fuzz_idx},
    {"libsvm", fuzz_libsvm},
    {"npz", fuzz_npz},
    {"text", fuzz_text},
    {"tokens", fuzz_tokens},
    {"weights", fuzz_weights},
    {0},
};
