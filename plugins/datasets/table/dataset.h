/* The calls of a dataset plugin that reads tables. The plugin adds a format, and that format's options. */
#pragma once

#include "plugins/datasets/cache/cache.h"
#include "plugins/datasets/common/split.h"
#include "plugins/datasets/table/input.h"

/* clang-format off */
#define TABLE_OPTIONS \
    FILE_LIST_OPTIONS, \
    {.name = "target", .type = SSPFW_TEXT, \
     .help = "the column to predict, by name or by position from 1; the last if left out"}, \
    {.name = "weight", .type = SSPFW_TEXT, .help = "a column with each row's weight in the loss and the scores"}, \
    {.name = "ignore", .type = SSPFW_TEXT, .flags = SSPFW_LIST, .fallback = "[]", .help = "columns to leave out"}, \
    {.name = "categorical", .type = SSPFW_TEXT, .flags = SSPFW_LIST, .fallback = "[]", \
     .help = "columns to read as text although they hold numbers, such as IDs"}, \
    {.name = "dates", .type = SSPFW_ANY, /* SSPFW_NAMED would not allow every column's name */ \
     .help = "columns of dates, each with its strptime format, such as {day: \"%Y-%m-%d\"}; they become numbers"}, \
    {.name = "standardize", .type = SSPFW_BOOL, .fallback = "true", \
     .help = "scale numeric inputs and a regression target to mean 0 and variance 1"}, \
    {.name = "encode", .type = SSPFW_CHOICE, .choices = "dense|sparse", .fallback = "dense", \
     .help = "one-hot rows, or rows with one entry for each column, for text with many values"}, \
    {.name = "min_count", .type = SSPFW_INT, .fallback = "1", .min = 1, .max = SSPFW_UNLIMITED, \
     .help = "in sparse rows, a value that fewer training rows have contributes nothing"}, \
    {.name = "max_categories", .type = SSPFW_INT, .min = 2, .max = MAX_SPARSE_CATEGORIES, \
     .help = "a text column with more values is hashed into this many features; if left out, 1000 in dense " \
             "rows, and no limit in sparse ones"}, \
    {.name = "missing", .type = SSPFW_TEXT, .flags = SSPFW_LIST, \
     .help = "the words for a missing value, in place of NA, NaN, null, ? and the like"}, \
    CACHE_OPTION
/* clang-format on */

/* The plugin's instance. */
struct table_dataset {
    struct layout layout;
    union packed_cell *rows[2]; /* by split: [rows, layout.row_size] */
    struct cache cache;         /* holds the rows under the option `cache` */
    struct table_input input;   /* the files to predict */
    struct buffer input_rows;   /* the packed rows of the latest batch of those files */
};

/* These are the functions of sspfw_dataset, the first two with a format added. */
int32_t table_dataset_create(void *instance, const sspfw_host *host, sspfw_dataset_setup *setup,
                             const struct table_format *format);
int32_t table_dataset_open(void *instance, const sspfw_host *host, const sspfw_input *input,
                           const struct table_format *format);
int32_t table_dataset_read(const void *instance, uint32_t split, const uint64_t *indices, sspfw_batch *batch);
void table_dataset_prefetch(const void *instance, uint64_t first, uint64_t count);
int32_t table_dataset_next(void *instance, sspfw_batch *batch);
void table_dataset_destroy(void *instance);
const char *table_dataset_kept_cell(void *instance, uint64_t row, uint32_t index);
