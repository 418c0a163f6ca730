/* Making a model under test, and running passes through it. */
#include "tests/unit/graph/subject.h"

#include <sspfw/random.h>
#include <stdlib.h>

struct subject *subject_try(struct subject_plan plan) {
    static const sspfw_option table[] = {{.name = "model", .type = SSPFW_PLUGIN, .kind = SSPFW_KIND_MODEL},
                                         {0}};
    static struct loader plugins;
    struct subject *subject = calloc(1, sizeof *subject);
    if (!subject)
        abort();
    subject->plan = plan;
    struct arena *arena = &subject->arena;
    struct error *error = &subject->error;
    const struct plugin_finder finder = loader_finder(&plugins);
    const sspfw_value *root =
        config_parse(arena, arena_printf(arena, "model: %s", plan.model), "test", error);
    if (root && plan.kernels)
        root = config_assign(arena, root, arena_printf(arena, "model.kernels=%s", plan.kernels), error);
    const sspfw_value *section =
        root ? config_find(config_check(arena, root, table, &finder, error), "model") : NULL;
    if (!section)
        return subject;
    subject->plugin = *loader_find(&plugins, section->text);
    if (plan.build)
        subject->plugin.as.model.build = plan.build;
    const struct model_spec spec = {&subject->plugin,
                                    section,
                                    &subject->plan.data,
                                    &(struct environment){.cores = 1},
                                    plan.freeze ? config_parse(arena, plan.freeze, "test", error) : NULL,
                                    NULL};
    (void)model_create(&subject->model, &spec, (struct model_use){plan.max_rows, !plan.evaluating, 1}, NULL,
                       error);
    return subject;
}

float *uniform_values(struct subject *subject, uint64_t stream, uint64_t count) {
    float *values = arena_alloc(&subject->arena, count, sizeof(float));
    for (uint64_t i = 0; i < count; i++)
        values[i] = 2 * sspfw_random_uniform(&stream) - 1;
    return values;
}

static uint64_t whole_number(float uniform, uint64_t limit) {
    return (uint64_t)(((double)uniform + 1) / 2 * (double)limit);
}

/* A sparse row lacks the values from -0.5 to 0.5, and has its columns in falling order. */
static void fill_sparse_row(struct subject *subject, uint64_t row, const float *x) {
    sspfw_batch *batch = &subject->model.batch;
    const uint64_t features = subject->plan.data.features;
    uint32_t *columns = arena_alloc(&subject->arena, features, sizeof *columns);
    float *values = arena_alloc(&subject->arena, features, sizeof *values);
    for (uint32_t column = (uint32_t)features; column-- > 0;)
        if (fabsf(x[column]) > 0.5F) {
            columns[batch->lengths[row]] = column;
            values[batch->lengths[row]++] = x[column];
        }
    batch->columns[row] = columns;
    batch->values[row] = values;
}

static void fill_batch(struct subject *subject) {
    const sspfw_data *data = &subject->plan.data;
    sspfw_batch *batch = &subject->model.batch;
    const uint64_t rows = batch->rows = subject->plan.max_rows;
    const float *x = uniform_values(subject, INPUTS, rows * data->features);
    for (uint64_t row = 0; data->sparse && row < rows; row++)
        fill_sparse_row(subject, row, x + row * data->features);
    for (uint64_t i = 0; !data->sparse && i < rows * data->features; i++)
        if (data->vocabulary)
            batch->tokens[i] = (int32_t)whole_number(x[i], data->vocabulary);
        else
            batch->x[i] = x[i];
    const bool has_classes = data->task == SSPFW_CLASSIFICATION;
    const uint64_t targets = rows * (!has_classes ? data->outputs : data->positions ? data->positions : 1);
    const float *y = uniform_values(subject, TARGETS, targets);
    for (uint64_t i = 0; i < targets; i++) {
        const uint64_t label = whole_number(y[i], data->outputs + (data->positions > 0));
        batch->y[i] = !has_classes ? y[i] : label < data->outputs ? (float)label : SSPFW_IGNORE;
    }
}

struct subject *subject_start(struct subject_plan plan) {
    struct subject *subject = subject_try(plan);
    const struct layout *layout = &subject->model.layout;
    if (subject->error.status != STATUS_DONE ||
        !parameters_allocate(&subject->values, &subject->arena, layout, &subject->error)) {
        printf("\n%s\n", plan.model);
        CU_assertImplementation(CU_FALSE, __LINE__, subject->error.message, __FILE__, "", CU_TRUE);
    }
    subject->gradient = arena_alloc(&subject->arena, layout->weights, sizeof(float));
    subject->model.output_gradient =
        uniform_values(subject, OUTPUT_GRADIENT, plan.max_rows * subject->model.setup.outputs);
    fill_batch(subject);
    return subject;
}

void subject_stop(struct subject *subject) {
    model_destroy(&subject->model);
    arena_free(&subject->arena);
    free(subject);
}

void fill_tensor(struct subject *subject, const struct tensor *tensor, uint64_t stream) {
    const sspfw_tensor *declared = &tensor->declared;
    const double line = declared->rank ? (double)tensor->count / (double)declared->shape[0] : 1;
    const bool is_variance = strstr(declared->name, "running_var") != NULL;
    float *elements = uniform_values(subject, stream, tensor->count);
    for (uint64_t i = 0; i < tensor->count; i++)
        elements[i] = (float)(0.9 / sqrt(line) * elements[i] + is_variance);
    tensor_scatter(tensor, elements, &subject->values);
}

float *tensor_result(struct subject *subject, const struct tensor *tensor) {
    float *elements = arena_alloc(&subject->arena, tensor->count, sizeof(float));
    tensor_gather(tensor, &(struct parameters){subject->gradient, subject->values.buffers}, elements);
    return elements;
}

static sspfw_pass training_pass(struct subject *subject) {
    return model_training_pass(&subject->model, &subject->values, 7, subject->gradient);
}

double subject_forward(struct subject *subject, bool own_loss) {
    struct model *model = &subject->model;
    const sspfw_pass pass = training_pass(subject);
    if (!model_forward(model, &pass, &subject->error))
        CU_FAIL("the forward pass fails");
    if (own_loss && model->callbacks.loss)
        return model->callbacks.loss(model->self, &pass);
    double sum = 0;
    for (uint64_t i = 0; i < model->batch.rows * model->setup.outputs; i++)
        sum += (double)model->output[i] * model->output_gradient[i];
    return sum;
}

void subject_backward(struct subject *subject) {
    const sspfw_pass pass = training_pass(subject);
    for (uint64_t i = 0; i < subject->model.layout.weights; i++)
        subject->gradient[i] = NAN;
    layout_clear_sparse(&subject->model.layout, subject->gradient);
    if (!model_backward(&subject->model, &pass, &subject->error))
        CU_FAIL("the backward pass fails");
}

json_t *load_cases(void) {
    char path[4096];
    const char *source = getenv("SSPFW_SOURCE");
    (void)snprintf(path, sizeof path, "%s/tests/fixtures/graph/cases.json", source ? source : ".");
    json_t *cases = json_load_file(path, 0, NULL);
    CU_ASSERT_FATAL(json_array_size(cases) > 0);
    return cases;
}

static uint64_t integer(const json_t *object, const char *key) {
    return (uint64_t)json_integer_value(json_object_get(object, key));
}

struct subject_plan plan_for_case(struct arena *arena, const json_t *entry) {
    const json_t *data = json_object_get(entry, "data"), *shape = json_object_get(data, "shape");
    char model[2048] = "";
    json_dumpb(json_object_get(entry, "model"), model, sizeof model - 1, 0);
    struct subject_plan plan = {
        .model = arena_strdup(arena, model),
        .data = {.task = integer(data, "classes") ? SSPFW_CLASSIFICATION : SSPFW_REGRESSION,
                 .sparse = (uint32_t)integer(data, "sparse"),
                 .features = 1,
                 .rank = (uint32_t)json_array_size(shape),
                 .outputs = integer(data, "outputs"),
                 .vocabulary = integer(data, "vocabulary"),
                 .positions = integer(data, "positions")},
        .max_rows = integer(data, "rows")};
    for (uint32_t axis = 0; axis < plan.data.rank; axis++)
        plan.data.features *= plan.data.shape[axis] =
            (uint64_t)json_integer_value(json_array_get(shape, axis));
    return plan;
}
