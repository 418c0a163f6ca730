/* Finite differences in float32. No one step suits all weights: a long one crosses kinks, and a short one
 * drowns in rounding. So an element is wrong only if no step agrees with `backward`, the slopes on both sides
 * at two steps agree with each other, and the same happens at other weights too. */
#include "core/probe/harness.h"

#include "core/model/vector.h"
#include "core/os/clock.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

enum {
    FEW_ROWS = 4,     /* a batch this small is fast, and has few kinks */
    STEPS = 7,        /* each step is a quarter of the one before */
    MAX_ROUNDS = 512, /* a round takes one element of every tensor */
    SURE_ROUNDS = 2,  /* these rounds are made on few rows, however long they take */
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
    struct harness *harness;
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
    enum opinion verdict;
    double claimed, measured;
};

static bool has_own_loss(const struct harness *harness) {
    return harness->model.instance.plugin->as.model.loss != NULL;
}

/* The host's loss is replaced by its tangent, which has the same gradient and less rounding. */
static double objective(const struct study *study) {
    const struct harness *harness = study->harness;
    double sum = 0;
    for (uint64_t i = 0; i < harness_output_count(harness); i++)
        sum += (double)study->slopes[i] * (double)harness->model.output[i];
    return has_own_loss(harness) ? harness->loss : sum;
}

static bool take_gradient(struct study *study) {
    struct harness *harness = study->harness;
    if (!harness_forward(harness, true, 0))
        return false;
    memcpy(study->slopes, harness->model.output_gradient, harness_output_count(harness) * sizeof(float));
    study->centre = objective(study);
    double size = has_own_loss(harness) ? fabs(harness->loss) : 0;
    for (uint64_t i = 0; i < harness_output_count(harness); i++)
        size += fabs((double)study->slopes[i]) * (fabs((double)harness->model.output[i]) + 0.1);
    study->noise = 2 * FLT_EPSILON * size;
    if (!harness_backward(harness, 0))
        return false;
    study->residue = 1e-3 * floats_norm(harness->gradient, harness->spec->layout->weights);
    return true;
}

static bool measure_slope(const struct study *study, uint64_t place, double step, double *slope) {
    float *weight = &study->harness->values.weights[place];
    const float original = *weight, moved = (float)((double)original + step);
    *weight = moved;
    const bool ok = harness_forward(study->harness, true, 0);
    *weight = original;
    *slope = (objective(study) - study->centre) / ((double)moved - (double)original);
    return ok;
}

static bool compare(const struct study *study, uint64_t place, struct comparison *result) {
    const double claimed = (double)study->harness->gradient[place];
    const double longest = fmax(fabs((double)study->harness->values.weights[place]), 0.25) / 32;
    double low_before = -INFINITY, high_before = INFINITY;
    *result = (struct comparison){.verdict = UNCLEAR, .claimed = claimed};
    for (int i = 0; i < STEPS; i++) {
        const double step = ldexp(longest, -2 * i), rounding = study->noise / step;
        double above = 0, below = 0;
        if (!measure_slope(study, place, step, &above) || !measure_slope(study, place, -step, &below))
            return false;
        if (!isfinite(above + below))
            continue;
        const double measured = (above + below) / 2, miss = fabs(measured - claimed);
        const double bend = fmin(fabs(above - below), bend_tolerance * fabs(claimed));
        const double slack = i > 0 ? 0 : rounding + (fabs(measured) <= rounding ? study->residue : 0);
        if (miss <= tolerance * fabs(claimed) + bend + slack) {
            result->verdict = AGREES;
            return true;
        }
        const double low = fmin(above, below), high = fmax(above, below);
        const double doubt = fmax(high, high_before) - fmin(low, low_before) + rounding;
        if (result->verdict == UNCLEAR && miss > clearance * doubt + 2 * tolerance * fabs(claimed))
            *result = (struct comparison){.verdict = DIFFERS, .claimed = claimed, .measured = measured};
        if (miss < clearance * rounding)
            break;
        low_before = low;
        high_before = high;
    }
    return true;
}

static const char *likely_cause(const struct comparison *comparison) {
    const double ratio = comparison->claimed / comparison->measured;
    if (comparison->claimed == 0)
        return "`backward` leaves it out";
    if (fabs(ratio + 1) < 0.1)
        return "the sign is wrong";
    if (fabs(ratio - 2) < 0.2 || fabs(ratio - 0.5) < 0.05)
        return "a factor of 2 is wrong";
    return "look for a term or a factor that `forward` has and `backward` lacks";
}

static bool check_element(struct study *study, uint64_t place) {
    struct harness *harness = study->harness;
    struct comparison first, again = {.verdict = UNCLEAR};
    if (!compare(study, place, &first))
        return false;
    study->agreed += first.verdict == AGREES;
    int confirmed = 0;
    for (int i = 0; first.verdict == DIFFERS && i < OTHER_POINTS && confirmed < CONFIRMATIONS; i++) {
        harness_perturb_weights(harness, ++study->points);
        if (!take_gradient(study) || !compare(study, place, &again))
            return false;
        confirmed += again.verdict == DIFFERS;
    }
    return confirmed < CONFIRMATIONS ||
           fail(harness->fault,
                "for %s `backward` gives %.4g, and finite differences give %.4g, on a batch of %" PRIu64
                "; %s%s",
                element_name(&harness->arena, harness->spec->layout, 0, place), first.claimed, first.measured,
                harness->model.batch.rows, likely_cause(&first),
                has_own_loss(harness) ? " (or `loss` writes a wrong pass->output_gradient)" : "");
}

/* A tensor's places that are worth trying: all of a dense one, and of a sparse one what the batch touches. */
struct candidates {
    const struct tensor *tensor;
    const uint64_t *list; /* NULL for all */
    uint64_t count, steepest, taken;
};

static uint64_t candidate(const struct candidates *candidates, uint64_t number) {
    return candidates->list ? candidates->list[number] : candidates->tensor->offset + number;
}

static struct candidates list_candidates(struct harness *harness, const struct tensor *tensor) {
    struct candidates candidates = {
        .tensor = tensor, .count = tensor->declared.flags & SSPFW_TENSOR_BUFFER ? 0 : tensor->extent};
    if (tensor->declared.flags & SSPFW_TENSOR_SPARSE) {
        uint64_t *list = arena_alloc(&harness->arena, harness->working_set.count, sizeof *list);
        candidates = (struct candidates){.tensor = tensor, .list = list};
        for (uint64_t i = 0; i < harness->working_set.count; i++)
            if (harness->working_set.indices[i] - tensor->offset < tensor->extent)
                list[candidates.count++] = harness->working_set.indices[i];
    }
    for (uint64_t i = 0; i < candidates.count; i++)
        if (fabsf(harness->gradient[candidate(&candidates, i)]) >
            fabsf(harness->gradient[candidate(&candidates, candidates.steepest)]))
            candidates.steepest = i;
    return candidates;
}

/* The steepest comes first. Strides of a large prime then reach each of the others once. */
static bool next_candidate(struct candidates *candidates, uint64_t *place) {
    const uint64_t prime = 2654435761;
    uint64_t unused = 0;
    while (candidates->taken < candidates->count) {
        *place =
            candidate(candidates, (candidates->steepest + candidates->taken++ * prime) % candidates->count);
        if (tensor_contains(candidates->tensor, *place, &unused))
            return true;
    }
    return false;
}

/* From the last tensor back, so that the one named is the nearest to the mistake. */
static bool check_batch(struct study *study, uint64_t rows, int sure_rounds, double seconds) {
    struct harness *harness = study->harness;
    const struct layout *layout = harness->spec->layout;
    const double start = clock_now();
    if (!harness_load_batch(harness, rows, rows) || !take_gradient(study) ||
        (layout->has_sparse && !harness_find_working_set(harness)))
        return false;
    struct candidates *of_tensor = arena_alloc(&harness->arena, layout->tensor_count, sizeof *of_tensor);
    for (uint64_t i = 0; i < layout->tensor_count; i++)
        of_tensor[i] = list_candidates(harness, &layout->tensors[i]);
    for (int round = 0; round < MAX_ROUNDS; round++)
        for (uint64_t i = layout->tensor_count, place = 0; i-- > 0;) {
            const double limit =
                sure_rounds > 0 && layout->tensors[i].count <= SMALL ? MORE_TIME * seconds : seconds;
            if (round >= sure_rounds && clock_now() - start > limit)
                continue;
            if (next_candidate(&of_tensor[i], &place) && !check_element(study, place))
                return false;
        }
    return true;
}

bool check_gradient(struct harness *harness, uint64_t *agreed) {
    const uint64_t rows = harness->model.setup.max_rows;
    struct study study = {
        .harness = harness,
        .slopes = arena_alloc(&harness->arena, rows * harness->model.setup.outputs, sizeof(float))};
    const bool ok =
        check_batch(&study, rows < FEW_ROWS ? rows : FEW_ROWS, SURE_ROUNDS, seconds_on_few_rows) &&
        (rows <= FEW_ROWS || check_batch(&study, rows, 0, seconds_on_all_rows));
    *agreed = study.agreed;
    return ok;
}
