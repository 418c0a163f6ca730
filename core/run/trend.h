/* Whether the loss was still falling fast when the budget ran out. */
#pragma once

#include <math.h>

#include "core/store/tables.h"

/* Zero-initialize it. A row that has not been seen has 0 steps. */
struct loss_trend {
    struct metrics_row early; /* the first row, if that is within the first fifth of the budget */
    struct metrics_row late;  /* the last row before the final fifth */
    struct metrics_row last;
    uint64_t final_rows; /* after `late` */
    bool has_risen;      /* from one of those rows to the next */
};

/* `share` is the part of the budget that is spent. */
static inline void trend_add(struct loss_trend *trend, const struct metrics_row *row, double share) {
    if (trend->last.steps == 0 && share <= 0.2)
        trend->early = *row;
    if (share <= 0.8) {
        trend->late = *row;
    } else {
        trend->final_rows++;
        trend->has_risen = trend->has_risen || !(row->train_loss < trend->last.train_loss);
    }
    trend->last = *row;
}

/* True if the training loss fell steadily in the final fifth, by 2% or more and at half its mean pace or
 * more, and the test loss fell too. */
static inline bool trend_is_falling(const struct loss_trend *trend) {
    const struct metrics_row *early = &trend->early, *late = &trend->late, *last = &trend->last;
    const double fall = late->train_loss - last->train_loss, steps = (double)(last->steps - late->steps);
    const double mean_pace = (early->train_loss - last->train_loss) / (double)(last->steps - early->steps);
    return early->steps > 0 && !trend->has_risen && (trend->final_rows >= 3 ? steps >= 20 : steps >= 200) &&
           mean_pace > 0 && fall > 0.02 * fabs(late->train_loss) && fall / steps > mean_pace / 2 &&
           !(last->test_loss >= late->test_loss);
}
