/* A small host for one model plugin. */
#include "tests/unit/models/trial.h"

#include "tests/unit/unit.h"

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

static _Noreturn void give_up(const char *why) {
    CU_assertImplementation(CU_FALSE, __LINE__, why, __FILE__, "", CU_TRUE);
    abort();
}

uint64_t trial_place(const struct trial_tensor *tensor, uint64_t element) {
    const sspfw_tensor *declared = &tensor->declared;
    uint64_t place = tensor->offset;
    for (uint32_t i = declared->view_rank; i-- > 0; element /= declared->view_shape[i])
        place += element % declared->view_shape[i] * declared->view_strides[i];
    return place + element;
}

/* The bundled models leave no gaps and need no alignment, so tensors are packed: an overrun then shows. */
static uint64_t add_tensor(sspfw_model_setup *setup, const sspfw_tensor *declared) {
    struct trial *running = (struct trial *)setup;
    uint64_t *used = declared->flags & SSPFW_TENSOR_BUFFER ? &running->buffer_count : &running->weight_count;
    struct trial_tensor *tensor = &running->tensors[running->tensor_count++];
    *tensor = (struct trial_tensor){*declared, *used, 1};
    tensor->declared.name = arena_strdup(&running->arena, declared->name);
    for (uint32_t i = 0; i < declared->rank; i++)
        tensor->count *= declared->shape[i];
    *used += tensor->count;
    return tensor->offset;
}

static void add_layer(sspfw_model_setup *setup, const char *name, uint32_t rank, const uint64_t *shape) {
    (void)setup, (void)name, (void)rank, (void)shape;
}

static bool create(struct trial *running, struct trial_plan plan) {
    static const sspfw_option table[] = {{.name = "model", .type = SSPFW_PLUGIN, .kind = SSPFW_KIND_MODEL},
                                         {0}};
    struct arena *arena = &running->arena;
    struct error *error = &running->error;
    const struct plugin_finder finder = loader_finder(&running->plugins);
    const sspfw_value *root =
        config_parse(arena, arena_printf(arena, "model: %s", plan.model), "test", error);
    if (root && plan.kernels)
        root = config_assign(arena, root, arena_printf(arena, "model.kernels=%s", plan.kernels), error);
    const sspfw_value *options =
        root ? config_find(config_check(arena, root, table, &finder, error), "model") : NULL;
    const struct plugin *source =
        options ? loader_open(&running->plugins, SSPFW_KIND_MODEL, options->text, error) : NULL;
    if (!source)
        return false;
    struct instance *model = &running->model;
    instance_start(model, source, options, source->as.model.size, &(struct environment){.cores = 1});
    return instance_created(model, source->as.model.create(model->self, &model->host, &running->setup),
                            error);
}

static float *random_floats(struct trial *running, uint64_t count, uint64_t stream) {
    float *values = arena_alloc(&running->arena, count + 1, sizeof(float));
    for (uint64_t i = 0; i < count; i++)
        values[i] = 2 * sspfw_random_uniform(&stream) - 1;
    return values;
}

static void fill(struct trial *running, uint64_t rows) {
    running->weights = random_floats(running, running->weight_count, 1);
    running->batch =
        (sspfw_batch){.rows = rows, .x = random_floats(running, rows * running->data.features, 2)};
    running->pass = (sspfw_pass){.batch = &running->batch,
                                 .training = running->setup.training,
                                 .weights = running->weights,
                                 .buffers = random_floats(running, running->buffer_count, 3),
                                 .output = random_floats(running, rows * running->setup.outputs, 4),
                                 .output_gradient = random_floats(running, rows * running->setup.outputs, 5),
                                 .gradient = random_floats(running, running->weight_count, 6)};
    for (const struct trial_tensor *tensor = running->tensors;
         tensor < running->tensors + running->tensor_count; tensor++) {
        const double spread = tensor->declared.init_uniform > 0 ? 2 * tensor->declared.init_uniform : 0.5;
        float *values = trial_vector(running, tensor) + tensor->offset;
        for (uint64_t i = 0; i < tensor->count; i++)
            values[i] = (float)(tensor->declared.init_mean + spread * values[i]);
    }
}

struct trial *trial_try(struct trial_plan plan) {
    struct trial *running = calloc(1, sizeof *running);
    if (!running)
        give_up("no memory");
    const uint64_t *shape = plan.shape;
    running->data = (sspfw_data){.task = plan.outputs > 1 ? SSPFW_CLASSIFICATION : SSPFW_REGRESSION,
                                 .sparse = plan.sparse,
                                 .features = shape[1] ? shape[0] * shape[1] * shape[2] : shape[0],
                                 .rank = shape[1] ? 3 : 0,
                                 .shape = {shape[0], shape[1], shape[2]},
                                 .outputs = plan.outputs};
    running->setup = (sspfw_model_setup){.data = &running->data,
                                         .max_rows = plan.rows,
                                         .training = !plan.evaluating,
                                         .add_tensor = add_tensor,
                                         .add_layer = add_layer,
                                         .outputs = plan.outputs};
    if (create(running, plan))
        fill(running, plan.rows);
    return running;
}

struct trial *trial_start(struct trial_plan plan) {
    struct trial *running = trial_try(plan);
    if (running->error.status != STATUS_DONE)
        give_up(running->error.message);
    return running;
}

void trial_stop(struct trial *running) {
    instance_stop(&running->model);
    loader_close(&running->plugins);
    arena_free(&running->arena);
    free(running);
}

void trial_forward(struct trial *running) {
    CU_ASSERT_EQUAL(running->model.source->as.model.forward(running->model.self, &running->pass), SSPFW_OK);
}

void trial_train(struct trial *running) {
    for (const struct trial_tensor *tensor = running->tensors;
         tensor < running->tensors + running->tensor_count; tensor++)
        for (uint64_t i = 0; i < tensor->count && !(tensor->declared.flags & SSPFW_TENSOR_BUFFER); i++)
            running->pass.gradient[tensor->offset + i] =
                tensor->declared.flags & SSPFW_TENSOR_SPARSE ? 0 : NAN;
    trial_forward(running);
    CU_ASSERT_EQUAL(running->model.source->as.model.backward(running->model.self, &running->pass), SSPFW_OK);
}

const struct trial_tensor *trial_find(const struct trial *running, const char *name) {
    for (uint64_t i = 0; i < running->tensor_count; i++)
        if (strcmp(running->tensors[i].declared.name, name) == 0)
            return &running->tensors[i];
    give_up(name);
}

float *trial_vector(const struct trial *running, const struct trial_tensor *tensor) {
    return tensor->declared.flags & SSPFW_TENSOR_BUFFER ? running->pass.buffers : running->weights;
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
