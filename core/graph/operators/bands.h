/* Splits a convolution into bands, so that it needs no padding in memory.
 *
 * Along each axis of an image, input = output * stride + tap - padding, where a tap is a position in the
 * kernel. Each pass computes values at the positions of one of the three, as sums over the valid pairs of the
 * other two (the terms). A band is a run of positions with the same terms, such as an edge or the interior.
 * One band of each axis makes one matrix product, which multiplies no padding and none of the zeros that a
 * stride would leave.
 *
 *     pass             from position to position    from term to term
 *     FOR_OUTPUTS      output + 1, input + stride   tap + 1, input + 1
 *     FOR_TAPS         tap + 1, input + 1           output + 1, input + stride
 *     FOR_INPUTS       input + stride, output + 1   tap + stride, output - 1
 */
#pragma once

#include <stdint.h>

enum conv_pass {
    FOR_OUTPUTS,
    FOR_TAPS,
    FOR_INPUTS,
    CONV_PASSES
};

struct conv_axis {
    int64_t inputs, outputs, taps, stride, padding;
};

struct band {
    int64_t length, terms;
    int64_t input, output, tap; /* the indices of the first term at the band's first position */
};

/* Writes the bands of one axis, and returns their number. `bands` may be NULL, to count them. */
int64_t bands_find(const struct conv_axis *side, enum conv_pass pass, struct band *bands);
