/* Divides a side of a convolution into bands. */
#include "plugins/nn/bands.h"

static int64_t at_least_zero(int64_t value) {
    return value > 0 ? value : 0;
}

static int64_t smaller(int64_t first, int64_t second) {
    return first < second ? first : second;
}

/* The number of strides that stay below `limit`. */
static int64_t strides_below(const side *along, int64_t limit) {
    return (at_least_zero(limit) + along->stride - 1) / along->stride;
}

static band lone_output(const side *along, int64_t output) {
    const int64_t start = output * along->stride - along->padding, tap = at_least_zero(-start);
    const int64_t terms = smaller(along->taps, along->inputs - start) - tap;
    return terms > 0 ? (band){1, terms, start + tap, output, tap} : (band){.members = 1, .output = output};
}

static band lone_tap(const side *along, int64_t tap) {
    const int64_t start = tap - along->padding, output = strides_below(along, -start);
    const int64_t terms = smaller(along->outputs, strides_below(along, along->inputs - start)) - output;
    return terms > 0 ? (band){1, terms, start + output * along->stride, output, tap}
                     : (band){.members = 1, .tap = tap};
}

static band lone_input(const side *along, int64_t input) {
    const int64_t padded = input + along->padding,
                  output = smaller(padded / along->stride, along->outputs - 1);
    const int64_t tap = padded - output * along->stride;
    const int64_t terms = smaller(output + 1, strides_below(along, along->taps - tap));
    return terms > 0 ? (band){1, terms, input, output, tap} : (band){.members = 1, .input = input};
}

int64_t bands_find(const side *along, band_kind pass, band *bands) {
    band (*const lone[])(const side *, int64_t) = {lone_output, lone_tap, lone_input};
    const int64_t members[] = {along->outputs, along->taps, along->inputs};
    const int64_t spacing = pass == FOR_INPUTS ? along->stride : 1;
    int64_t count = 0;
    for (int64_t phase = 0; phase < spacing; phase++) {
        band open = {0};
        for (int64_t member = phase; member < members[pass]; member += spacing) {
            const band next = lone[pass](along, member);
            if (open.members > 0 && next.terms == open.terms &&
                (pass == FOR_TAPS ? next.output == open.output : next.tap == open.tap)) {
                open.members++;
            } else {
                open = next;
                count++;
            }
            if (bands)
                bands[count - 1] = open;
        }
    }
    return count;
}
