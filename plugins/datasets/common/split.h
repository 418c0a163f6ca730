/* Which rows are for training and which for testing. */
#ifndef DATASETS_COMMON_SPLIT_H
#define DATASETS_COMMON_SPLIT_H

#include "plugins/datasets/common/failure.h"

#define TEST_FRACTION_OPTION                                                                                 \
    {                                                                                                        \
        .name = "test_fraction", .type = SSPFW_NUMBER, .flags = SSPFW_BELOW_MAX, .fallback = "0", .min = 0,  \
        .max = 1, .help = "share of the rows to hold out for testing"                                        \
    }

/* How many of `rows` the option `test_fraction` holds out. */
bool split_count_held_out(const sspfw_host *host, uint64_t rows, uint64_t *held_out);

#endif
