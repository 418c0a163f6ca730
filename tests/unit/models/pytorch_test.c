/* Every model, on every kernel path, against the fixtures that PyTorch made. */
#include "tests/unit/models/harness.h"
#include "tests/unit/unit.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#define TOLERANCE 1e-4

static float number_at(const json_t *list, uint64_t index) {
    return (float)json_number_value(json_array_get(list, index));
}

/* A list from a fixture, in the order of memory if it is a tensor's. */
static float *floats_of(struct model_harness *harness, const json_t *list,
                        const struct harness_tensor *tensor) {
    float *values = arena_alloc(&harness->arena, json_array_size(list), sizeof(float));
    for (uint64_t i = 0; i < json_array_size(list); i++)
        values[tensor ? harness_index(tensor, i) - tensor->offset : i] = number_at(list, i);
    return values;
}

static void expect(struct model_harness *harness, const float *found, const json_t *from, const char *key,
                   const struct harness_tensor *tensor) {
    const json_t *list = json_object_get(from, key);
    CU_ASSERT(json_array_size(list) > 0);
    CU_ASSERT(all_close(tensor ? tensor->declared.name : key, found + (tensor ? tensor->offset : 0),
                        floats_of(harness, list, tensor), json_array_size(list), TOLERANCE));
}

/* An instance for evaluation gets the buffers as they are after the training pass. */
static void load_tensor(struct model_harness *harness, const struct harness_tensor *tensor,
                        const json_t *entry) {
    const json_t *shape = json_object_get(entry, "shape"), *updated = json_object_get(entry, "updated");
    CU_ASSERT_EQUAL(tensor->declared.rank, json_array_size(shape));
    for (uint32_t i = 0; i < tensor->declared.rank; i++)
        CU_ASSERT_EQUAL(tensor->declared.shape[i], (uint64_t)number_at(shape, i));
    CU_ASSERT_EQUAL(updated != NULL, (tensor->declared.flags & SSPFW_TENSOR_BUFFER) != 0);
    const json_t *values = updated && !harness->setup.training ? updated : json_object_get(entry, "start");
    for (uint64_t i = 0; i < tensor->count; i++)
        harness_vector(harness, tensor)[harness_index(tensor, i)] = number_at(values, i);
}

static struct model_harness *start_from(const json_t *fixture, const char *kernels, bool evaluating) {
    char model[2048] = "";
    json_dumpb(json_object_get(fixture, "model"), model, sizeof model - 1, 0);
    struct harness_plan plan = {.model = model,
                                .outputs = (uint64_t)json_integer_value(json_object_get(fixture, "outputs")),
                                .rows = json_array_size(json_object_get(fixture, "labels")),
                                .kernels = strstr(model, "\"fm\"") ? NULL : kernels,
                                .evaluating = evaluating};
    for (uint64_t i = 0; i < 3; i++)
        plan.shape[i] = (uint64_t)number_at(json_object_get(fixture, "shape"), i);
    struct model_harness *harness = harness_start(plan);
    const json_t *tensors = json_object_get(fixture, "tensors");
    CU_ASSERT_EQUAL(harness->tensor_count, json_object_size(tensors));
    for (uint64_t i = 0; i < harness->tensor_count; i++)
        load_tensor(harness, &harness->tensors[i],
                    json_object_get(tensors, harness->tensors[i].declared.name));
    for (uint64_t i = 0; i < plan.rows * harness->data.features; i++)
        harness->batch.x[i] = number_at(json_object_get(fixture, "pixels"), i) / 255;
    harness->pass.output_gradient = floats_of(harness, json_object_get(fixture, "output_gradient"), NULL);
    return harness;
}

static void check_fixture(const json_t *fixture, const char *kernels, bool evaluating) {
    struct model_harness *harness = start_from(fixture, kernels, evaluating);
    if (!evaluating) {
        harness_train(harness);
        expect(harness, harness->pass.output, fixture, "output", NULL);
    }
    harness->pass.training = 0;
    harness_forward(harness);
    expect(harness, harness->pass.output, fixture, "evaluated", NULL);
    for (const struct harness_tensor *tensor = harness->tensors;
         tensor < harness->tensors + harness->tensor_count; tensor++) {
        const json_t *entry = json_object_get(json_object_get(fixture, "tensors"), tensor->declared.name);
        if (tensor->declared.flags & SSPFW_TENSOR_BUFFER)
            expect(harness, harness->pass.buffers, entry, "updated", tensor);
        else if (!evaluating)
            expect(harness, harness->pass.gradient, entry, "gradient", tensor);
    }
    harness_stop(harness);
}

void test_models_match_pytorch(void) {
    static const char *const names[] = {"linear", "softmax", "fm",     "mlp",
                                        "cnn",    "strided", "resnet", "colour"};
    const char *source = getenv("SSPFW_SOURCE");
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        char path[4096];
        (void)snprintf(path, sizeof path, "%s/tests/fixtures/models/%s.json", source ? source : ".",
                       names[i]);
        json_t *fixture = json_load_file(path, 0, NULL);
        CU_ASSERT_PTR_NOT_NULL_FATAL(fixture);
        for (const char *const *kernels = kernel_paths(); *kernels; kernels++) {
            check_fixture(fixture, *kernels, false);
            check_fixture(fixture, *kernels, true);
        }
        json_decref(fixture);
    }
}
