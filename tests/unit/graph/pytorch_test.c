/* Every layer and operator, on every set of kernels, against what PyTorch computed. */
#include "tests/unit/graph/subject.h"

#define TOLERANCE 3e-5

static double number_at(const json_t *list, size_t index) {
    return json_number_value(json_array_get(list, index));
}

static void expect(const struct subject *subject, bool holds, const char *name, const char *what) {
    if (!holds)
        printf("\n%s\n  on %s, %s: %s\n", subject->plan.model, subject->plan.kernels, name, what);
    CU_ASSERT(holds);
}

/* `wanted` is a norm and two projections. Values that cancel to 0 are compared on the scale of `floor`. */
static void expect_values(struct subject *subject, const char *name, const float *values, uint64_t count,
                          const json_t *wanted, double floor) {
    const float *directions = uniform_values(subject, PROJECTIONS, 2 * count);
    double found[3] = {0};
    for (uint64_t i = 0; i < count; i++) {
        found[0] += (double)values[i] * values[i];
        found[1] += (double)values[i] * directions[i];
        found[2] += (double)values[i] * directions[count + i];
    }
    found[0] = sqrt(found[0]);
    bool agrees = json_array_size(wanted) == 3;
    for (size_t i = 0; i < 3; i++)
        agrees &= fabs(found[i] - number_at(wanted, i)) <= TOLERANCE * (number_at(wanted, 0) + floor);
    expect(subject, agrees, name,
           arena_printf(&subject->arena, "has %.7g, %.7g, %.7g, and not %.7g, %.7g, %.7g", found[0], found[1],
                        found[2], number_at(wanted, 0), number_at(wanted, 1), number_at(wanted, 2)));
}

/* `first` has the mean, the deviation and the largest distance from the mean, in a sample of PyTorch's. */
static void expect_declared(const struct subject *subject, const sspfw_tensor *tensor, const json_t *entry) {
    const json_t *shape = json_object_get(entry, "shape"), *first = json_object_get(entry, "first");
    bool same_shape = tensor->rank == json_array_size(shape);
    for (uint32_t axis = 0; axis < tensor->rank; axis++)
        same_shape &= (double)tensor->shape[axis] == number_at(shape, axis);
    expect(subject, entry && same_shape, tensor->name, "is not in PyTorch, or has another shape");
    const double deviation = hypot(tensor->init_uniform / sqrt(3), tensor->init_normal);
    const double tolerance = 0.08 * deviation + 0.001;
    expect(subject,
           fabs(tensor->init_mean - number_at(first, 0)) < tolerance &&
               fabs(deviation - number_at(first, 1)) < tolerance &&
               (tensor->init_normal > 0) == (number_at(first, 2) > 2.5 * deviation),
           tensor->name, "starts with other values");
}

static struct subject *start_case(struct subject_plan plan, json_t *tensors) {
    struct subject *subject = subject_start(plan);
    expect(subject, subject->model.layout.tensor_count == json_object_size(tensors), "the model",
           "has other tensors");
    EACH_TENSOR(tensor, subject) {
        expect_declared(subject, &tensor->declared, json_object_get(tensors, tensor->declared.name));
        uint64_t stream = TENSORS;
        for (void *at = json_object_iter(tensors); at; at = json_object_iter_next(tensors, at), stream++)
            if (strcmp(json_object_iter_key(at), tensor->declared.name) == 0)
                fill_tensor(subject, tensor, stream);
    }
    return subject;
}

static void expect_output(struct subject *subject, const json_t *entry, const char *key) {
    const struct model *model = &subject->model;
    expect_values(subject, key, model->output, model->batch.rows * model->setup.outputs,
                  json_object_get(entry, key), 0);
}

static void check_training(struct subject *subject, const json_t *entry) {
    const json_t *tensors = json_object_get(entry, "tensors");
    subject_forward(subject, true);
    subject_backward(subject);
    expect_output(subject, entry, "output");
    double largest = 0;
    EACH_TENSOR(tensor, subject) {
        const json_t *wanted = json_object_get(tensors, tensor->declared.name);
        largest = fmax(largest, number_at(json_object_get(wanted, "gradient"), 0));
    }
    EACH_TENSOR(tensor, subject) {
        const json_t *wanted = json_object_get(tensors, tensor->declared.name);
        const bool is_buffer = tensor->declared.flags & SSPFW_TENSOR_BUFFER;
        expect_values(subject, tensor->declared.name, tensor_result(subject, tensor), tensor->count,
                      json_object_get(wanted, is_buffer ? "updated" : "gradient"),
                      is_buffer ? 0 : largest / 20);
    }
}

static void check_evaluation(struct subject *subject, const struct parameters *values, const json_t *entry) {
    struct model *model = &subject->model;
    const json_t *means = json_object_get(entry, "means");
    double loss = 0;
    CU_ASSERT(model_infer(model, values, &loss, &subject->error));
    expect_output(subject, entry, "evaluated");
    CU_ASSERT_EQUAL(json_object_size(means), model->layout.metric_count + (model->callbacks.loss != NULL));
    if (model->callbacks.loss)
        CU_ASSERT_DOUBLE_EQUAL(loss, json_number_value(json_object_get(means, "loss")), TOLERANCE);
    for (uint32_t i = 0; i < model->layout.metric_count; i++)
        CU_ASSERT_DOUBLE_EQUAL(model->metrics[i],
                               json_number_value(json_object_get(means, model->layout.metrics[i].name)),
                               TOLERANCE);
}

void test_graphs_match_pytorch(void) {
    struct arena arena = {0};
    json_t *cases = load_cases();
    for (size_t i = 0; i < json_array_size(cases); i++)
        for (const char *const *kernels = kernel_paths(); *kernels; kernels++) {
            const json_t *entry = json_array_get(cases, i);
            struct subject_plan plan = plan_for_case(&arena, entry);
            plan.kernels = *kernels;
            struct subject *trained = start_case(plan, json_object_get(entry, "tensors"));
            check_training(trained, entry);
            check_evaluation(trained, &trained->values, entry);
            plan.evaluating = true;
            struct subject *evaluating = subject_start(plan);
            check_evaluation(evaluating, &trained->values, entry);
            subject_stop(evaluating);
            subject_stop(trained);
        }
    json_decref(cases);
    arena_free(&arena);
}
