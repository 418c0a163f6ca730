/* The checks of a model. Most run the same batch through two rigs, treat one differently, and compare. */
#include "core/base/hash.h"
#include "core/model/vector.h"
#include "core/probe/batch.h"
#include "core/probe/elements.h"
#include "core/probe/gradient.h"
#include "core/probe/kinds.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* Keys of batches. */
enum {
    USUAL = 1,
    ANOTHER,
    A_THIRD
};

static const float filler = 1024;

/* The first thing in which two passes differ. `what` is NULL if there is none. */
struct difference {
    const char *what;
    double first, second;
};

/* What a pass gave. */
struct outcome {
    float *output, *output_gradient, *buffers, *gradient;
    double loss;
};

struct subject {
    struct rig main, other, evaluating;
    struct outcome kept;
    const struct layout *plan;
    uint64_t rows;
    struct arena *arena;
};

static bool train(struct rig *on, uint64_t key, uint64_t rows, float fill, struct error *fault) {
    return rig_load(on, key, rows, fault) && rig_forward(on, true, fill, fault) &&
           rig_backward(on, fill, fault);
}

static void keep(struct subject *of, const struct rig *on) {
    memcpy(of->kept.output, on->net.output, rig_outputs(on) * sizeof(float));
    memcpy(of->kept.output_gradient, on->net.output_gradient, rig_outputs(on) * sizeof(float));
    memcpy(of->kept.buffers, on->values.buffers, of->plan->buffers * sizeof(float));
    memcpy(of->kept.gradient, on->gradient, of->plan->weights * sizeof(float));
    of->kept.loss = on->loss;
}

static bool are_same(double one, double other) {
    return one == other || (isnan(one) && isnan(other));
}

static bool find_mismatch(const float *one, const float *other, uint64_t count, uint64_t *at,
                          struct difference *found) {
    for (*at = 0; *at < count; ++*at)
        if (!are_same((double)one[*at], (double)other[*at])) {
            *found = (struct difference){.first = (double)one[*at], .second = (double)other[*at]};
            return true;
        }
    return false;
}

static const char *name_output(struct subject *of, const char *array, uint64_t at) {
    const uint64_t width = of->main.net.setup.outputs;
    return arena_printf(of->arena, "pass->%s[%" PRIu64 ", %" PRIu64 "]", array, at / width, at % width);
}

static const char *name_place(struct subject *of, const char *prefix, uint32_t vector, uint64_t at) {
    const char *name = element_name(of->arena, of->plan, vector, at);
    return name ? arena_printf(of->arena, "%s %s", prefix, name)
                : arena_printf(of->arena, "%s float %" PRIu64 " (in a gap)", prefix, at);
}

/* Between what was kept and what a rig has now. */
static struct difference compare(struct subject *of, const struct rig *on, bool training) {
    const struct outcome *kept = &of->kept;
    struct difference found = {0};
    uint64_t at = 0;
    if (find_mismatch(kept->output, on->net.output, rig_outputs(on), &at, &found))
        found.what = name_output(of, "output", at);
    else if (training &&
             find_mismatch(kept->output_gradient, on->net.output_gradient, rig_outputs(on), &at, &found))
        found.what = name_output(of, "output_gradient", at);
    else if (!are_same(kept->loss, on->loss))
        found = (struct difference){"the loss", kept->loss, on->loss};
    else if (find_mismatch(kept->buffers, on->values.buffers, of->plan->buffers, &at, &found))
        found.what = name_place(of, "the buffer", SSPFW_TENSOR_BUFFER, at);
    else if (training && find_mismatch(kept->gradient, on->gradient, of->plan->weights, &at, &found))
        found.what = name_place(of, "the gradient of", 0, at);
    return found;
}

static bool expect_same(struct subject *of, const struct rig *on, bool training, const char *when,
                        struct error *fault) {
    const struct difference found = compare(of, on, training);
    return !found.what || fail(fault, "%s is %.9g, and %.9g %s", found.what, found.first, found.second, when);
}

struct inputs {
    uint64_t weights, batch;
};

static struct inputs hash_inputs(const struct rig *on) {
    return (struct inputs){hash_bytes(on->values.weights, on->net.layout.weights * sizeof(float), 0),
                           batch_hash(&on->net.batch, on->net.setup.data)};
}

static bool kept_in_bounds(const struct rig *on, struct inputs before, const char *call,
                           struct error *fault) {
    if (!redzones_intact(on->fences, call, fault) || !redzones_intact(on->net.instance.redzones, call, fault))
        return false;
    const struct inputs after = hash_inputs(on);
    return (after.weights == before.weights && after.batch == before.batch) ||
           fail(fault, "%s changes the %s, which it may only read; work in memory from host->allocate", call,
                after.weights != before.weights ? "weights" : "batch");
}

static bool check_gaps(struct subject *of, struct error *fault) {
    struct rig *on = &of->main;
    float *rest = memcpy(of->kept.gradient, on->gradient, of->plan->weights * sizeof(float));
    for (const struct tensor *which = of->plan->tensors; which < of->plan->tensors + of->plan->tensor_count;
         which++)
        if (!(which->declared.flags & SSPFW_TENSOR_BUFFER))
            tensor_scatter(which, memset(on->elements, 0, which->count * sizeof(float)),
                           &(struct parameters){.weights = rest});
    for (uint64_t i = 0; isfinite(on->loss) && i < of->plan->weights; i++)
        if (rest[i] != 0)
            return fail(fault,
                        "`backward` writes %g to float %" PRIu64 " of pass->gradient, which is in no "
                        "tensor; use the offsets that add_tensor returns, and leave gaps zero",
                        (double)rest[i], i);
    return true;
}

static bool check_bounds(struct subject *of, uint64_t rows, struct error *fault) {
    struct rig *on = &of->main;
    if (!redzones_intact(on->net.instance.redzones, "`create`", fault) || !rig_load(on, USUAL, rows, fault))
        return false;
    const struct inputs before = hash_inputs(on);
    const char *forward = on->net.instance.plugin->as.model.loss ? "`forward` or `loss`" : "`forward`";
    return rig_forward(on, true, 0, fault) && kept_in_bounds(on, before, forward, fault) &&
           rig_backward(on, 0, fault) && kept_in_bounds(on, before, "`backward`", fault) &&
           check_gaps(of, fault);
}

/* As on two threads: another instance runs between this one's `forward` and its `backward`. */
static bool train_interleaved(struct subject *of, struct error *fault) {
    return rig_load(&of->other, USUAL, of->rows, fault) && rig_forward(&of->other, true, 0, fault) &&
           (of->main.net.setup.max_threads == 1 || train(&of->main, ANOTHER, of->rows, 0, fault)) &&
           rig_backward(&of->other, 0, fault);
}

static bool check_repeatable(struct subject *of, struct error *fault) {
    struct rig *on = &of->main;
    keep(of, on);
    return train(on, USUAL, of->rows, 0, fault) &&
           expect_same(of, on, true,
                       "in a second, identical call; clear scratch memory before adding to it, and "
                       "take random numbers from pass->random",
                       fault) &&
           train(on, ANOTHER, of->rows, 0, fault) && train(on, USUAL, of->rows, 0, fault) &&
           expect_same(of, on, true, "after another batch; nothing may carry over, except in buffers",
                       fault) &&
           train_interleaved(of, fault) &&
           expect_same(of, &of->other, true,
                       "in a second instance that runs at the same time; keep no globals, and "
                       "take random numbers from host->seed",
                       fault);
}

static bool expect_written(struct subject *of, const struct rig *on, bool training, struct error *fault) {
    const struct difference found = compare(of, on, training);
    return !found.what || fail(fault,
                               found.first == 0 && found.second == (double)filler
                                   ? "%s is left unwritten%s; write every element, zeros too"
                                   : "%s depends on what it held before%s; it does not arrive as zeros, so "
                                     "set it before adding to it",
                               found.what, training ? "" : " in evaluation");
}

static bool check_written(struct subject *of, struct error *fault) {
    struct rig *on = &of->main;
    if (!train(on, USUAL, of->rows, filler, fault) || !expect_written(of, on, true, fault))
        return false;
    for (uint64_t i = 0; i < rig_outputs(on); i++)
        if (!isfinite(on->net.output[i]))
            return fail(fault, "%s is %g near the first weights; look for an overflow or a division by zero",
                        name_output(of, "output", i), (double)on->net.output[i]);
    for (uint64_t i = 0; i < of->plan->weights; i++)
        if (!isfinite(on->gradient[i]))
            return fail(fault, "%s is %g near the first weights; look for an overflow or a division by zero",
                        name_place(of, "the gradient of", 0, i), (double)on->gradient[i]);
    return isfinite(on->loss) ||
           fail(fault, "the loss is %g near the first weights; look for an overflow", on->loss);
}

static bool check_evaluation(struct subject *of, struct rig *on, struct error *fault) {
    if (!rig_load(on, USUAL, of->rows, fault))
        return false;
    const struct inputs before = hash_inputs(on);
    if (!rig_forward(on, false, 0, fault) || !kept_in_bounds(on, before, "`forward`", fault))
        return false;
    struct difference found;
    uint64_t at = 0;
    if (find_mismatch(on->spec->initial.buffers, on->values.buffers, of->plan->buffers, &at, &found))
        return fail(fault, "%s goes from %g to %g; change buffers only if pass->training is set",
                    name_place(of, "the buffer", SSPFW_TENSOR_BUFFER, at), found.first, found.second);
    keep(of, on);
    if (!rig_forward(on, false, filler, fault) || !expect_written(of, on, false, fault))
        return false;
    on->random++;
    return rig_forward(on, false, 0, fault) &&
           expect_same(of, on, false, "with another pass->random; use that only if pass->training is set",
                       fault);
}

/* The rows after a short batch still hold those of the batch before it. */
static bool check_short_batch(struct subject *of, uint64_t rows, struct error *fault) {
    struct rig *on = &of->main;
    const uint64_t width = on->net.setup.outputs;
    if (!train(on, ANOTHER, of->rows, 0, fault))
        return false;
    float *beyond = on->net.output + rows * width;
    for (uint64_t i = 0; i < (of->rows - rows) * width; i++)
        beyond[i] = filler;
    if (!check_bounds(of, rows, fault))
        return false;
    for (uint64_t i = 0; i < (of->rows - rows) * width; i++)
        if (beyond[i] != filler)
            return fail(fault, "it writes %s in a batch of %" PRIu64 "; loop over batch->rows, not max_rows",
                        name_output(of, "output", rows * width + i), rows);
    keep(of, on);
    return train(on, A_THIRD, of->rows, 0, fault) && train(on, USUAL, rows, 0, fault) &&
           expect_same(of, on, true, "after another full batch; loop over batch->rows, not max_rows", fault);
}

/* A sparse step has stale values in the weights that it does not cover, and drops their gradient. */
static bool check_touch(struct subject *of, uint64_t rows, struct error *fault) {
    struct rig *on = &of->main, *stale = &of->other;
    const struct working_set *touched = &on->touched;
    const char *advice = model_is_renumbered(&on->net)
                             ? "without `touch`, a batch may use only the rows of its own columns"
                             : "`touch` must mark every row that `forward` or `backward` uses";
    if (!train(on, USUAL, rows, 0, fault) || !rig_survey(on, fault))
        return false;
    keep(of, on);
    rig_shake(stale, ANOTHER);
    for (uint64_t i = 0; i < touched->count; i++) {
        stale->values.weights[touched->indices[i]] = on->values.weights[touched->indices[i]];
        on->gradient[touched->indices[i]] = 0;
    }
    for (uint64_t i = 0; i < of->plan->weights; i++)
        if (on->gradient[i] != 0)
            return fail(fault, "%s is %g, and its row is not marked; %s",
                        name_place(of, "the gradient of", 0, i), (double)on->gradient[i], advice);
    return train(stale, USUAL, rows, 0, fault) &&
           expect_same(of, stale, true,
                       arena_printf(of->arena, "with other values in the unmarked rows; %s", advice), fault);
}

static bool prepare(struct subject *of, const struct server_spec *spec, struct error *fault) {
    if (!rig_create(&of->main, spec, true, fault) || !rig_create(&of->other, spec, true, fault) ||
        !rig_create(&of->evaluating, spec, false, fault))
        return false;
    of->plan = spec->layout;
    of->rows = of->main.net.setup.max_rows;
    of->arena = &of->main.arena;
    of->kept = (struct outcome){.output = floats_allocate(of->arena, rig_outputs(&of->main), fault),
                                .output_gradient = floats_allocate(of->arena, rig_outputs(&of->main), fault),
                                .buffers = floats_allocate(of->arena, of->plan->buffers, fault),
                                .gradient = floats_allocate(of->arena, of->plan->weights, fault)};
    return fault->status == STATUS_DONE;
}

/* Each check relies on those before it. */
static bool check_calls(struct findings *found, struct subject *of, const struct server_spec *spec) {
    struct error *fault = &found->fault;
    return findings_note(found, "bounds", prepare(of, spec, fault) && check_bounds(of, of->rows, fault)) &&
           findings_note(found, "repeatable", check_repeatable(of, fault)) &&
           findings_note(found, "writes all results", check_written(of, fault)) &&
           findings_note(found, "evaluation",
                         check_evaluation(of, &of->evaluating, fault) &&
                             check_evaluation(of, &of->main, fault)) &&
           (of->rows == 1 ||
            findings_note(found, "short batches",
                          check_short_batch(of, of->rows - 1, fault) && check_short_batch(of, 1, fault))) &&
           (!of->plan->has_sparse ||
            findings_note(found, "sparse rows",
                          check_touch(of, 1, fault) && check_touch(of, of->rows, fault)));
}

static void check_gradients(struct findings *found, struct rig *on) {
    uint64_t agreed = 0;
    if (!check_gradient(on, &agreed, &found->fault))
        findings_note(found, "gradients", false);
    else if (agreed == 0)
        findings_skip(found, "gradients",
                      "the loss is too rough for finite differences; try scaling the inputs");
    else
        findings_note(found,
                      arena_printf(&found->arena,
                                   "gradients (%" PRIu64 " comparisons, for %" PRIu64 " weights)", agreed,
                                   on->spec->layout->parameters),
                      true);
}

void probe_model(struct findings *found, const struct server_spec *spec) {
    struct subject of = {0};
    if (check_calls(found, &of, spec))
        check_gradients(found, &of.main);
    else
        findings_skip(found, "its other checks", "mend that first");
    rig_destroy(&of.main);
    rig_destroy(&of.other);
    rig_destroy(&of.evaluating);
}
