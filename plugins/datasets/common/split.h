/* Which rows are for training and which for testing, and the report on both. */
#pragma once

#include "plugins/datasets/common/labels.h"

#define TEST_FRACTION_OPTION                                                                                 \
    {                                                                                                        \
        .name = "test_fraction", .type = SSPFW_NUMBER, .flags = SSPFW_BELOW_MAX, .fallback = "0", .min = 0,  \
        .max = 1, .help = "share of the rows to hold out for testing"                                        \
    }

/* The options of every dataset that reads the user's own files. */
#define FILE_OPTIONS                                                                                         \
    {.name = "train", .type = SSPFW_PATH, .flags = SSPFW_REQUIRED, .help = "file of training rows"},         \
        {.name = "test", .type = SSPFW_PATH, .help = "file of test rows"}, TEST_FRACTION_OPTION, {           \
        .name = "task", .type = SSPFW_CHOICE, .choices = "regression|classification",                        \
        .help = "guessed from the targets if left out"                                                       \
    }

/* Refuses `test` together with `test_fraction`, and sets setup->test_path. */
bool split_check_options(const sspfw_host *host, sspfw_dataset_setup *setup);

/* Counts how many of `rows` the option `test_fraction` holds out. */
bool split_count_held_out(const sspfw_host *host, uint64_t rows, uint64_t *held_out);

/* Draws SSPFW_TRAIN or SSPFW_TEST for each row, by the seed. Gives NULL on failure. */
uint8_t *split_draw(const sspfw_host *host, uint64_t rows, uint64_t *held_out);

/* Warns of the rows that were skipped for lack of a target, if there were any. */
void split_report_missing_targets(const sspfw_host *host, const char *path, uint64_t rows);

/* Tells the user the counts of rows and the task. `dropped` test rows were of a class that training lacks:
 * it warns of them, and fails if they were all there is. */
bool split_report(const struct labels *labels, const sspfw_dataset_setup *setup, uint64_t dropped);
