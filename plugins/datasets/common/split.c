/* Splitting rows. */
#include "plugins/datasets/common/split.h"

#include <sspfw/random.h>

enum {
    HOLDOUT_STREAM = 0x686f6c64
};

bool split_check_options(const sspfw_host *host, sspfw_dataset_setup *setup) {
    setup->test_path = sspfw_text(host, "test");
    return !setup->test_path || sspfw_number(host, "test_fraction") == 0 ||
           refuse_option(host, "test_fraction", "give either `test` or `test_fraction`, not both");
}

bool split_count_held_out(const sspfw_host *host, uint64_t rows, uint64_t *held_out) {
    const double fraction = sspfw_number(host, "test_fraction");
    *held_out = fraction > 0 ? (uint64_t)fmax(1, round(fraction * (double)rows)) : 0;
    return *held_out < rows || refuse_option(host, "test_fraction",
                                             "holding out %g of %" PRIu64
                                             " row%s leaves none for training; lower `test_fraction`",
                                             fraction, rows, plural(rows));
}

uint8_t *split_draw(const sspfw_host *host, uint64_t rows, uint64_t *held_out) {
    uint8_t *splits = split_count_held_out(host, rows, held_out) ? host->allocate(host, rows, 1) : NULL;
    if (!splits)
        return NULL;
    uint64_t stream = sspfw_random_key(host->seed, HOLDOUT_STREAM);
    for (uint64_t row = 0, wanted = *held_out; wanted > 0; row++)
        if (sspfw_random_below(&stream, rows - row) < wanted) {
            splits[row] = SSPFW_TEST;
            wanted--;
        }
    return splits;
}

bool split_check_test_rows(const sspfw_host *host, const sspfw_dataset_setup *setup, uint64_t dropped) {
    const char *path = setup->test_path ? setup->test_path : sspfw_text(host, "train");
    if (setup->test_rows == 0 && dropped)
        return refuse(host,
                      "%s: no test row is of a class that occurs in training; check the labels, or set "
                      "`task: regression`",
                      path);
    if (setup->test_rows == 0 && setup->test_path)
        return refuse(host, "%s: there are no rows with a target in it", path);
    if (dropped)
        host->log(host, SSPFW_WARNING,
                  "%s: left out %" PRIu64 " test row%s of classes that do not occur in training", path,
                  dropped, plural(dropped));
    return true;
}

void split_report_missing_targets(const sspfw_host *host, const char *path, uint64_t rows) {
    if (rows)
        host->log(host, SSPFW_WARNING, "%s: skipped %" PRIu64 " row%s with no target", path, rows,
                  plural(rows));
}
