/* Finite differences in float32. No one step suits all weights: a long one crosses kinks, and a short one
 * drowns in rounding. So an element is wrong only if no step agrees with `backward`, the slopes on both sides
 * at two steps agree with each other, and the same happens at other weights too. */
#include "core/probe/gradient.h"

#include "core/model/vector.h"
#include "core/os/clock.h"
#include "core/probe/elements.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

enum {
    FEW_ROWS = 4,     /* they are fast, and have few kinks */
    STEPS = 7,        /* each a quarter of the one before */
    MAX_ROUNDS = 512, /* each takes one element of every tensor */
    SURE_ROUNDS = 2,  /* on few rows, however long they take */
    SMALL = 16,       /* a tensor of up to this many elements has more time */
    MORE_TIME = 3,
    OTHER_POINTS = 4,
    CONFIRMATIONS = 2
};
static const double seconds_on_few_rows = 1, seconds_on_all_rows = 0.4;
static const double tolerance = 0.01;      /* relative */
static const double bend_tolerance = 0.08; /* more, where the slopes on the two sides differ by as much */
static const double clearance = 4;         /* a miss must be this many times the doubt */

struct study {
    struct rig *on;
    float *slopes;        /* of the loss by the output, at the present point */
    double centre, noise; /* the objective there, and its rounding error */
    double residue; /* what `backward` may leave of terms that cancel, as for a bias before batch norm */
    uint64_t points, agreed;
};

enum opinion {
    AGREES,
    UNCLEAR,
    DIFFERS
};

struct comparison {
    enum opinion held;
    double claimed, measured;
};

static bool has_own_loss(const struct rig *on) {
    return on->net.instance.plugin->as.model.loss != NULL;
}

/* The host's loss is replaced by its tangent, which has the same gradient and less rounding. */
static double objective(const struct study *at) {
    const struct rig *on = at->on;
    double sum = 0;
    for (uint64_t i = 0; i < rig_outputs(on); i++)
        sum += (double)at->slopes[i] * (double)on->net.output[i];
    return has_own_loss(on) ? on->loss : sum;
}

static bool take_gradient(struct study *at, struct error *fault) {
    struct rig *on = at->on;
    if (!rig_forward(on, true, 0, fault))
        return false;
    memcpy(at->slopes, on->net.output_gradient, rig_outputs(on) * sizeof(float));
    at->centre = objective(at);
    double size = has_own_loss(on) ? fabs(on->loss) : 0;
    for (uint64_t i = 0; i < rig_outputs(on); i++)
        size += fabs((double)at->slopes[i]) * (fabs((double)on->net.output[i]) + 0.1);
    at->noise = 2 * FLT_EPSILON * size;
    if (!rig_backward(on, 0, fault))
        return false;
    at->residue = 1e-3 * floats_norm(on->gradient, on->spec->layout->weights);
    return true;
}

static bool measure_slope(const struct study *at, uint64_t place, double step, double *slope,
                          struct error *fault) {
    float *weight = &at->on->values.weights[place];
    const float original = *weight, moved = (float)((double)original + step);
    *weight = moved;
    const bool sound = rig_forward(at->on, true, 0, fault);
    *weight = original;
    *slope = (objective(at) - at->centre) / ((double)moved - (double)original);
    return sound;
}

static bool compare(const struct study *at, uint64_t place, struct comparison *result, struct error *fault) {
    const double claimed = (double)at->on->gradient[place];
    const double longest = fmax(fabs((double)at->on->values.weights[place]), 0.25) / 32;
    double low_before = -INFINITY, high_before = INFINITY;
    *result = (struct comparison){.held = UNCLEAR, .claimed = claimed};
    for (int i = 0; i < STEPS; i++) {
        const double step = ldexp(longest, -2 * i), rounding = at->noise / step;
        double above = 0, below = 0;
        if (!measure_slope(at, place, step, &above, fault) || !measure_slope(at, place, -step, &below, fault))
            return false;
        if (!isfinite(above + below))
            continue;
        const double measured = (above + below) / 2, miss = fabs(measured - claimed);
        const double bend = fmin(fabs(above - below), bend_tolerance * fabs(claimed));
        const double slack = i > 0 ? 0 : rounding + (fabs(measured) <= rounding ? at->residue : 0);
        if (miss <= tolerance * fabs(claimed) + bend + slack) {
            result->held = AGREES;
            return true;
        }
        const double low = fmin(above, below), high = fmax(above, below);
        const double doubt = fmax(high, high_before) - fmin(low, low_before) + rounding;
        if (result->held == UNCLEAR && miss > clearance * doubt + 2 * tolerance * fabs(claimed))
            *result = (struct comparison){.held = DIFFERS, .claimed = claimed, .measured = measured};
        if (miss < clearance * rounding)
            break;
        low_before = low;
        high_before = high;
    }
    return true;
}

static const char *likely_cause(const struct comparison *seen) {
    const double ratio = seen->claimed / seen->measured;
    if (seen->claimed == 0)
        return "`backward` leaves it out";
    if (fabs(ratio + 1) < 0.1)
        return "the sign is wrong";
    if (fabs(ratio - 2) < 0.2 || fabs(ratio - 0.5) < 0.05)
        return "a factor of 2 is wrong";
    return "look for a term or a factor that `forward` has and `backward` lacks";
}

static bool check_element(struct study *at, uint64_t place, struct error *fault) {
    struct rig *on = at->on;
    struct comparison first, again = {.held = UNCLEAR};
    if (!compare(at, place, &first, fault))
        return false;
    at->agreed += first.held == AGREES;
    int confirmed = 0;
    for (int i = 0; first.held == DIFFERS && i < OTHER_POINTS && confirmed < CONFIRMATIONS; i++) {
        rig_shake(on, ++at->points);
        if (!take_gradient(at, fault) || !compare(at, place, &again, fault))
            return false;
        confirmed += again.held == DIFFERS;
    }
    return confirmed < CONFIRMATIONS ||
           fail(fault,
                "for %s `backward` gives %.4g, and finite differences give %.4g, on a batch of %" PRIu64
                "; %s%s",
                element_name(&on->arena, on->spec->layout, 0, place), first.claimed, first.measured,
                on->net.batch.rows, likely_cause(&first),
                has_own_loss(on) ? " (or `loss` writes a wrong pass->output_gradient)" : "");
}

/* A tensor's places that are worth trying: all of a dense one, and of a sparse one what the batch touches. */
struct candidates {
    const struct tensor *which;
    const uint64_t *list; /* NULL for all */
    uint64_t count, steepest, taken;
};

static uint64_t candidate(const struct candidates *from, uint64_t number) {
    return from->list ? from->list[number] : from->which->offset + number;
}

static struct candidates list_candidates(struct rig *on, const struct tensor *which) {
    struct candidates all = {.which = which,
                             .count = which->declared.flags & SSPFW_TENSOR_BUFFER ? 0 : which->extent};
    if (which->declared.flags & SSPFW_TENSOR_SPARSE) {
        uint64_t *list = arena_alloc(&on->arena, on->touched.count, sizeof *list);
        all = (struct candidates){.which = which, .list = list};
        for (uint64_t i = 0; i < on->touched.count; i++)
            if (on->touched.indices[i] - which->offset < which->extent)
                list[all.count++] = on->touched.indices[i];
    }
    for (uint64_t i = 0; i < all.count; i++)
        if (fabsf(on->gradient[candidate(&all, i)]) > fabsf(on->gradient[candidate(&all, all.steepest)]))
            all.steepest = i;
    return all;
}

/* The steepest comes first. Strides of a large prime then reach each of the others once. */
static bool next_candidate(struct candidates *from, uint64_t *place) {
    const uint64_t prime = 2654435761;
    uint64_t unused = 0;
    while (from->taken < from->count) {
        *place = candidate(from, (from->steepest + from->taken++ * prime) % from->count);
        if (tensor_has(from->which, *place, &unused))
            return true;
    }
    return false;
}

/* From the last tensor back, so that the one named is the nearest to the mistake. */
static bool check_batch(struct study *at, uint64_t rows, int sure_rounds, double seconds,
                        struct error *fault) {
    struct rig *on = at->on;
    const struct layout *plan = on->spec->layout;
    const double start = clock_now();
    if (!rig_load(on, rows, rows, fault) || !take_gradient(at, fault) ||
        (plan->has_sparse && !rig_survey(on, fault)))
        return false;
    struct candidates *of_tensor = arena_alloc(&on->arena, plan->tensor_count, sizeof *of_tensor);
    for (uint64_t i = 0; i < plan->tensor_count; i++)
        of_tensor[i] = list_candidates(on, &plan->tensors[i]);
    for (int round = 0; round < MAX_ROUNDS; round++)
        for (uint64_t i = plan->tensor_count, place = 0; i-- > 0;) {
            const double limit =
                sure_rounds > 0 && plan->tensors[i].count <= SMALL ? MORE_TIME * seconds : seconds;
            if (round >= sure_rounds && clock_now() - start > limit)
                continue;
            if (next_candidate(&of_tensor[i], &place) && !check_element(at, place, fault))
                return false;
        }
    return true;
}

bool check_gradient(struct rig *on, uint64_t *agreed, struct error *fault) {
    const uint64_t rows = on->net.setup.max_rows;
    struct study at = {.on = on,
                       .slopes = arena_alloc(&on->arena, rows * on->net.setup.outputs, sizeof(float))};
    const bool sound =
        check_batch(&at, rows < FEW_ROWS ? rows : FEW_ROWS, SURE_ROUNDS, seconds_on_few_rows, fault) &&
        (rows <= FEW_ROWS || check_batch(&at, rows, 0, seconds_on_all_rows, fault));
    *agreed = at.agreed;
    return sound;
}
