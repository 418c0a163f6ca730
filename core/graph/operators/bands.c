/* Divides one axis of a convolution into bands. */
#include "core/graph/operators/bands.h"

#include <sys/param.h>

/* The number of strides that stay below `limit`. */
static int64_t strides_below(const struct conv_axis *side, int64_t limit) {
    return (MAX(limit, 0) + side->stride - 1) / side->stride;
}

static struct band output_band(const struct conv_axis *side, int64_t output) {
    const int64_t start = output * side->stride - side->padding, tap = MAX(-start, 0);
    const int64_t terms = MIN(side->taps, side->inputs - start) - tap;
    return terms > 0 ? (struct band){1, terms, start + tap, output, tap}
                     : (struct band){.length = 1, .output = output};
}

static struct band tap_band(const struct conv_axis *side, int64_t tap) {
    const int64_t start = tap - side->padding, output = strides_below(side, -start);
    const int64_t terms = MIN(side->outputs, strides_below(side, side->inputs - start)) - output;
    return terms > 0 ? (struct band){1, terms, start + output * side->stride, output, tap}
                     : (struct band){.length = 1, .tap = tap};
}

static struct band input_band(const struct conv_axis *side, int64_t input) {
    const int64_t padded = input + side->padding, output = MIN(padded / side->stride, side->outputs - 1);
    const int64_t tap = padded - output * side->stride;
    const int64_t terms = MIN(output + 1, strides_below(side, side->taps - tap));
    return terms > 0 ? (struct band){1, terms, input, output, tap}
                     : (struct band){.length = 1, .input = input};
}

int64_t bands_find(const struct conv_axis *side, enum conv_pass pass, struct band *bands) {
    struct band (*const band_of[])(const struct conv_axis *, int64_t) = {output_band, tap_band, input_band};
    const int64_t length[] = {side->outputs, side->taps, side->inputs};
    const int64_t spacing = pass == FOR_INPUTS ? side->stride : 1;
    int64_t count = 0;
    for (int64_t phase = 0; phase < MIN(spacing, length[pass]); phase++) {
        struct band current = {0};
        for (int64_t position = phase; position < length[pass]; position += spacing) {
            const struct band next = band_of[pass](side, position);
            if (current.length > 0 && next.terms == current.terms &&
                (pass == FOR_TAPS ? next.output == current.output : next.tap == current.tap)) {
                current.length++;
            } else {
                current = next;
                count++;
            }
            if (bands)
                bands[count - 1] = current;
        }
    }
    return count;
}
