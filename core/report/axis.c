/* Chooses an axis's range and ticks. */
#include "core/report/axis.h"

#include <math.h>
#include <stdio.h>

enum {
    MAX_INTERVALS = 6,
    LOG_FROM_RATIO = 10 /* an axis may be logarithmic once its values span more than this factor */
};

/* Magnitudes are clamped to this range, so that no arithmetic on an axis overflows or underflows. */
static const double largest = 1e300, smallest = 1e-290;

void extent_add(struct extent *extent, double value) {
    if (!isfinite(value))
        return;
    value = fabs(value) < smallest ? 0 : fmin(fmax(value, -largest), largest);
    extent->min = extent->count ? fmin(extent->min, value) : value;
    extent->max = extent->count ? fmax(extent->max, value) : value;
    if (value > 0 && (extent->min_positive == 0 || value < extent->min_positive))
        extent->min_positive = value;
    extent->count++;
}

/* `size` is the magnitude that picks the notation, so that the ticks of a linear axis share one. */
static void add_tick(struct axis *axis, double value, double size, unsigned flags) {
    if (axis->tick_count == AXIS_MAX_TICKS)
        return;
    struct axis_tick *tick = &axis->ticks[axis->tick_count++];
    tick->value = value;
    if (value == 0) {
        snprintf(tick->label, sizeof tick->label, "0%s", flags & AXIS_PERCENT ? "%" : "");
    } else if (flags & AXIS_PERCENT) {
        snprintf(tick->label, sizeof tick->label, "%.6g%%", 100 * value);
    } else if (size >= 1e9 || size < 1e-3) {
        const double exponent = floor(log10(fabs(value)) + 1e-9);
        snprintf(tick->label, sizeof tick->label, "%.6ge%.0f", value / pow(10, exponent), exponent);
    } else {
        const double unit = size >= 1e6 ? 1e6 : size >= 1e4 ? 1e3 : 1;
        const char *suffix = size >= 1e6 ? "M" : size >= 1e4 ? "k" : "";
        snprintf(tick->label, sizeof tick->label, "%.6g%s", value / unit, suffix);
    }
}

/* Rounds `size` up to 1, 2 or 5 times a power of ten. */
static double round_step(double size) {
    const double power = pow(10, floor(log10(size))), leading = size / power - 1e-9;
    return power * (leading <= 1 ? 1 : leading <= 2 ? 2 : leading <= 5 ? 5 : 10);
}

static void fit_linear(struct axis *axis, double low, double high, unsigned flags) {
    double size = fmax(fabs(low), fabs(high));
    if (size == 0) {
        size = high = 1;
    } else if (high - low < 1e-4 * size) {
        low -= 0.01 * size;
        high += 0.01 * size;
    }
    const double step = fmax(round_step((high - low) / MAX_INTERVALS), flags & AXIS_INTEGER ? 1 : 0);
    axis->low = flags & AXIS_TIGHT ? low : step * floor(low / step + 1e-9);
    axis->high = flags & AXIS_TIGHT ? high : step * ceil(high / step - 1e-9);
    const long last = lround(floor(axis->high / step + 1e-9));
    for (long i = lround(ceil(axis->low / step - 1e-9)); i <= last; i++)
        add_tick(axis, (double)i * step, size, flags);
}

static void fit_logarithmic(struct axis *axis, double low, double high) {
    static const double multiples[] = {1, 2, 5};
    const double decades = log10(high) - log10(low), margin = pow(10, fmin(0.04 * decades, 1));
    axis->logarithmic = true;
    axis->low = low / margin;
    axis->high = high * margin;
    const long stride = lround(fmax(1, round_step(decades / (MAX_INTERVALS + 2))));
    const long last = lround(floor(log10(axis->high)));
    for (long exponent = lround(floor(log10(axis->low))); exponent <= last; exponent++)
        for (size_t i = 0; i < (decades < 2.5 ? 3 : 1) && exponent % stride == 0; i++) {
            const double value = multiples[i] * pow(10, (double)exponent);
            if (value >= axis->low && value <= axis->high)
                add_tick(axis, value, value, 0);
        }
}

struct axis axis_fit(const char *title, struct extent extent, unsigned flags) {
    struct axis axis = {.title = title};
    if (flags & AXIS_MAY_BE_LOG && extent.min >= 0 && extent.max > LOG_FROM_RATIO * extent.min_positive) {
        fit_logarithmic(&axis, extent.min_positive, extent.max);
        return axis;
    }
    if (flags & AXIS_FROM_ZERO)
        extent_add(&extent, 0);
    fit_linear(&axis, extent.min, extent.max, flags);
    return axis;
}

double axis_position(const struct axis *axis, double value) {
    if (axis->logarithmic && value <= 0)
        return 0;
    const double share = axis->logarithmic
                             ? (log(value) - log(axis->low)) / (log(axis->high) - log(axis->low))
                             : (value - axis->low) / (axis->high - axis->low);
    return fmin(fmax(share, -20), 20);
}
