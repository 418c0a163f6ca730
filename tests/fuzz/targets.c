/* The list of fuzz targets. */
#include "tests/fuzz/targets.h"

const struct fuzz_target fuzz_targets[] = {
    {"checkpoint", .run = fuzz_checkpoint},
    {"cifar", .run = fuzz_cifar},
    {"conditions", .run = fuzz_conditions},
    {"csv", .run = fuzz_csv},
    {"csv_pieces", .run = fuzz_csv_pieces, .is_slow = true},
    {"events", .run = fuzz_events},
    {"frames", .run = fuzz_frames},
    {"idx", .run = fuzz_idx},
    {"join_file", .run = fuzz_join_file},
    {"libsvm", .run = fuzz_libsvm},
    {"npz", .run = fuzz_npz},
    {"served", .run = fuzz_served, .is_slow = true},
    {"text", .run = fuzz_text},
    {"tokens", .run = fuzz_tokens},
    {"weights", .run = fuzz_weights},
    {0},
};
