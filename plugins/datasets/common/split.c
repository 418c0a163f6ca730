/* Splitting rows. */
#include "plugins/datasets/common/split.h"

#include <math.h>

bool split_count_held_out(const sspfw_host *host, uint64_t rows, uint64_t *held_out) {
    const double fraction = sspfw_number(host, "test_fraction");
    *held_out = fraction > 0 ? (uint64_t)fmax(1, round(fraction * (double)rows)) : 0;
    return *held_out < rows || refuse_option(host, "test_fraction",
                                             "holding out %g of %" PRIu64
                                             " row%s leaves none for training; lower `test_fraction`",
                                             fraction, rows, plural(rows));
}
