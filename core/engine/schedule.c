/* The six schedules, and the warm-up. */
#include "core/engine/schedule.h"

#include <math.h>

static double point_steps(const sspfw_value *points, uint64_t index) {
    return points->items[index]->items[0]->number;
}

static double point_factor(const sspfw_value *points, uint64_t index) {
    return points->items[index]->items[1]->number;
}

bool schedule_read(struct schedule *rates, const sspfw_value *server, uint64_t planned_steps,
                   struct error *error) {
    const sspfw_value *section = section_value(server, "schedule");
    *rates = (struct schedule){.type = (enum schedule_type)section->integer,
                               .rate = section_number(server, "optimizer.lr", 0),
                               .final = section_number(server, "schedule.final", 0),
                               .factor = section_number(server, "schedule.factor", 1),
                               .every = section_number(server, "schedule.every", 1),
                               .steps = section_number(server, "schedule.steps", (double)planned_steps),
                               .warmup = section_number(server, "schedule.warmup", 0),
                               .points = section_value(server, "schedule.points")};
    if ((rates->type == SCHEDULE_LINEAR || rates->type == SCHEDULE_COSINE) && planned_steps == NO_LIMIT &&
        !section_value(server, "schedule.steps"))
        return refuse_at(error, section,
                         "a `%s` schedule needs `steps` when the budget does not say how many will be "
                         "pushed, as with only `train.seconds`",
                         section->text);
    if (rates->points && rates->points->count == 0)
        return refuse_at(error, rates->points, "`schedule.points` needs at least one entry");
    for (uint64_t i = 1; rates->points && i < rates->points->count; i++)
        if (point_steps(rates->points, i) <= point_steps(rates->points, i - 1))
            return refuse_at(error, rates->points->items[i], "`points` must be in rising order of steps");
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

static double before_warmup(const struct schedule *rates, double steps) {
    const double span = rates->rate - rates->final;
    switch (rates->type) {
    case SCHEDULE_STEP:
        return rates->rate * pow(rates->factor, floor(steps / rates->every));
    case SCHEDULE_EXPONENTIAL:
        return rates->rate * pow(rates->factor, steps / rates->every);
    case SCHEDULE_LINEAR:
        return rates->final + span * (1 - fmin(1, steps / rates->steps));
    case SCHEDULE_COSINE:
        return rates->final + span * (1 + cos(M_PI * fmin(1, steps / rates->steps))) / 2;
    case SCHEDULE_TABLE:
        return rates->rate * interpolate(rates->points, steps);
    default:
        return rates->rate;
    }
}

double schedule_rate(const struct schedule *rates, uint64_t steps) {
    const double done = (double)steps;
    const double rate = before_warmup(rates, done);
    return done + 1 < rates->warmup ? rate * (done + 1) / rates->warmup : rate;
}
