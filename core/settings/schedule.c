/* The six schedules, and the warm-up. */
#include "core/settings/schedule.h"

#include <math.h>

static double point_steps(const sspfw_value *points, uint64_t index) {
    return points->items[index]->items[0]->number;
}

static double point_factor(const sspfw_value *points, uint64_t index) {
    return points->items[index]->items[1]->number;
}

bool schedule_read(struct schedule *schedule, const sspfw_value *server, uint64_t planned_steps,
                   uint64_t planned_rounds, struct error *error) {
    const sspfw_value *section = section_value(server, "schedule"), *unit = section_value(section, "unit");
    const bool spans_budget = (section->integer == SCHEDULE_LINEAR || section->integer == SCHEDULE_COSINE) &&
                              !section_value(section, "steps");
    const bool counts_rounds =
        unit ? unit->integer : spans_budget && planned_steps == NO_LIMIT && planned_rounds != NO_LIMIT;
    const uint64_t planned = counts_rounds ? planned_rounds : planned_steps;
    *schedule = (struct schedule){.type = (enum schedule_type)section->integer,
                                  .counts_rounds = counts_rounds,
                                  .rate = section_number(server, "optimizer.lr", 0),
                                  .final = section_number(server, "schedule.final", 0),
                                  .factor = section_number(server, "schedule.factor", 1),
                                  .every = section_number(server, "schedule.every", 1),
                                  .steps = section_number(server, "schedule.steps", (double)planned),
                                  .warmup = section_number(server, "schedule.warmup", 0),
                                  .points = section_value(server, "schedule.points")};
    if (spans_budget && planned == NO_LIMIT && counts_rounds)
        return refuse_at(error, section,
                         "a `%s` schedule with `unit: rounds` needs `steps`, or `train.rounds` to span",
                         section->text);
    if (spans_budget && planned == NO_LIMIT)
        return refuse_at(error, section,
                         "a `%s` schedule needs `steps` when the budget does not say how many will be "
                         "pushed, as with only `train.seconds`",
                         section->text);
    if (schedule->points && schedule->points->count == 0)
        return refuse_at(error, schedule->points, "`schedule.points` needs at least one entry");
    for (uint64_t i = 1; schedule->points && i < schedule->points->count; i++)
        if (point_steps(schedule->points, i) <= point_steps(schedule->points, i - 1))
            return refuse_at(error, schedule->points->items[i], "`points` must be in rising order of steps");
    return true;
}

static double interpolate(const sspfw_value *points, double steps) {
    uint64_t low = 0, high = points->count - 1;
    if (steps <= point_steps(points, low))
        return point_factor(points, low);
    if (steps >= point_steps(points, high))
        return point_factor(points, high);
    while (high - low > 1) {
        const uint64_t middle = (low + high) / 2;
        *(point_steps(points, middle) <= steps ? &low : &high) = middle;
    }
    const double share =
        (steps - point_steps(points, low)) / (point_steps(points, high) - point_steps(points, low));
    return point_factor(points, low) + share * (point_factor(points, high) - point_factor(points, low));
}

static double before_warmup(const struct schedule *schedule, double steps) {
    const double span = schedule->rate - schedule->final;
    switch (schedule->type) {
    case SCHEDULE_STEP:
        return schedule->rate * pow(schedule->factor, floor(steps / schedule->every));
    case SCHEDULE_EXPONENTIAL:
        return schedule->rate * pow(schedule->factor, steps / schedule->every);
    case SCHEDULE_LINEAR:
        return schedule->final + span * (1 - fmin(1, steps / schedule->steps));
    case SCHEDULE_COSINE:
        return schedule->final + span * (1 + cos(M_PI * fmin(1, steps / schedule->steps))) / 2;
    case SCHEDULE_TABLE:
        return schedule->rate * interpolate(schedule->points, steps);
    default:
        return schedule->rate;
    }
}

double schedule_rate(const struct schedule *schedule, uint64_t steps, uint64_t version) {
    const double done = (double)(schedule->counts_rounds ? version : steps);
    const double rate = before_warmup(schedule, done);
    return done + 1 < schedule->warmup ? rate * (done + 1) / schedule->warmup : rate;
}
