/* Which rows are for training and which for testing, and the report on both. */
#pragma once

#include "plugins/datasets/common/files.h"
#include "plugins/datasets/common/labels.h"

/* clang-format off */
#define TEST_FRACTION_OPTION \
    {.name = "test_fraction", .type = SSPFW_NUMBER, .flags = SSPFW_BELOW_MAX, .fallback = "0", .min = 0, \
     .max = 1, .help = "share of the rows to hold out for testing"}

/* The options of every dataset that reads rows from the user's own files. */
#define FILE_LIST_OPTIONS \
    {.name = "train", .type = SSPFW_PATH, .flags = SSPFW_REQUIRED | SSPFW_MAY_BE_LIST, \
     .help = "the training rows: a file, a shell pattern or a folder"}, \
    {.name = "test", .type = SSPFW_PATH, .flags = SSPFW_MAY_BE_LIST, \
     .help = "the test rows: a file, a shell pattern or a folder"}, \
    TEST_FRACTION_OPTION, \
    {.name = "stratify", .type = SSPFW_BOOL, .fallback = "false", \
     .help = "`test_fraction` and early stopping take their share of each class"}, \
    {.name = "task", .type = SSPFW_CHOICE, .choices = "regression|classification", \
     .help = "guessed from the targets if left out"}
/* clang-format on */

/* Checks the options of FILE_LIST_OPTIONS, and finds each split's files. It sets setup->test_path only if
 * there is a single test file. */
bool split_find_files(const sspfw_host *host, sspfw_dataset_setup *setup, struct file_list files[2]);

/* Counts how many of `rows` the option `test_fraction` holds out. */
bool split_count_held_out(const sspfw_host *host, uint64_t rows, uint64_t *held_out);

/* Sets keys[row] for every row, to a value that rows share only if they are of one class. */
typedef bool class_key_reader(void *context, uint64_t *keys);

static inline uint64_t class_key_of_number(double label) {
    const double key = label + 0.0; /* Adding zero turns -0 into 0. */
    return word_hash(&key, sizeof key);
}

/* Draws SSPFW_TRAIN or SSPFW_TEST for each row, by the seed. It calls `read_keys` only under `stratify`.
 * Gives NULL on failure. */
uint8_t *split_draw(const sspfw_host *host, uint64_t rows, class_key_reader *read_keys, void *context,
                    uint64_t *held_out);

/* The rows of both splits, counted as they are loaded. Each array is indexed by the split. */
struct split_counts {
    const struct labels *labels;
    uint64_t rows[2];
    uint64_t dropped[2];            /* rows whose target is none of the classes */
    struct phrase first_dropped[2]; /* the label of the first such row */
    bool *has_class[2];             /* [classes] */
};

/* The labels must be finished or restored. */
bool split_counts_start(struct split_counts *counts, const struct labels *labels);

/* Counts a row by the target that the labels have just given it. False if the row is to be dropped. */
bool split_count_row(struct split_counts *counts, uint32_t split, float y);

/* Sets the numbers of rows in `setup`, and tells the user those, the task, and what the splits lack. Fails if
 * no row is left in a split. */
bool split_report(const struct split_counts *counts, sspfw_dataset_setup *setup);

/* Warns of the rows that were skipped for lack of a target, if there were any. */
void split_report_missing_targets(const sspfw_host *host, const char *path, uint64_t rows);
