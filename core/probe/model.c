/* The checks of a model. Most run one batch twice, with one thing changed, and compare the results. */
#include "core/base/hash.h"
#include "core/data/row_format.h"
#include "core/model/vector.h"
#include "core/probe/checks.h"
#include "core/probe/harness.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* The random keys that choose the rows of a batch. */
enum {
    FIRST_BATCH = 1,
    SECOND_BATCH,
    THIRD_BATCH
};

/* Arrays are filled with this before a call, to show which elements the model leaves unwritten. */
static const float filler = 1024;

/* The first thing in which two passes differ. `what` is NULL if there is none. */
struct difference {
    const char *what;
    double first, second;
    uint64_t index; /* the position in its array */
};

struct pass_results {
    float *output, *output_gradient, *buffers, *gradient;
    double loss;
};

struct model_check {
    struct harness main, other, evaluating;
    struct pass_results expected;
    const struct layout *layout;
    uint64_t rows;
    struct arena *arena;
    struct error *fault;
};

static bool train(struct harness *harness, uint64_t key, uint64_t rows, float fill) {
    return harness_load_batch(harness, key, rows) && harness_forward(harness, true, fill) &&
           harness_backward(harness, fill);
}

static void save_results(struct model_check *check, const struct harness *harness) {
    const size_t output_bytes = harness_output_count(harness) * sizeof(float);
    memcpy(check->expected.output, harness->model.output, output_bytes);
    memcpy(check->expected.output_gradient, harness->model.output_gradient, output_bytes);
    memcpy(check->expected.buffers, harness->values.buffers, check->layout->buffers * sizeof(float));
    memcpy(check->expected.gradient, harness->gradient, check->layout->weights * sizeof(float));
    check->expected.loss = harness->loss;
}

static bool are_same(double one, double other) {
    return one == other || (isnan(one) && isnan(other));
}

/* Fills in all of `difference` but `what`. */
static bool find_mismatch(const float *one, const float *other, uint64_t count,
                          struct difference *difference) {
    for (uint64_t i = 0; i < count; i++)
        if (!are_same((double)one[i], (double)other[i])) {
            *difference = (struct difference){NULL, (double)one[i], (double)other[i], i};
            return true;
        }
    return false;
}

static const char *name_output(struct model_check *check, const char *array, uint64_t index) {
    const uint64_t width = check->main.model.setup.outputs;
    return arena_printf(check->arena, "pass->%s[%" PRIu64 ", %" PRIu64 "]", array, index / width,
                        index % width);
}

static const char *name_element(struct model_check *check, uint32_t vector, uint64_t index) {
    const char *prefix = vector == SSPFW_TENSOR_BUFFER ? "the buffer" : "the gradient of";
    const char *name = element_name(check->arena, check->layout, vector, index);
    return name ? arena_printf(check->arena, "%s %s", prefix, name)
                : arena_printf(check->arena, "%s float %" PRIu64 " (in a gap)", prefix, index);
}

/* Compares the expected results with those that the harness has now. */
static struct difference compare(struct model_check *check, const struct harness *harness, bool training) {
    const struct pass_results *expected = &check->expected;
    const struct model *model = &harness->model;
    const uint64_t outputs = harness_output_count(harness);
    struct difference found = {0};
    if (find_mismatch(expected->output, model->output, outputs, &found))
        found.what = name_output(check, "output", found.index);
    else if (training && find_mismatch(expected->output_gradient, model->output_gradient, outputs, &found))
        found.what = name_output(check, "output_gradient", found.index);
    else if (!are_same(expected->loss, harness->loss))
        found = (struct difference){"the loss", expected->loss, harness->loss, 0};
    else if (find_mismatch(expected->buffers, harness->values.buffers, check->layout->buffers, &found))
        found.what = name_element(check, SSPFW_TENSOR_BUFFER, found.index);
    else if (training && find_mismatch(expected->gradient, harness->gradient, check->layout->weights, &found))
        found.what = name_element(check, 0, found.index);
    return found;
}

static bool expect_same(struct model_check *check, const struct harness *harness, bool training,
                        const char *when) {
    const struct difference difference = compare(check, harness, training);
    return !difference.what || fail(check->fault, "%s is %.9g, and %.9g %s", difference.what,
                                    difference.first, difference.second, when);
}

struct input_hashes {
    uint64_t weights, batch;
};

static struct input_hashes hash_inputs(const struct harness *harness) {
    return (struct input_hashes){
        hash_bytes(harness->values.weights, harness->model.layout.weights * sizeof(float), 0),
        batch_hash(&harness->model.batch, harness->model.setup.data)};
}

static bool check_writes(const struct harness *harness, struct input_hashes before, const char *call) {
    if (!redzones_intact(harness->redzones, call, harness->fault) ||
        !redzones_intact(harness->model.instance.redzones, call, harness->fault))
        return false;
    const struct input_hashes after = hash_inputs(harness);
    return (after.weights == before.weights && after.batch == before.batch) ||
           fail(harness->fault,
                "%s changes the %s, which it may only read; work in memory from host->allocate", call,
                after.weights != before.weights ? "weights" : "batch");
}

static bool check_gaps(struct model_check *check) {
    struct harness *harness = &check->main;
    float *gaps = memcpy(check->expected.gradient, harness->gradient, check->layout->weights * sizeof(float));
    for (const struct tensor *tensor = check->layout->tensors;
         tensor < check->layout->tensors + check->layout->tensor_count; tensor++)
        if (!tensor_is_buffer(tensor))
            tensor_scatter(tensor, memset(harness->elements, 0, tensor->count * sizeof(float)),
                           &(struct parameters){.weights = gaps});
    for (uint64_t i = 0; isfinite(harness->loss) && i < check->layout->weights; i++)
        if (gaps[i] != 0)
            return fail(check->fault,
                        "`backward` writes %g to float %" PRIu64 " of pass->gradient, which is in no "
                        "tensor; use the offsets that add_tensor returns, and leave gaps zero",
                        (double)gaps[i], i);
    return true;
}

static bool check_bounds(struct model_check *check, uint64_t rows) {
    struct harness *harness = &check->main;
    if (!redzones_intact(harness->model.instance.redzones, "`create`", check->fault) ||
        !harness_load_batch(harness, FIRST_BATCH, rows))
        return false;
    const struct input_hashes before = hash_inputs(harness);
    const char *forward = harness->model.callbacks.loss ? "`forward` or `loss`" : "`forward`";
    return harness_forward(harness, true, 0) && check_writes(harness, before, forward) &&
           harness_backward(harness, 0) && check_writes(harness, before, "`backward`") && check_gaps(check);
}

/* Runs a second instance between `forward` and `backward` of the first, as a second thread might. */
static bool train_interleaved(struct model_check *check) {
    return harness_load_batch(&check->other, FIRST_BATCH, check->rows) &&
           harness_forward(&check->other, true, 0) &&
           (check->main.model.setup.max_threads == 1 || train(&check->main, SECOND_BATCH, check->rows, 0)) &&
           harness_backward(&check->other, 0);
}

static bool check_repeatable(struct model_check *check) {
    struct harness *harness = &check->main;
    save_results(check, harness);
    return train(harness, FIRST_BATCH, check->rows, 0) &&
           expect_same(check, harness, true,
                       "in a second, identical call; clear scratch memory before adding to it, and "
                       "take random numbers from pass->random") &&
           train(harness, SECOND_BATCH, check->rows, 0) && train(harness, FIRST_BATCH, check->rows, 0) &&
           expect_same(check, harness, true,
                       "after another batch; nothing may carry over, except in buffers") &&
           train_interleaved(check) &&
           expect_same(check, &check->other, true,
                       "in a second instance that runs at the same time; keep no globals, and "
                       "take random numbers from host->seed");
}

static bool expect_written(struct model_check *check, const struct harness *harness, bool training) {
    const struct difference difference = compare(check, harness, training);
    return !difference.what ||
           fail(check->fault,
                difference.first == 0 && difference.second == (double)filler
                    ? "%s is left unwritten%s; write every element, zeros too"
                    : "%s depends on what it held before%s; it does not arrive as zeros, so "
                      "set it before adding to it",
                difference.what, training ? "" : " in evaluation");
}

static bool check_written(struct model_check *check) {
    struct harness *harness = &check->main;
    if (!train(harness, FIRST_BATCH, check->rows, filler) || !expect_written(check, harness, true))
        return false;
    for (uint64_t i = 0; i < harness_output_count(harness); i++)
        if (!isfinite(harness->model.output[i]))
            return fail(check->fault,
                        "%s is %g near the first weights; look for an overflow or a division by zero",
                        name_output(check, "output", i), (double)harness->model.output[i]);
    for (uint64_t i = 0; i < check->layout->weights; i++)
        if (!isfinite(harness->gradient[i]))
            return fail(check->fault,
                        "%s is %g near the first weights; look for an overflow or a division by zero",
                        name_element(check, 0, i), (double)harness->gradient[i]);
    return isfinite(harness->loss) ||
           fail(check->fault, "the loss is %g near the first weights; look for an overflow", harness->loss);
}

static bool check_evaluation(struct model_check *check, struct harness *harness) {
    if (!harness_load_batch(harness, FIRST_BATCH, check->rows))
        return false;
    const struct input_hashes before = hash_inputs(harness);
    if (!harness_forward(harness, false, 0) || !check_writes(harness, before, "`forward`"))
        return false;
    struct difference difference;
    if (find_mismatch(harness->spec->initial.buffers, harness->values.buffers, check->layout->buffers,
                      &difference))
        return fail(check->fault, "%s goes from %g to %g; change buffers only if pass->training is set",
                    name_element(check, SSPFW_TENSOR_BUFFER, difference.index), difference.first,
                    difference.second);
    save_results(check, harness);
    if (!harness_forward(harness, false, filler) || !expect_written(check, harness, false))
        return false;
    harness->random++;
    return harness_forward(harness, false, 0) &&
           expect_same(check, harness, false,
                       "with another pass->random; use that only if pass->training is set");
}

/* In a short batch, the unused rows still hold the previous batch's values, which must not matter. */
static bool check_short_batch(struct model_check *check, uint64_t rows) {
    struct harness *harness = &check->main;
    const uint64_t width = harness->model.setup.outputs;
    if (!train(harness, SECOND_BATCH, check->rows, 0))
        return false;
    float *beyond = harness->model.output + rows * width;
    for (uint64_t i = 0; i < (check->rows - rows) * width; i++)
        beyond[i] = filler;
    if (!check_bounds(check, rows))
        return false;
    for (uint64_t i = 0; i < (check->rows - rows) * width; i++)
        if (beyond[i] != filler)
            return fail(check->fault,
                        "it writes %s in a batch of %" PRIu64 "; loop over batch->rows, not max_rows",
                        name_output(check, "output", rows * width + i), rows);
    save_results(check, harness);
    return train(harness, THIRD_BATCH, check->rows, 0) && train(harness, FIRST_BATCH, rows, 0) &&
           expect_same(check, harness, true, "after another full batch; loop over batch->rows, not max_rows");
}

/* A sparse step has stale values in the weights outside its working set, and drops their gradient. */
static bool check_touch(struct model_check *check, uint64_t rows) {
    struct harness *harness = &check->main, *stale = &check->other;
    const struct working_set *touched = &harness->working_set;
    const char *advice = model_is_renumbered(&harness->model)
                             ? "without `touch`, a batch may use only the rows of its own columns"
                             : "`touch` must mark every row that `forward` or `backward` uses";
    if (!train(harness, FIRST_BATCH, rows, 0) || !harness_find_working_set(harness))
        return false;
    save_results(check, harness);
    harness_perturb_weights(stale, SECOND_BATCH, false);
    for (uint64_t i = 0; i < touched->count; i++) {
        stale->values.weights[touched->indices[i]] = harness->values.weights[touched->indices[i]];
        harness->gradient[touched->indices[i]] = 0;
    }
    for (uint64_t i = 0; i < check->layout->weights; i++)
        if (harness->gradient[i] != 0)
            return fail(check->fault, "%s is %g, and its row is not marked; %s", name_element(check, 0, i),
                        (double)harness->gradient[i], advice);
    return train(stale, FIRST_BATCH, rows, 0) &&
           expect_same(check, stale, true,
                       arena_printf(check->arena, "with other values in the unmarked rows; %s", advice));
}

/* Whether each target in the present batch is the following input. */
static bool has_next_tokens(const struct harness *harness) {
    const sspfw_data *row_format = harness->model.setup.data;
    const sspfw_batch *batch = &harness->model.batch;
    const uint64_t length = row_format->positions;
    bool shifted = predicts_next_token(row_format) && length > 1 && row_format->vocabulary > 1 &&
                   harness->model.setup.outputs % length == 0;
    for (uint64_t i = 0; shifted && i < batch->rows * length; i++)
        shifted = (i + 1) % length == 0 || batch->y[i] == (float)batch->tokens[i + 1];
    return shifted;
}

/* A model that sees the token that it is to predict has a fine loss, and generates nonsense. */
static bool check_causal(struct model_check *check) {
    struct harness *harness = &check->main;
    const sspfw_data *row_format = harness->model.setup.data;
    const uint64_t last = row_format->positions - 1,
                   width = harness->model.setup.outputs / row_format->positions;
    if (!harness_forward(harness, false, 0))
        return false;
    save_results(check, harness);
    int32_t *token = &harness->model.batch.tokens[last];
    *token = (*token + 1) % (int32_t)row_format->vocabulary;
    if (!harness_forward(harness, false, 0))
        return false;
    for (uint64_t i = 0; i < last * width; i++)
        if (fabsf(harness->model.output[i] - check->expected.output[i]) >
            1e-5F * (1 + fabsf(check->expected.output[i])))
            return fail(check->fault,
                        "the output at position %" PRIu64 " changes with the token at position %" PRIu64
                        ", so the model can see what it is to predict; make its attention causal",
                        i / width, last);
    return true;
}

static bool create_harnesses(struct model_check *check, const struct server_spec *spec) {
    if (!harness_create(&check->main, spec, true, check->fault) ||
        !harness_create(&check->other, spec, true, check->fault) ||
        !harness_create(&check->evaluating, spec, false, check->fault))
        return false;
    check->layout = spec->layout;
    check->rows = check->main.model.setup.max_rows;
    check->arena = &check->main.arena;
    check->expected = (struct pass_results){
        .output = floats_allocate(check->arena, harness_output_count(&check->main), check->fault),
        .output_gradient = floats_allocate(check->arena, harness_output_count(&check->main), check->fault),
        .buffers = floats_allocate(check->arena, check->layout->buffers, check->fault),
        .gradient = floats_allocate(check->arena, check->layout->weights, check->fault)};
    return check->fault->status == STATUS_DONE;
}

/* Each check relies on those before it. */
static bool check_calls(struct findings *findings, struct model_check *check,
                        const struct server_spec *spec) {
    return findings_record(findings, "bounds",
                           create_harnesses(check, spec) && check_bounds(check, check->rows)) &&
           findings_record(findings, "repeatable", check_repeatable(check)) &&
           findings_record(findings, "writes all results", check_written(check)) &&
           findings_record(findings, "evaluation",
                           check_evaluation(check, &check->evaluating) &&
                               check_evaluation(check, &check->main)) &&
           (!has_next_tokens(&check->main) || findings_record(findings, "causal", check_causal(check))) &&
           (check->rows == 1 ||
            findings_record(findings, "short batches",
                            check_short_batch(check, check->rows - 1) && check_short_batch(check, 1))) &&
           (!check->layout->has_sparse ||
            findings_record(findings, "sparse rows",
                            check_touch(check, 1) && check_touch(check, check->rows)));
}

void probe_model(struct findings *findings, const struct server_spec *spec) {
    struct model_check check = {.fault = &findings->fault};
    if (check_calls(findings, &check, spec))
        probe_gradients(findings, &check.main);
    else
        findings_skip(findings, "its other checks", "mend that first");
    harness_destroy(&check.main);
    harness_destroy(&check.other);
    harness_destroy(&check.evaluating);
}
