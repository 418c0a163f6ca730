/* Compares a model's gradient with finite differences, along single elements and along directions in each
 * tensor.
 *
 * In float32 no one step suits every case: a long one crosses kinks, and a short one is lost in rounding. So
 * a derivative is wrong only if no step agrees with `backward`, the slopes on both sides at two steps agree
 * with each other, and the same happens at other weights too. It is right only if it stands well above
 * rounding. */
#include "core/model/vector.h"
#include "core/probe/checks.h"
#include "core/probe/harness.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <sspfw/random.h>
#include <string.h>

enum {
    FEW_ROWS = 4,            /* a batch this small is fast, and has few kinks */
    STEPS = 9,               /* each step is a quarter of the one before */
    MAX_ROUNDS = 512,        /* a round takes one element of every tensor */
    MAX_DIRECTION = 1 << 16, /* the most elements that one direction moves */
    OTHER_POINTS = 4,        /* a difference is looked for again at this many other weights */
    CONFIRMATIONS = 2,       /* and is a fault once it shows at this many of them */
    MAX_NAMES = 4            /* the most tensors that a line names */
};

/* These three are fractions of the derivative's size. */
static const double tolerance = 0.01;
static const double bend_tolerance = 0.08; /* allowed too, where the slopes on the two sides differ as much */
static const double rounding_tolerance = 0.05; /* with more rounding than this, a step proves nothing */

static const double clearance = 4;    /* a difference must be this many times the uncertainty */
static const double flat_noises = 16; /* a change within this many rounding errors counts as none */

/* The fixed plan. Every stage takes directions in the tensors that are not yet verified. Within its budget of
 * estimated multiplications, it also takes single elements, and directions in the other tensors. */
static const struct stage {
    bool full_batch;
    bool enlarged; /* see harness_perturb_weights */
    uint64_t budget;
} stages[] = {{false, true, 1 << 29}, {false, false, 0}, {true, false, 1 << 28}, {true, true, 0}};

/* A direction moves each of some elements of one tensor by the same amount, up or down. */
enum direction_kind {
    ONE_ELEMENT,
    GRADIENT_SIGNS, /* it shows a wrong sign or factor best */
    RANDOM_SIGNS,   /* it shows missing terms too */
    SMALL_ELEMENTS, /* random signs where the gradient is small; larger elements would hide a mistake there */
    ZERO_ELEMENTS   /* random signs where the gradient is zero */
};

enum slope_verdict {
    SLOPE_AGREES,
    SLOPE_FLAT, /* the loss does not change even over the longest step, and `backward` says so too */
    SLOPE_UNCLEAR,
    SLOPE_DIFFERS
};

struct comparison {
    enum slope_verdict verdict;
    double claimed, measured;
};

struct moved_element {
    uint64_t offset;
    float original, sign;
};

struct tensor_check {
    const struct tensor *tensor;
    const uint64_t *offsets; /* the floats that the batch uses of a sparse tensor; NULL for a dense one */
    uint64_t count, steepest;
    uint64_t cursor; /* how many floats the checks of single elements have passed */
    bool verified;
    bool affects_loss; /* it was not flat in some stage */
};

struct gradient_check {
    struct harness *harness;
    const struct stage *stage;
    struct tensor_check *tensors;
    float *slopes;        /* the loss's gradient by the output, at the current weights */
    double centre, noise; /* the objective there, and its rounding error */
    double residue; /* what `backward` may leave of terms that cancel, as for a bias before batch norm */
    struct moved_element *direction;
    uint64_t direction_count;
    uint64_t stream;           /* for random weights and signs */
    uint64_t spent, pass_cost; /* estimated multiplications: so far, and in one forward pass */
    uint64_t agreed;
};

static bool has_own_loss(const struct harness *harness) {
    return harness->model.callbacks.loss != NULL;
}

/* The host's loss is replaced by its tangent, which has the same gradient and less rounding. */
static double objective(const struct gradient_check *check) {
    const struct harness *harness = check->harness;
    double sum = 0;
    for (uint64_t i = 0; i < harness_output_count(harness); i++)
        sum += (double)check->slopes[i] * (double)harness->model.output[i];
    return has_own_loss(harness) ? harness->loss : sum;
}

/* Moves to new random weights, and takes the gradient there. */
static bool move_to_new_point(struct gradient_check *check) {
    struct harness *harness = check->harness;
    harness_perturb_weights(harness, sspfw_random_bits(&check->stream), check->stage->enlarged);
    if (!harness_forward(harness, true, 0))
        return false;
    memcpy(check->slopes, harness->model.output_gradient, harness_output_count(harness) * sizeof(float));
    check->centre = objective(check);
    double size = has_own_loss(harness) ? fabs(harness->loss) : 0;
    for (uint64_t i = 0; i < harness_output_count(harness); i++)
        size += fabs((double)check->slopes[i]) * (fabs((double)harness->model.output[i]) + 0.1);
    check->noise = 2 * FLT_EPSILON * size;
    if (!harness_backward(harness, 0))
        return false;
    check->residue = 1e-3 * floats_norm(harness->gradient, harness->spec->layout->weights);
    check->spent += 3 * check->pass_cost + 10 * harness->spec->layout->weights;
    return true;
}

/* ---- Choosing elements and directions ---- */

static uint64_t offset_at(const struct tensor_check *tensor, uint64_t position) {
    return tensor->offsets ? tensor->offsets[position] : tensor->tensor->offset + position;
}

/* Finds the floats that are worth moving: all of a dense tensor, and what the batch uses of a sparse one. */
static void list_elements(struct harness *harness, struct tensor_check *check) {
    const struct tensor *tensor = check->tensor;
    check->count = check->steepest = check->cursor = 0;
    if (tensor->declared.flags & SSPFW_TENSOR_FROZEN)
        return;
    if (tensor->declared.flags & SSPFW_TENSOR_SPARSE) {
        uint64_t *offsets = arena_alloc(&harness->arena, harness->working_set.count, sizeof *offsets);
        for (uint64_t i = 0; i < harness->working_set.count; i++)
            if (harness->working_set.indices[i] - tensor->offset < tensor->extent)
                offsets[check->count++] = harness->working_set.indices[i];
        check->offsets = offsets;
    } else if (!tensor_is_buffer(tensor)) {
        check->count = tensor->extent;
    }
    const float *gradient = harness->gradient;
    for (uint64_t i = 0; i < check->count; i++)
        if (fabsf(gradient[offset_at(check, i)]) > fabsf(gradient[offset_at(check, check->steepest)]))
            check->steepest = i;
}

/* The steepest element comes first. Strides of a large prime then reach each of the others once. */
static bool next_element(const struct tensor_check *tensor, uint64_t *cursor, uint64_t *offset) {
    const uint64_t prime = 2654435761;
    uint64_t unused = 0;
    while (*cursor < tensor->count) {
        *offset = offset_at(tensor, (tensor->steepest + (*cursor)++ * prime) % tensor->count);
        if (tensor_contains(tensor->tensor, *offset, &unused))
            return true;
    }
    return false;
}

/* `offset` is for ONE_ELEMENT. "Small" means at most half the geometric mean of the gradient's magnitudes. */
static void choose_direction(struct gradient_check *check, const struct tensor_check *tensor,
                             enum direction_kind kind, uint64_t offset) {
    const float *weights = check->harness->values.weights, *gradient = check->harness->gradient;
    check->direction[0] = (struct moved_element){offset, weights[offset], 1};
    check->direction_count = kind == ONE_ELEMENT;
    if (kind == ONE_ELEMENT)
        return;
    uint64_t count = 0;
    double log_sum = 0, nonzero = 0;
    for (uint64_t cursor = 0; count < MAX_DIRECTION && next_element(tensor, &cursor, &offset);) {
        const bool up = kind == GRADIENT_SIGNS ? gradient[offset] > 0 : sspfw_random_bits(&check->stream) & 1;
        check->direction[count++] = (struct moved_element){offset, weights[offset], up ? 1 : -1};
        if (kind == SMALL_ELEMENTS && gradient[offset] != 0) {
            log_sum += log(fabs((double)gradient[offset]));
            nonzero++;
        }
    }
    const double small = exp(log_sum / fmax(nonzero, 1)) / 2;
    for (uint64_t i = 0; i < count; i++) {
        const double size = fabs((double)gradient[check->direction[i].offset]);
        if (kind == RANDOM_SIGNS ||
            (kind == ZERO_ELEMENTS ? size == 0 : size > 0 && (kind == GRADIENT_SIGNS || size <= small)))
            check->direction[check->direction_count++] = check->direction[i];
    }
}

/* ---- Comparing derivatives ---- */

/* Sets *excess to the slope over one step along the direction, less the slope that `backward` predicts. */
static bool measure_excess(struct gradient_check *check, double step, double *excess) {
    float *weights = check->harness->values.weights;
    const struct moved_element *end = check->direction + check->direction_count;
    double predicted = 0;
    for (const struct moved_element *element = check->direction; element < end; element++) {
        weights[element->offset] = (float)((double)element->original + step * (double)element->sign);
        predicted += (double)check->harness->gradient[element->offset] *
                     ((double)weights[element->offset] - (double)element->original);
    }
    const bool ok = harness_forward(check->harness, true, 0);
    for (const struct moved_element *element = check->direction; element < end; element++)
        weights[element->offset] = element->original;
    *excess = (objective(check) - check->centre - predicted) / step;
    check->spent += check->pass_cost;
    return ok;
}

/* What one step size shows. */
struct slopes {
    double low, high; /* the excesses on the two sides, in order */
    double miss;      /* their mean's magnitude */
    double rounding;
};

static bool measure_slopes(struct gradient_check *check, double step, struct slopes *slopes) {
    double above = 0, below = 0;
    if (!measure_excess(check, step, &above) || !measure_excess(check, -step, &below))
        return false;
    *slopes =
        (struct slopes){fmin(above, below), fmax(above, below), fabs(above + below) / 2, check->noise / step};
    return true;
}

static bool slopes_agree(const struct slopes *slopes, double size) {
    const double bend = fmin(slopes->high - slopes->low, bend_tolerance * size);
    return slopes->rounding < rounding_tolerance * size && slopes->miss <= tolerance * size + bend;
}

static bool compare(struct gradient_check *check, struct comparison *result) {
    double claimed = 0, gradient_squares = 0, weight_squares = 0;
    for (uint64_t i = 0; i < check->direction_count; i++) {
        const double gradient = (double)check->harness->gradient[check->direction[i].offset];
        claimed += gradient * (double)check->direction[i].sign;
        gradient_squares += gradient * gradient;
        weight_squares += pow((double)check->direction[i].original, 2);
    }
    *result = (struct comparison){check->direction_count ? SLOPE_UNCLEAR : SLOPE_FLAT, claimed, 0};
    if (check->direction_count == 0)
        return true;
    /* Random signs may cancel by chance, so the size is at least the typical one. */
    const double size = fmax(fabs(claimed), sqrt(gradient_squares));
    const double longest = fmax(sqrt(weight_squares / (double)check->direction_count), 0.25);

    /* The shortest step that rounding allows has the fewest kinks, and mostly settles the matter. */
    int likeliest = STEPS - 1;
    while (likeliest > 0 && check->noise / ldexp(longest, -2 * likeliest) > tolerance * size)
        likeliest--;
    struct slopes slopes, longer = {.low = -INFINITY, .high = INFINITY};
    for (int i = likeliest > 0 ? -1 : 0; i < STEPS; i++) {
        if (!measure_slopes(check, ldexp(longest, -2 * (i < 0 ? likeliest : i)), &slopes))
            return false;
        if (slopes_agree(&slopes, size)) {
            result->verdict = SLOPE_AGREES;
            break;
        }
        if (i < 0 || !isfinite(slopes.miss))
            continue;
        const double uncertainty =
            fmax(slopes.high, longer.high) - fmin(slopes.low, longer.low) + slopes.rounding;
        if (result->verdict == SLOPE_DIFFERS &&
            clearance * (slopes.miss + slopes.rounding) < fabs(result->measured - claimed))
            result->verdict = SLOPE_UNCLEAR; /* the longer steps were across a kink */
        const double steepest = fmax(fabs(claimed + slopes.low), fabs(claimed + slopes.high));
        if (steepest <= flat_noises * slopes.rounding && sqrt(gradient_squares) <= check->residue) {
            result->verdict = i == 0 ? SLOPE_FLAT : result->verdict;
            break;
        }
        if (result->verdict == SLOPE_UNCLEAR && slopes.miss > clearance * uncertainty + 2 * tolerance * size)
            *result = (struct comparison){SLOPE_DIFFERS, claimed, claimed + (slopes.low + slopes.high) / 2};
        if (slopes.miss < clearance * slopes.rounding && slopes.rounding > tolerance * size)
            break;
        longer = slopes;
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

/* Fails if the derivative differs both here and at other weights. Trying those changes the current point. */
static bool check_direction(struct gradient_check *check, const struct tensor_check *tensor,
                            enum direction_kind kind, uint64_t offset, enum slope_verdict *verdict) {
    static const char *const descriptions[] = {[GRADIENT_SIGNS] = "along its gradient's signs",
                                               [RANDOM_SIGNS] = "along a random direction",
                                               [SMALL_ELEMENTS] = "along its elements with a small gradient",
                                               [ZERO_ELEMENTS] = "along its elements with no gradient"};
    struct harness *harness = check->harness;
    struct comparison first, again;
    choose_direction(check, tensor, kind, offset);
    if (!compare(check, &first))
        return false;
    *verdict = first.verdict;
    check->agreed += first.verdict == SLOPE_AGREES;
    int confirmed = 0;
    for (int i = 0; first.verdict == SLOPE_DIFFERS && i < OTHER_POINTS && confirmed < CONFIRMATIONS; i++) {
        if (!move_to_new_point(check))
            return false;
        choose_direction(check, tensor, kind, offset);
        if (!compare(check, &again))
            return false;
        confirmed += again.verdict == SLOPE_DIFFERS;
    }
    if (confirmed < CONFIRMATIONS)
        return true;
    const char *subject =
        kind == ONE_ELEMENT
            ? element_name(&harness->arena, harness->spec->layout, 0, offset)
            : arena_printf(&harness->arena, "`%s`, %s,", tensor->tensor->declared.name, descriptions[kind]);
    return fail(harness->fault,
                "for %s `backward` gives %.4g, and finite differences give %.4g, on a batch of %" PRIu64
                "; %s%s",
                subject, first.claimed, first.measured, harness->model.batch.rows, likely_cause(&first),
                has_own_loss(harness) ? " (or `loss` writes a wrong pass->output_gradient)" : "");
}

/* ---- The plan ---- */

/* A tensor is verified once it agrees along the first two directions, and differs along none. */
static bool check_tensor(struct gradient_check *check, struct tensor_check *tensor) {
    bool verified = true;
    for (enum direction_kind kind = GRADIENT_SIGNS; kind <= ZERO_ELEMENTS; kind++) {
        enum slope_verdict verdict = SLOPE_UNCLEAR;
        if (!check_direction(check, tensor, kind, 0, &verdict))
            return false;
        verified = verified && (kind <= RANDOM_SIGNS ? verdict == SLOPE_AGREES : verdict != SLOPE_DIFFERS);
        tensor->affects_loss = tensor->affects_loss || verdict != SLOPE_FLAT;
    }
    tensor->verified = tensor->verified || verified;
    return true;
}

/* The model's scratch memory hints at weights that are used many times, as in a convolution. */
static uint64_t estimate_pass_cost(const struct harness *harness) {
    const struct layout *layout = harness->spec->layout;
    uint64_t scratch_floats = 0, row_cost = harness->model.setup.outputs * 32;
    for (const struct redzone *memory = harness->model.instance.redzones; memory; memory = memory->next)
        scratch_floats += memory->size / sizeof(float);
    for (uint64_t i = 0; i < layout->tensor_count; i++)
        row_cost += layout->tensors[i].declared.flags & SSPFW_TENSOR_SPARSE ? 1000 : layout->tensors[i].count;
    return harness->model.batch.rows * (row_cost + 32 * scratch_floats / harness->model.setup.max_rows);
}

/* Tensors are taken from the last one back, so that the one named is the nearest to the mistake. */
static bool check_stage(struct gradient_check *check) {
    struct harness *harness = check->harness;
    const struct layout *layout = harness->spec->layout;
    const uint64_t budget = check->stage->budget, max_rows = harness->model.setup.max_rows;
    const uint64_t rows = check->stage->full_batch || max_rows < FEW_ROWS ? max_rows : FEW_ROWS;
    if (!harness_load_batch(harness, sspfw_random_bits(&check->stream), rows) || !move_to_new_point(check) ||
        (layout->has_sparse && !harness_find_working_set(harness)))
        return false;
    for (uint64_t i = 0; i < layout->tensor_count; i++)
        list_elements(harness, &check->tensors[i]);
    check->pass_cost = estimate_pass_cost(harness);
    check->spent = 0;
    for (int round = 0; round < MAX_ROUNDS; round++)
        for (uint64_t i = layout->tensor_count, offset = 0; i-- > 0 && check->spent < budget;) {
            struct tensor_check *tensor = &check->tensors[i];
            enum slope_verdict unused = SLOPE_UNCLEAR;
            if (next_element(tensor, &tensor->cursor, &offset) &&
                !check_direction(check, tensor, ONE_ELEMENT, offset, &unused))
                return false;
        }
    check->spent = 0;
    for (uint64_t i = layout->tensor_count; i-- > 0;)
        if ((!check->tensors[i].verified || check->spent < budget) &&
            !check_tensor(check, &check->tensors[i]))
            return false;
    return true;
}

/* Lists the tensors that are not verified, either those that affect the loss or the others. NULL if there is
 * none. */
static const char *name_unverified(const struct gradient_check *check, bool affects_loss) {
    struct arena *arena = &check->harness->arena;
    const char *names = NULL;
    uint64_t count = 0;
    for (uint64_t i = 0; i < check->harness->spec->layout->tensor_count; i++) {
        const struct tensor_check *tensor = &check->tensors[i];
        if (!tensor->verified && tensor->affects_loss == affects_loss && count++ < MAX_NAMES)
            names = arena_printf(arena, "%s%s`%s`", names ? names : "", names ? ", " : "",
                                 tensor->tensor->declared.name);
    }
    return count > MAX_NAMES ? arena_printf(arena, "%s and %" PRIu64 " more", names, count - MAX_NAMES)
                             : names;
}

void probe_gradients(struct findings *findings, struct harness *harness) {
    const struct layout *layout = harness->spec->layout;
    struct arena *arena = &harness->arena;
    struct gradient_check check = {
        .harness = harness,
        .tensors = arena_alloc(arena, layout->tensor_count, sizeof(struct tensor_check)),
        .slopes =
            arena_alloc(arena, harness->model.setup.max_rows * harness->model.setup.outputs, sizeof(float)),
        .direction = arena_alloc(arena, MAX_DIRECTION, sizeof(struct moved_element))};
    for (uint64_t i = 0; i < layout->tensor_count; i++)
        check.tensors[i] = (struct tensor_check){&layout->tensors[i],
                                                 .verified = layout->tensors[i].declared.flags &
                                                             (SSPFW_TENSOR_BUFFER | SSPFW_TENSOR_FROZEN)};
    const char *unclear = NULL, *flat = NULL;
    for (check.stage = stages; check.stage < stages + sizeof stages / sizeof *stages; check.stage++) {
        if ((check.stage->budget > 0 || unclear || flat) && !check_stage(&check)) {
            findings_record(findings, "gradients", false);
            return;
        }
        unclear = name_unverified(&check, true);
        flat = name_unverified(&check, false);
    }
    if (unclear)
        findings_inconclusive(
            findings, "gradients",
            arena_printf(arena,
                         "for %s, the loss is too rough or changes too little for finite differences; try "
                         "scaled inputs, or a smaller version of the model",
                         unclear));
    else if (check.agreed == 0)
        findings_inconclusive(findings, "gradients",
                              "no weight affects the loss; see that `forward` uses pass->weights");
    else
        findings_record(
            findings,
            arena_printf(arena, "gradients (%" PRIu64 " comparisons, for %" PRIu64 " weights%s%s)",
                         check.agreed, layout->parameters - harness->spec->groups.frozen_parameters,
                         flat ? "; the loss does not depend on " : "", flat ? flat : ""),
            true);
}
