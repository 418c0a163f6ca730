/* The bundled models, through the loader. */
#include "tests/unit/models/harness.h"
#include "tests/unit/unit.h"

#include <math.h>
#include <string.h>

#define NET(layers) "{plugin: net, layers: [" layers "]}"
#define CONV(options) "{type: conv2d, " options "}, "
#define PLAN(text, classes, batch, ...)                                                                      \
    {                                                                                                        \
        .model = (text), .outputs = (classes), .rows = (batch), .shape = { __VA_ARGS__ }                     \
    }
#define EACH_PLAN(plan, plans)                                                                               \
    for (const struct harness_plan *(plan) = (plans); (plan) < (plans) + sizeof(plans) / sizeof *(plans);    \
         (plan)++)

/* Every model and layer, each after some weights so that its backward pass runs. */
static const struct harness_plan small_models[] = {
    PLAN("linear", 1, 10, 110),
    PLAN("{plugin: linear, loss: logistic, bias: false}", 2, 3, 5),
    PLAN("linear", 19, 4, 2, 3, 3),
    PLAN("{plugin: fm, factors: 3}", 1, 4, 7),
    PLAN("{plugin: fm, factors: 5, bias: false}", 3, 4, 6),
    PLAN("{plugin: mlp, hidden: [9, 18]}", 3, 5, 2, 3, 4),
    PLAN("{plugin: mlp, hidden: [], loss: mse}", 3, 2, 7),
    PLAN("{plugin: mlp, hidden: [40, 33], activation: sigmoid}", 1, 2, 7),
    PLAN(NET("dropout, {type: linear, out: 20}, batch_norm, tanh, relu, dropout, linear"), 3, 6, 7),
    PLAN(NET("{type: linear, out: 5}, batch_norm, linear"), 2, 1, 4),
    PLAN(NET(CONV(
             "out: 5, kernel: 3") "relu, {type: max_pool, kernel: 3, stride: 2}, dropout2d, flatten, linear"),
         3, 3, 3, 9, 8),
    PLAN(NET("dropout2d, " CONV("out: 3, kernel: 1") "relu, {type: avg_pool, kernel: 2}, " CONV(
             "out: 4, kernel: 4, stride: 2, padding: 2") "global_avg_pool"),
         4, 3, 5, 9, 7),
    PLAN(NET("{type: residual, out: 1}, {type: residual, out: 4, stride: 2}, {type: residual, out: 4}, "
             "flatten, linear"),
         2, 3, 1, 5, 6),
};

static double objective(struct model_harness *harness) {
    harness_forward(harness);
    double sum = 0;
    for (uint64_t i = 0; i < harness->batch.rows * harness->setup.outputs; i++)
        sum += (double)harness->pass.output[i] * harness->pass.output_gradient[i];
    return sum;
}

/* False if a kink lies so near that the slopes on the two sides differ. */
static bool check_slope(struct model_harness *harness, uint64_t index, double loss) {
    const float step = 2e-3F, weight = harness->weights[index];
    harness->weights[index] = weight + step;
    const double right = (objective(harness) - loss) / step;
    harness->weights[index] = weight - step;
    const double left = (loss - objective(harness)) / step;
    harness->weights[index] = weight;
    const double tolerance = 0.01 * (0.5 + fabs(right));
    if (fabs(right - left) > tolerance)
        return false;
    CU_ASSERT_DOUBLE_EQUAL(harness->pass.gradient[index], (left + right) / 2, tolerance);
    return true;
}

static void test_gradients_match_finite_differences(void) {
    EACH_PLAN(plan, small_models) {
        struct model_harness *harness = harness_start(*plan);
        harness_train(harness);
        const double loss = objective(harness);
        uint64_t checked = 0;
        for (uint64_t index = 0; index < harness->weight_count; index++)
            checked += check_slope(harness, index, loss);
        CU_ASSERT(checked > harness->weight_count * 3 / 4);
        harness_stop(harness);
    }
}

static void expect_same(const char *what, const struct model_harness *actual,
                        const struct model_harness *expected, double tolerance) {
    const sspfw_pass *actual_pass = &actual->pass, *expected_pass = &expected->pass;
    CU_ASSERT(all_close(what, actual_pass->output, expected_pass->output,
                        expected->batch.rows * expected->setup.outputs, tolerance));
    CU_ASSERT(
        all_close(what, actual_pass->gradient, expected_pass->gradient, expected->weight_count, tolerance));
}

/* These are large enough for several groups of rows, and for both ways to the input's gradient. */
static void test_every_path_matches_the_reference(void) {
    static const struct harness_plan plans[] = {
        PLAN("linear", 4, 7, 131),
        PLAN("{plugin: mlp, hidden: [131, 83], activation: tanh}", 11, 19, 301),
        PLAN("{plugin: mlp, hidden: [7, 49], activation: sigmoid}", 5, 1300, 3),
        PLAN(NET(CONV("out: 17, kernel: 3, padding: 1") "batch_norm, tanh, " CONV(
                 "out: 3, kernel: 2, stride: 2") "dropout2d, flatten, dropout, linear"),
             3, 5, 3, 41, 37),
        PLAN(NET(CONV(
                 "out: 35, kernel: 1") "relu, {type: max_pool, kernel: 2}, {type: residual, out: 35}, {type: "
                                       "residual, out: 50, stride: 2, shortcut_kernel: 3}, flatten, linear"),
             3, 17, 2, 6, 4),
        /* Winograd's method: each padding, tiles that overhang, and groups that end within an image. */
        PLAN(NET(CONV("out: 16, kernel: 1") CONV("out: 32, kernel: 3, padding: 2") "tanh, " CONV(
                 "out: 16, kernel: 3, bias: false") "flatten, linear"),
             3, 7, 2, 14, 10),
        PLAN(NET(CONV("out: 16, kernel: 1") "relu, {type: residual, out: 16}, " CONV(
                 "out: 48, kernel: 3, padding: 1") "relu, global_avg_pool"),
             48, 2, 1, 7, 8),
        PLAN(NET("relu, " CONV("out: 16, kernel: 1") "{type: residual, out: 16}, global_avg_pool"), 16, 2, 1,
             23, 21),
    };
    EACH_PLAN(entry, plans) {
        struct harness_plan plan = *entry;
        plan.kernels = "reference";
        struct model_harness *expected = harness_start(plan);
        harness_train(expected);
        for (const char *const *path = kernel_paths(); strcmp(*path, "reference") != 0; path++) {
            plan.kernels = *path;
            struct model_harness *actual = harness_start(plan);
            harness_train(actual);
            expect_same(*path, actual, expected, 1e-4);
            harness_stop(actual);
        }
        harness_stop(expected);
    }
}

/* A batch's gradient is the sum of its rows', though a large batch and a lone row take different routes. */
static void test_a_batch_is_the_sum_of_its_rows(void) {
    static const struct harness_plan plans[] = {
        PLAN(NET(CONV("out: 40, kernel: 1") "relu, " CONV(
                 "out: 60, kernel: 5, stride: 2, padding: 2") "flatten, linear"),
             3, 17, 2, 4, 3),
        PLAN(NET(CONV("out: 9, kernel: 1") "tanh, " CONV("out: 5, kernel: 3") "global_avg_pool"), 5, 7, 1, 44,
             40),
    };
    EACH_PLAN(plan, plans) {
        struct model_harness *whole = harness_start(*plan), *single = harness_start(*plan);
        harness_train(whole);
        float *sum = arena_alloc(&single->arena, single->weight_count, sizeof(float));
        single->batch.rows = 1;
        for (uint64_t row = 0; row < plan->rows; row++) {
            harness_train(single);
            for (uint64_t i = 0; i < single->weight_count; i++)
                sum[i] += single->pass.gradient[i];
            single->batch.x += single->data.features;
            single->pass.output_gradient += plan->outputs;
        }
        CU_ASSERT(all_close("the sum", whole->pass.gradient, sum, whole->weight_count, 1e-4));
        harness_stop(whole);
        harness_stop(single);
    }
}

static void test_nan_gets_through_and_leaves_no_trace(void) {
    EACH_PLAN(plan, small_models) {
        struct model_harness *fresh = harness_start(*plan), *used = harness_start(*plan);
        for (uint64_t i = 0; i < plan->rows * used->data.features; i++)
            used->batch.x[i] = NAN;
        harness_train(used);
        CU_ASSERT(isnan(used->pass.output[0]));
        used->batch.x = fresh->batch.x;
        memcpy(used->pass.buffers, fresh->pass.buffers, used->buffer_count * sizeof(float));
        used->batch.rows = fresh->batch.rows = (plan->rows + 1) / 2;
        harness_train(used);
        harness_train(fresh);
        expect_same(plan->model, used, fresh, 0);
        harness_stop(used);
        harness_stop(fresh);
    }
}

static void test_one_nan_survives_relu_and_max_pool(void) {
    struct harness_plan plan =
        PLAN(NET(CONV("out: 1, kernel: 1") "relu, {type: max_pool, kernel: 2}, relu"), 1, 4, 1, 2, 2);
    for (const char *const *path = kernel_paths(); *path; path++) {
        plan.kernels = *path;
        struct model_harness *harness = harness_start(plan);
        for (uint64_t row = 0; row < 4; row++)
            harness->batch.x[4 * row + row] = NAN;
        harness_forward(harness);
        for (uint64_t row = 0; row < 4; row++)
            CU_ASSERT(isnan(harness->pass.output[row]));
        harness_stop(harness);
    }
}

/* The batch norm in front has a weight of 0 and a bias of 1, so the outputs are the mask itself. */
static void check_dropout(const char *model, uint64_t together) {
    enum {
        ROWS = 200,
        OUTPUTS = 50 * 4,
        COUNT = ROWS * OUTPUTS
    };
    struct model_harness *harness = harness_start((struct harness_plan)PLAN(model, OUTPUTS, ROWS, 50, 2, 2));
    for (uint64_t c = 0; c < 50; c++) {
        harness->weights[harness_index(harness_find(harness, "0.weight"), c)] = 0;
        harness->weights[harness_index(harness_find(harness, "0.bias"), c)] = 1;
    }
    float *masks = arena_alloc(&harness->arena, 3, COUNT * sizeof(float));
    for (uint64_t i = 0; i < 3; i++) {
        harness->pass.output = masks + i * COUNT;
        harness->pass.random = i;
        harness->pass.training = i < 2;
        harness_forward(harness);
    }
    double dropped = 0, in_both_steps = 0, with_next = 0, with_next_row = 0, wrong = 0;
    for (uint64_t i = 0; i < COUNT; i++) {
        const bool is_dropped = masks[i] == 0;
        dropped += is_dropped;
        in_both_steps += is_dropped && masks[COUNT + i] == 0;
        with_next += is_dropped && masks[(i + together) % COUNT] == 0;
        with_next_row += is_dropped && masks[(i + OUTPUTS) % COUNT] == 0;
        wrong += (!is_dropped && masks[i] != 1.25F) || masks[i] != masks[i - i % together] ||
                 masks[2 * COUNT + i] != 1;
    }
    CU_ASSERT_EQUAL(wrong, 0);
    CU_ASSERT_DOUBLE_EQUAL(dropped / COUNT, 0.2, 0.015);
    CU_ASSERT_DOUBLE_EQUAL(in_both_steps / COUNT, 0.04, 0.008);
    CU_ASSERT_DOUBLE_EQUAL(with_next / COUNT, 0.04, 0.008);
    CU_ASSERT_DOUBLE_EQUAL(with_next_row / COUNT, 0.04, 0.008);
    harness_stop(harness);
}

static void test_dropout_has_its_rate_and_scale(void) {
    check_dropout(NET("batch_norm, {type: dropout, p: 0.2}"), 1);
    check_dropout(NET("batch_norm, {type: dropout2d, p: 0.2}"), 4);
}

static void test_batch_norm_is_accurate_far_from_zero(void) {
    struct model_harness *harness = harness_start((struct harness_plan)PLAN(NET("batch_norm"), 1, 1000, 1));
    for (uint64_t i = 0; i < 1000; i++)
        harness->batch.x[i] = i % 2 ? 100001 : 99999;
    float *variance = harness->pass.buffers + harness_find(harness, "0.running_var")->offset;
    *variance = 0;
    harness_forward(harness);
    CU_ASSERT_DOUBLE_EQUAL(*variance, 0.1 * 1000 / 999, 1e-6);

    const float before = *variance;
    harness->batch.rows = 1;
    harness_train(harness);
    CU_ASSERT_EQUAL(*variance, before);
    CU_ASSERT(isfinite(harness->pass.output[0]) && isfinite(harness->pass.gradient[0]));
    harness_stop(harness);
}

static void test_first_weights_follow_pytorch(void) {
    struct model_harness *harness = harness_start((struct harness_plan)PLAN(
        NET(CONV("out: 4, kernel: 3") "batch_norm, flatten, linear"), 2, 1, 9, 7, 7));
    CU_ASSERT_DOUBLE_EQUAL(harness_find(harness, "0.weight")->declared.init_uniform, 1.0 / 9, 1e-12);
    CU_ASSERT_DOUBLE_EQUAL(harness_find(harness, "0.bias")->declared.init_uniform, 1.0 / 9, 1e-12);
    CU_ASSERT_DOUBLE_EQUAL(harness_find(harness, "3.weight")->declared.init_uniform, 1.0 / 10, 1e-12);
    CU_ASSERT_EQUAL(harness_find(harness, "1.weight")->declared.init_mean, 1);
    CU_ASSERT_EQUAL(harness_find(harness, "1.running_var")->declared.init_mean, 1);
    harness_stop(harness);
}

/* The rows have unsorted columns, a repeated one, and none. */
static void check_sparse(struct harness_plan plan, uint64_t sparse_tensors) {
    const uint32_t *columns[] = {(uint32_t[]){6, 1, 4}, (uint32_t[]){2, 4, 2, 0}, NULL};
    const float *values[] = {(float[]){1, -2, 0.5F}, (float[]){0.25F, 3, -1, 2}, NULL};
    float x[3][8] = {{0, -2, 0, 0, 0.5F, 0, 1}, {2, 0, -0.75F, 0, 3}};
    struct model_harness *dense = harness_start(plan);
    plan.sparse = true;
    struct model_harness *sparse = harness_start(plan);
    dense->batch.x = x[0];
    sparse->batch =
        (sspfw_batch){.rows = 3, .columns = columns, .values = values, .lengths = (uint32_t[]){3, 4, 0}};
    for (uint64_t t = 0; t < dense->tensor_count; t++)
        for (uint64_t i = 0; i < dense->tensors[t].count; i++)
            sparse->weights[harness_index(&sparse->tensors[t], i)] =
                dense->weights[harness_index(&dense->tensors[t], i)];
    harness_train(dense);
    harness_train(sparse);
    CU_ASSERT(all_close(plan.model, sparse->pass.output, dense->pass.output, 3 * plan.outputs, 1e-5));
    for (uint64_t t = 0; t < dense->tensor_count; t++)
        for (uint64_t i = 0; i < dense->tensors[t].count; i++)
            CU_ASSERT_DOUBLE_EQUAL(sparse->pass.gradient[harness_index(&sparse->tensors[t], i)],
                                   dense->pass.gradient[harness_index(&dense->tensors[t], i)], 1e-5);
    for (uint64_t t = 0; t < sparse->tensor_count; t++)
        sparse_tensors -= (sparse->tensors[t].declared.flags & SSPFW_TENSOR_SPARSE) != 0;
    CU_ASSERT_EQUAL(sparse_tensors, 0);
    CU_ASSERT_EQUAL(harness_find(sparse, "weight")->declared.row_width, plan.outputs);
    harness_stop(dense);
    harness_stop(sparse);
}

static void test_sparse_rows_equal_dense_ones(void) {
    for (uint64_t outputs = 1; outputs < 9; outputs += 3) {
        check_sparse((struct harness_plan)PLAN("linear", outputs, 3, 8), 1);
        check_sparse((struct harness_plan)PLAN("fm", outputs, 3, 8), 2);
    }
}

static void expect_refusal(struct harness_plan plan, const char *fragment) {
    struct model_harness *harness = harness_try(plan);
    const bool refused =
        harness->error.status == STATUS_BAD_INPUT && strstr(harness->error.message, fragment);
    CU_assertImplementation(refused, __LINE__, fragment, __FILE__, "", CU_FALSE);
    harness_stop(harness);
}

static void test_models_that_do_not_fit_are_refused(void) {
    static const char *const cases[][2] = {
        {NET("linear"), "layer 0 (linear) needs a vector, but its input is an image of 2 x 6 x 4"},
        {NET("flatten, dropout2d"), "layer 1 (dropout2d) needs an image"},
        {NET(CONV("out: 1, kernel: 7, padding: 1") "relu"), "layer 0 (conv2d) has a kernel of 7"},
        {NET("relu, {type: avg_pool, kernel: 5}"), "layer 1 (avg_pool) has a kernel of 5"},
        {NET("{type: residual, out: 3, shortcut_kernel: 2}"), "odd `shortcut_kernel`"},
        {NET("flatten, {type: linear, out: 4}, relu"), "layer 2 (relu) ends the network with 4 values"},
        {NET("{type: max_pool, kernel: 2, stride: 9}, flatten"), "ends the network with 2 values"},
        {NET(CONV("out: 16000000, kernel: 1, padding: 4000") "relu"), "would give over"},
        {NET(""), "`layers` is empty"},
        {"{plugin: mlp, loss: logistic}", "needs two classes, but the data has 3"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        expect_refusal((struct harness_plan)PLAN(cases[i][0], 3, 1, 2, 6, 4), cases[i][1]);
    expect_refusal((struct harness_plan)PLAN("{plugin: fm, loss: cross_entropy}", 1, 1, 3),
                   "the task is regression");
    const bool has_neon = strcmp(kernel_paths()[0], "neon") == 0;
    expect_refusal((struct harness_plan){"{plugin: mlp}", {3}, 1, 1, .kernels = has_neon ? "avx2" : "neon"},
                   "cannot run");
}

CU_TestInfo unit_tests[] = {UNIT_TEST(test_models_match_pytorch),
                            UNIT_TEST(test_gradients_match_finite_differences),
                            UNIT_TEST(test_every_path_matches_the_reference),
                            UNIT_TEST(test_a_batch_is_the_sum_of_its_rows),
                            UNIT_TEST(test_nan_gets_through_and_leaves_no_trace),
                            UNIT_TEST(test_one_nan_survives_relu_and_max_pool),
                            UNIT_TEST(test_dropout_has_its_rate_and_scale),
                            UNIT_TEST(test_batch_norm_is_accurate_far_from_zero),
                            UNIT_TEST(test_first_weights_follow_pytorch),
                            UNIT_TEST(test_sparse_rows_equal_dense_ones),
                            UNIT_TEST(test_models_that_do_not_fit_are_refused),
                            CU_TEST_INFO_NULL};
