/* How a convolution does without padding in memory.
 *
 * Along each side of an image, input = output * stride + tap - padding, where a tap is a position in the
 * kernel. Each pass computes one of the three (its members) as a sum over the pairs of the other two that
 * exist (its terms). A band is a run of members with the same terms, such as an edge or the interior. A band
 * of each side makes one product, which multiplies no padding and none of the zeros that a stride would
 * leave.
 *
 *     pass             from member to member        from term to term
 *     FOR_OUTPUTS      output + 1, input + stride   tap + 1, input + 1
 *     FOR_TAPS         tap + 1, input + 1           output + 1, input + stride
 *     FOR_INPUTS       input + stride, output + 1   tap + stride, output - 1
 */
#ifndef PLUGINS_NN_BANDS_H
#define PLUGINS_NN_BANDS_H

#include <stdint.h>

typedef enum {
    FOR_OUTPUTS,
    FOR_TAPS,
    FOR_INPUTS,
    BAND_KINDS
} band_kind;

typedef struct {
    int64_t inputs, outputs, taps, stride, padding;
} side;

typedef struct {
    int64_t members, terms;
    int64_t input, output, tap; /* of the first member's first term */
} band;

/* Returns how many there are. `bands` may be NULL, to count them. */
int64_t bands_find(const side *along, band_kind pass, band *bands);

#endif
