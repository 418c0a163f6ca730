/* Graphs: what a step may not do, and the list of this program's tests. */
#include <sys/types.h>

#include "tests/unit/graph/subject.h"

/* The linker's --wrap sends this program's calls of the allocators here. */
static uint64_t allocations;

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,bugprone-macro-parentheses) */
#define COUNT_CALLS(type, name, parameters, ...)                                                             \
    type __real_##name parameters, __wrap_##name parameters;                                                 \
    type __wrap_##name parameters {                                                                          \
        allocations++;                                                                                       \
        return __real_##name(__VA_ARGS__);                                                                   \
    }
typedef void *pointer;
COUNT_CALLS(pointer, malloc, (size_t size), size)
COUNT_CALLS(pointer, calloc, (size_t count, size_t size), count, size)
COUNT_CALLS(pointer, realloc, (void *old, size_t size), old, size)
COUNT_CALLS(int, posix_memalign, (void **result, size_t alignment, size_t size), result, alignment, size)
COUNT_CALLS(pointer, mmap, (void *at, size_t size, int access, int flags, int file, off_t offset), at, size,
            access, flags, file, offset)
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,bugprone-macro-parentheses) */

static void ignore_rows(sspfw_rows *rows, uint64_t tensor, const uint32_t *indices, uint64_t count) {
    (void)rows, (void)tensor, (void)indices, (void)count;
}

static void test_a_step_allocates_nothing(void) {
    struct arena arena = {0};
    json_t *cases = load_cases();
    for (size_t i = 0; i < json_array_size(cases); i++) {
        const uint64_t before_start = allocations;
        struct subject *subject = subject_start(plan_for_case(&arena, json_array_get(cases, i)));
        struct model *model = &subject->model;
        const uint64_t before = allocations;
        double loss = 0;
        if (model->callbacks.touch)
            model->callbacks.touch(model->self, &model->batch, &(sspfw_rows){ignore_rows});
        CU_ASSERT(model_gradient(model, &subject->values, 1, subject->gradient, &loss, &subject->error));
        CU_ASSERT(model_infer(model, &subject->values, &loss, &subject->error));
        CU_ASSERT(before > before_start && allocations == before);
        subject_stop(subject);
    }
    json_decref(cases);
    arena_free(&arena);
}

static struct subject *start_graph(const char *model, const char *freeze) {
    struct subject *subject =
        subject_start((struct subject_plan){.model = model,
                                            .freeze = freeze,
                                            .data = {.task = SSPFW_REGRESSION, .features = 4, .outputs = 4},
                                            .max_rows = 2});
    EACH_TENSOR(tensor, subject) {
        fill_tensor(subject, tensor, TENSORS);
    }
    return subject;
}

/* The operator `no_backward` fails the instance if its backward pass runs. */
static bool takes_a_step(const char *model, const char *freeze) {
    struct subject *subject = start_graph(model, freeze);
    double loss = 0;
    const bool done =
        model_gradient(&subject->model, &subject->values, 1, subject->gradient, &loss, &subject->error);
    subject_stop(subject);
    return done;
}

#define GRAPH(text) "{plugin: described, graph: '" text "'}"

static void test_frozen_layers_at_the_bottom_run_no_backward_pass(void) {
    const char *model = GRAPH("linear a features 4; h = no_backward _; linear b h 4; add _ h");
    CU_ASSERT(takes_a_step(model, "[a.*]"));
    CU_ASSERT_FALSE(takes_a_step(model, "[a.weight]"));
    CU_ASSERT_FALSE(takes_a_step(model, "[b.*]"));
}

static void test_a_gradient_flows_from_the_loss_or_from_the_output(void) {
    CU_ASSERT(takes_a_step(GRAPH("h = linear a features 4; set_loss h; no_backward h"), NULL));
    CU_ASSERT(takes_a_step(GRAPH("h = linear a features 4; no_backward h; add_metric m _; use h"), NULL));
    struct subject *subject =
        start_graph(GRAPH("h = linear a features 4; n = no_backward h; set_loss n; detach n; add _ h"), NULL);
    subject_forward(subject, false);
    subject_backward(subject);
    CU_ASSERT_EQUAL(subject->error.status, STATUS_DONE);
    subject_stop(subject);
}

CU_TestInfo unit_tests[] = {UNIT_TEST(test_graphs_match_pytorch),
                            UNIT_TEST(test_random_graphs),
                            UNIT_TEST(test_a_step_allocates_nothing),
                            UNIT_TEST(test_frozen_layers_at_the_bottom_run_no_backward_pass),
                            UNIT_TEST(test_a_gradient_flows_from_the_loss_or_from_the_output),
                            UNIT_TEST(test_the_multiplier_takes_any_steps),
                            UNIT_TEST(test_mistakes_are_explained),
                            UNIT_TEST(test_no_argument_crashes_a_call),
                            CU_TEST_INFO_NULL};
