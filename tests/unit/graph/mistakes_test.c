/* Mistakes in a plugin's `build`. */
#include <ctype.h>

#include "tests/unit/graph/subject.h"

static void expect_refusal(sspfw_data data, const char *text, const char *fragment) {
    char model[1024];
    (void)snprintf(model, sizeof model, "{plugin: described, graph: '%s'}", text);
    struct subject *subject = subject_try((struct subject_plan){.model = model, .data = data, .max_rows = 2});
    const bool refused =
        subject->error.status == STATUS_BAD_INPUT && strstr(subject->error.message, fragment);
    if (!refused)
        printf("\n%s\n  gives: %s\n  and not: %s\n", text, subject->error.message, fragment);
    CU_ASSERT(refused);
    subject_stop(subject);
}

/* The features are [4, 6, 5], and there are 3 classes. */
static const char *const of_images[][2] = {
    {"linear a features 0", "described.c:"},
    {"linear a features 0", "layer `a` (linear) has `out` = 0, which must be from 1 to"},
    {"scope block.; linear a features -3", "layer `block.a` (linear) has `out` = -3"},
    {"scope block. length=2000; linear a features 3", "`scope` needs a text of at most 1023 bytes"},
    {"linear a features 2000000000",
     "layer `a` (linear) would give over 2147483647 values for each row, in the shape [4, 6, 2000000000]"},
    {"parameter a 2000000,2000000", "would have over 10^12 weights in `a`, of shape [2000000, 2000000]"},
    {"linear null features 3", "`linear` needs a name"},
    {"linear a null 3", "layer `a` (linear) was given NULL in place of a node"},
    {"linear a features 3 init_normal=-1", "has `init_normal` = -1, which must be finite and not negative"},
    {"parameter a 3 init_uniform=nan", "has `init_uniform` = nan"},
    {"layer_norm a features epsilon=-1", "layer `a` (layer_norm) has `epsilon` = -1"},
    {"scalar 1; linear a _ 3", "needs an input of shape [..., in], but has []"},
    {"linear a features 3; linear a _ 3",
     "layer `a` (linear) needs `a.weight` with shape [3, 3], but an earlier layer made it [3, 5]"},
    {"parameter a 3,0,2", "layer `a` (parameter) has the shape [3, 0, 2], whose sizes must be from 1 to"},
    {"parameter a 3,-2", "has the shape [3, -2]"},
    {"constant 100000,100000", "`constant` would give over 2147483647 values"},
    {"constant 3 no_values=1", "`constant` was given NULL in place of its values"},
    {"flatten features; conv2d a _ 3 3",
     "layer `a` (conv2d) needs an input of shape [channels, height, width], but has [120]"},
    {"conv2d a features 3 6", "has a kernel of 6, but its input is only 6 x 5"},
    {"conv2d a features 3 3 groups=2", "has 2 groups, which must divide both its 4 input channels and its 3"},
    {"conv2d a features 3 3 padding=-1", "has `padding` = -1, which must be from 0 to"},
    {"max_pool features 0", "`max_pool` has `kernel` = 0"},
    {"group_norm a features 3", "has 3 groups, which do not divide the 4 channels of its input, [4, 6, 5]"},
    {"rms_norm a features axes=4", "layer `a` (rms_norm) spans 4 axes, but its input is [4, 6, 5]"},
    {"dropout features 1", "`dropout` has a dropout rate of 1"},
    {"lstm a features 3", "layer `a` (lstm) needs an input of shape [positions, inputs], but has [4, 6, 5]"},
    {"mean features 0; gru a _ 3 layers=1000000000",
     "has `layers` = 1000000000, which must be from 1 to 1024"},
    {"mean features 0; attention a _ 2",
     "layer `a` (attention) has 2 heads, which do not divide the width of 5; its input is [6, 5]"},
    {"mean features 0; attend _ 1", "needs an input of shape [positions, 3 * width], but has [6, 5]"},
    {"linear a features 3; add _ features",
     "`add`, after layer `a`, cannot combine [4, 6, 3] with [4, 6, 5]"},
    {"matmul features features", "`matmul` cannot multiply [4, 6, 5] by [4, 6, 5]"},
    {"parameter a 3,5,2; matmul features _", "cannot multiply [4, 6, 5] by [3, 5, 2]"},
    {"linear a features 5 no_bias=64", "layer `a` (linear) was given two sizes, 5 and 64"},
    {"softmax features 3", "`softmax` has axis 3, but its input is [4, 6, 5]"},
    {"reshape features 7,-1", "`reshape` cannot turn [4, 6, 5] into [7, -1]"},
    {"reshape features -1,-1,120", "cannot turn [4, 6, 5] into [-1, -1, 120]"},
    {"reshape features -1,0,5", "cannot turn [4, 6, 5] into [-1, 0, 5]"},
    {"slice features 1 4 3", "`slice` takes 3 positions from 4 on along axis 1, but its input is [4, 6, 5]"},
    {"mean features 0; concatenate 0 features,_", "cannot join [4, 6, 5] and [6, 5] along axis 0"},
    {"concatenate 0 features,null,features", "`concatenate` was given NULL in place of a node"},
    {"square_times features,null,features", "`square_times` was given NULL in place of a node"},
    {"no_forward features", "`custom` needs a forward pass"},
    {"embedding a features 3", "layer `a` (embedding) needs `.count`"},
    {"linear a features 3; embedding b _ 3 count=5 sparse=1",
     "is sparse, so its ids must follow from the batch"},
    {"embedding a features 5 count=3 sparse=1; linear a _ 3", "cannot share `a.weight`"},
    {"embedding a tokens 3", "`tokens` needs a dataset of tokens"},
    {"set_loss features; set_loss features", "`set_loss` is called twice"},
    {"add_metric loss features", "cannot have a metric `loss`"},
    {"linear a features 3", "returns an output of shape [4, 6, 3], but the data and the loss need [3]"},
    {"linear a targets 3", "returns an output that depends on the targets"},
    {"use null", "`build` returns NULL in place of its output"},
    {"sum features 9; linear a _ 0; add _ null", "`sum` has axis 9"}};

void test_mistakes_are_explained(void) {
    const sspfw_data images = {SSPFW_CLASSIFICATION, .features = 120, .rank = 3, .shape = {4, 6, 5},
                               .outputs = 3},
                     text = {SSPFW_CLASSIFICATION, .features = 4, .outputs = 3, .vocabulary = 3,
                             .positions = 4},
                     sparse = {SSPFW_CLASSIFICATION, .sparse = 1, .features = 9, .outputs = 3};
    for (size_t i = 0; i < sizeof of_images / sizeof *of_images; i++)
        expect_refusal(images, of_images[i][0], of_images[i][1]);
    expect_refusal(text, "linear a features 3", "the dataset's rows are tokens");
    expect_refusal(text, "embedding a tokens 3; transpose _ 0 1",
                   "returns an output of shape [3, 4], but the data and the loss need [4, 3]");
    expect_refusal(sparse, "linear a features 3", "layer `a` (linear) takes only dense rows");
    expect_refusal(sparse, "embedding a features 3 count=5", "needs a row for each of the 9 features");
}

/* Returns whether the model is refused, with `length` characters from `at` on replaced. If not, it must
 * be able to take a step. */
static bool is_refused_with(struct subject_plan plan, const char *at, size_t length, const char *other) {
    char model[4096];
    (void)snprintf(model, sizeof model, "%.*s%s%s", (int)(at - plan.model), plan.model, other, at + length);
    plan.model = model;
    struct subject *subject = subject_try(plan);
    const bool refused = subject->error.status == STATUS_BAD_INPUT;
    const bool is_small = subject->model.layout.weights + subject->model.setup.outputs < 100000;
    CU_ASSERT(refused || subject->error.status == STATUS_DONE);
    subject_stop(subject);
    /* The plugin's own operators do not check their shapes. */
    if (!refused && is_small && !strstr(model, "square_times") && !strstr(model, "detach")) {
        double loss = 0;
        subject = subject_start(plan);
        if (!model_gradient(&subject->model, &subject->values, 1, subject->gradient, &loss, &subject->error))
            CU_ASSERT_PTR_NOT_NULL(strstr(subject->error.message, "was given the id"));
        subject_stop(subject);
    }
    return refused;
}

/* Changes each argument of each graph that is compared with PyTorch. The rest of the graph then follows the
 * mistake, so every call is tried on a failed node too. */
void test_no_argument_crashes_a_call(void) {
    static const char *const numbers[] = {
        "0", "-1", "1000000", "2147483647", "4294967296", "9223372036854775807", "-9223372036854775808"};
    struct arena arena = {0};
    json_t *cases = load_cases();
    uint64_t refusals = 0;
    for (size_t i = 0; i < json_array_size(cases); i++) {
        const struct subject_plan plan = plan_for_case(&arena, json_array_get(cases, i));
        for (const char *at = strstr(plan.model, "\"graph\""); at && *at; at++) {
            const size_t length = strchr(" ,=", at[-1]) ? strcspn(at, " ,;\"") : 0;
            const bool is_number = length > 0 && (isdigit((unsigned char)*at) || *at == '-');
            for (size_t j = 0; is_number && j < sizeof numbers / sizeof *numbers; j++)
                refusals += is_refused_with(plan, at, length, numbers[j]);
            if (length == 1 && (*at == '_' || *at == 'x'))
                refusals += is_refused_with(plan, at, length, "null");
        }
    }
    CU_ASSERT(refusals > 2000);
    json_decref(cases);
    arena_free(&arena);
}
