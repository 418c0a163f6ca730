/* The range and the ticks of an axis. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define AXIS_MAX_TICKS 16

/* The values that an axis must cover. Start it as {0}. */
struct extent {
    size_t count;
    double min, max;
    double min_positive; /* 0 if no value is positive */
};

/* Flags for axis_fit. */
enum {
    AXIS_MAY_BE_LOG = 1, /* logarithmic if the values span a wide range and none is negative */
    AXIS_FROM_ZERO = 2,
    AXIS_INTEGER = 4, /* ticks only at whole numbers */
    AXIS_TIGHT = 8,   /* the axis ends at the extreme values, not at the ticks beyond them */
    AXIS_PERCENT = 16 /* the values are fractions of 1, labelled as percentages */
};

struct axis_tick {
    double value;
    char label[32];
};

struct axis {
    const char *title;
    double low, high; /* low < high */
    bool logarithmic;
    struct axis_tick ticks[AXIS_MAX_TICKS];
    size_t tick_count;
};

/* Ignores a value that is not finite. */
void extent_add(struct extent *extent, double value);

struct axis axis_fit(const char *title, struct extent extent, unsigned flags);

/* Maps `low` to 0 and `high` to 1, clamped to ±20. On a logarithmic axis, zero maps to 0. */
double axis_position(const struct axis *axis, double value);
