/* A small host for one model plugin. */
#include "tests/unit/models/harness.h"

#include "core/graph/operators/create.h"
#include "core/kernels/multiplier.h"
#include "tests/unit/unit.h"

#include <fnmatch.h>
#include <sspfw/random.h>
#include <stdlib.h>
#include <string.h>

const char *const *kernel_paths(void) {
#if defined(__x86_64__)
    static const char *const paths[] = {"avx512", "avx2", "openblas", "reference", NULL};
    return paths + !__builtin_cpu_supports("avx512f") + !__builtin_cpu_supports("avx2");
#elif defined(__aarch64__)
    static const char *const paths[] = {"neon", "openblas", "reference", NULL};
    return paths;
#else
    static const char *const paths[] = {"openblas", "reference", NULL};
    return paths;
#endif
}

static _Noreturn void fail_test(const char *why) {
    CU_assertImplementation(CU_FALSE, __LINE__, why, __FILE__, "", CU_TRUE);
    abort();
}

uint64_t harness_index(const struct harness_tensor *tensor, uint64_t element) {
    const sspfw_tensor *declared = &tensor->declared;
    uint64_t index = tensor->offset;
    for (uint32_t i = declared->view_rank; i-- > 0; element /= declared->view_shape[i])
        index += element % declared->view_shape[i] * declared->view_strides[i];
    return index + element;
}

/* The bundled models leave no gaps and need no alignment, so tensors are packed: an overrun then shows. */
static uint64_t add_tensor(sspfw_model_setup *setup, const sspfw_tensor *declared) {
    struct model_harness *harness = (struct model_harness *)setup;
    uint64_t *used = declared->flags & SSPFW_TENSOR_BUFFER ? &harness->buffer_count : &harness->weight_count;
    struct harness_tensor *tensor = &harness->tensors[harness->tensor_count++];
    *tensor = (struct harness_tensor){*declared, *used, 1};
    tensor->declared.name = arena_strdup(&harness->arena, declared->name);
    for (uint32_t i = 0; i < declared->rank; i++)
        tensor->count *= declared->shape[i];
    *used += tensor->count;
    return tensor->offset;
}

static void add_layer(sspfw_model_setup *setup, const char *name, uint32_t rank, const uint64_t *shape) {
    (void)setup, (void)name, (void)rank, (void)shape;
}

static uint32_t is_frozen(const sspfw_model_setup *setup, const char *name) {
    const char *pattern = ((const struct model_harness *)setup)->frozen;
    return pattern && fnmatch(pattern, name, 0) == 0;
}

static const sspfw_multiplier *new_multiplier(sspfw_model_setup *setup) {
    return multiplier_create(&((struct model_harness *)setup)->model.host, setup);
}

static bool create(struct model_harness *harness, struct harness_plan plan) {
    static const sspfw_option table[] = {{.name = "model", .type = SSPFW_PLUGIN, .kind = SSPFW_KIND_MODEL},
                                         {0}};
    struct arena *arena = &harness->arena;
    struct error *error = &harness->error;
    const struct plugin_finder finder = loader_finder(&harness->plugins);
    const sspfw_value *root =
        config_parse(arena, arena_printf(arena, "model: %s", plan.model), "test", error);
    if (root && plan.kernels)
        root = config_assign(arena, root, arena_printf(arena, "model.kernels=%s", plan.kernels), error);
    const sspfw_value *options =
        root ? config_find(config_check(arena, root, table, &finder, error), "model") : NULL;
    const struct plugin *source =
        options ? loader_open(&harness->plugins, SSPFW_KIND_MODEL, options->text, error) : NULL;
    if (!source)
        return false;
    struct instance *model = &harness->model;
    instance_start(model, source, options, source->as.model.size, &(struct environment){.cores = 1});
    harness->callbacks = source->as.model;
    void *graph = harness->callbacks.build ? graph_create(model, &harness->setup, &harness->callbacks) : NULL;
    harness->self = graph ? graph : model->self;
    return instance_check_setup(model, error) &&
           instance_create(model, harness->callbacks.create, &harness->setup, error);
}

static float *random_floats(struct model_harness *harness, uint64_t count, uint64_t stream) {
    float *values = arena_alloc(&harness->arena, count + 1, sizeof(float));
    for (uint64_t i = 0; i < count; i++)
        values[i] = 2 * sspfw_random_uniform(&stream) - 1;
    return values;
}

static void fill(struct model_harness *harness, uint64_t rows) {
    harness->weights = random_floats(harness, harness->weight_count, 1);
    harness->batch =
        (sspfw_batch){.rows = rows, .x = random_floats(harness, rows * harness->data.features, 2)};
    harness->pass = (sspfw_pass){.batch = &harness->batch,
                                 .training = harness->setup.training,
                                 .weights = harness->weights,
                                 .buffers = random_floats(harness, harness->buffer_count, 3),
                                 .output = random_floats(harness, rows * harness->setup.outputs, 4),
                                 .output_gradient = random_floats(harness, rows * harness->setup.outputs, 5),
                                 .gradient = random_floats(harness, harness->weight_count, 6)};
    for (const struct harness_tensor *tensor = harness->tensors;
         tensor < harness->tensors + harness->tensor_count; tensor++) {
        const double spread = tensor->declared.init_uniform > 0 ? 2 * tensor->declared.init_uniform : 0.5;
        float *values = harness_vector(harness, tensor) + tensor->offset;
        for (uint64_t i = 0; i < tensor->count; i++)
            values[i] = (float)(tensor->declared.init_mean + spread * values[i]);
    }
}

struct model_harness *harness_try(struct harness_plan plan) {
    struct model_harness *harness = calloc(1, sizeof *harness);
    if (!harness)
        fail_test("no memory");
    const uint64_t *shape = plan.shape;
    harness->data = (sspfw_data){.task = plan.outputs > 1 ? SSPFW_CLASSIFICATION : SSPFW_REGRESSION,
                                 .sparse = plan.sparse,
                                 .features = shape[1] ? shape[0] * shape[1] * shape[2] : shape[0],
                                 .rank = shape[1] ? 3 : 0,
                                 .shape = {shape[0], shape[1], shape[2]},
                                 .outputs = plan.outputs};
    harness->setup = (sspfw_model_setup){.data = &harness->data,
                                         .max_rows = plan.rows,
                                         .training = !plan.evaluating,
                                         .add_tensor = add_tensor,
                                         .add_layer = add_layer,
                                         .new_multiplier = new_multiplier,
                                         .is_frozen = is_frozen,
                                         .outputs = plan.outputs};
    harness->frozen = plan.frozen;
    if (create(harness, plan))
        fill(harness, plan.rows);
    return harness;
}

struct model_harness *harness_start(struct harness_plan plan) {
    struct model_harness *harness = harness_try(plan);
    if (harness->error.status != STATUS_DONE)
        fail_test(harness->error.message);
    return harness;
}

void harness_stop(struct model_harness *harness) {
    instance_stop(&harness->model);
    loader_close(&harness->plugins);
    arena_free(&harness->arena);
    free(harness);
}

void harness_forward(struct model_harness *harness) {
    CU_ASSERT_EQUAL(harness->callbacks.forward(harness->self, &harness->pass), SSPFW_OK);
}

void harness_train(struct model_harness *harness) {
    for (const struct harness_tensor *tensor = harness->tensors;
         tensor < harness->tensors + harness->tensor_count; tensor++)
        for (uint64_t i = 0; i < tensor->count && !(tensor->declared.flags & SSPFW_TENSOR_BUFFER); i++)
            harness->pass.gradient[tensor->offset + i] =
                tensor->declared.flags & SSPFW_TENSOR_SPARSE ? 0 : NAN;
    harness_forward(harness);
    CU_ASSERT_EQUAL(harness->callbacks.backward(harness->self, &harness->pass), SSPFW_OK);
}

const struct harness_tensor *harness_find(const struct model_harness *harness, const char *name) {
    for (uint64_t i = 0; i < harness->tensor_count; i++)
        if (strcmp(harness->tensors[i].declared.name, name) == 0)
            return &harness->tensors[i];
    fail_test(name);
}

float *harness_vector(const struct model_harness *harness, const struct harness_tensor *tensor) {
    return tensor->declared.flags & SSPFW_TENSOR_BUFFER ? harness->pass.buffers : harness->weights;
}

bool all_close(const char *what, const float *found, const float *wanted, uint64_t count, double tolerance) {
    float largest = 0.01F;
    for (uint64_t i = 0; i < count; i++)
        largest = fmaxf(largest, fabsf(wanted[i]));
    for (uint64_t i = 0; i < count; i++)
        if (!(fabsf(found[i] - wanted[i]) <= tolerance * largest)) {
            printf("\n%s: element %d is %.8g, not %.8g\n", what, (int)i, found[i], wanted[i]);
            return false;
        }
    return true;
}
