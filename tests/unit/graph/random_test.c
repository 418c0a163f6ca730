/* Random graphs against finite differences, and against themselves under other plans.
 * SSPFW_GRAPHS in the environment sets how many there are. */
#include <sspfw/random.h>
#include <stdlib.h>

#include "tests/unit/graph/random_graph.h"
#include "tests/unit/graph/subject.h"

enum {
    GRAPHS = 1000
};

struct trial {
    struct recipe recipe;
    struct subject_plan plan;
    bool own_loss;           /* false as for a worker plugin, which gives the output's gradient itself */
    struct subject *subject; /* it has had one forward and one backward pass */
    uint64_t slopes, kinks;
};

static void expect(const struct trial *trial, bool holds, const char *what) {
    if (!holds)
        printf("\nthe graph of seed %d: %s\n", (int)trial->recipe.seed, what);
    CU_ASSERT(holds);
}

static void fill_tensors(struct subject *subject) {
    EACH_TENSOR(tensor, subject) {
        fill_tensor(subject, tensor, TENSORS + (uint64_t)(tensor - subject->model.layout.tensors));
    }
}

static struct subject *train(const struct trial *trial, struct subject *subject) {
    fill_tensors(subject);
    subject_forward(subject, trial->own_loss);
    subject_backward(subject);
    return subject;
}

static bool is_trained(const struct tensor *tensor) {
    return !(tensor->declared.flags & (SSPFW_TENSOR_BUFFER | SSPFW_TENSOR_FROZEN));
}

/* The trained tensors' gradients in a file's order, one after another. `chosen` says which are trained. */
static float *gradients(struct subject *subject, const struct subject *chosen, uint64_t *count) {
    float *all = arena_alloc(&subject->arena, subject->model.layout.weights, sizeof(float));
    *count = 0;
    EACH_TENSOR(tensor, subject) {
        if (!is_trained(&chosen->model.layout.tensors[tensor - subject->model.layout.tensors]))
            continue;
        memcpy(all + *count, tensor_result(subject, tensor), tensor->count * sizeof(float));
        *count += tensor->count;
    }
    return all;
}

static void expect_same_output(const struct trial *trial, const struct subject *other, double tolerance,
                               const char *what) {
    const struct model *model = &trial->subject->model;
    expect(trial,
           all_close("the output", other->model.output, model->output,
                     model->batch.rows * model->setup.outputs, tolerance),
           what);
}

/* Stops `other`. */
static void expect_same_step(const struct trial *trial, struct subject *other, double tolerance,
                             const char *what) {
    uint64_t count = 0;
    const float *found = gradients(other, other, &count), *wanted = gradients(trial->subject, other, &count);
    expect_same_output(trial, other, tolerance, what);
    expect(trial, all_close("the gradient", found, wanted, count, tolerance), what);
    subject_stop(other);
}

static double loss_at(const struct trial *trial, const struct tensor *tensor, const float *start,
                      const float *direction, float step) {
    for (uint64_t i = 0; i < tensor->extent; i++)
        trial->subject->values.weights[tensor->offset + i] = start[i] + step * direction[i];
    return subject_forward(trial->subject, trial->own_loss);
}

/* Compares the slope in a random direction, with ever smaller steps until it agrees. If it never does, the
 * slopes on the two sides must differ by as much, as they do at the kink of a ReLU. */
static void check_slope(struct trial *trial, const struct tensor *tensor) {
    struct subject *subject = trial->subject;
    const float *direction = uniform_values(subject, PROJECTIONS, tensor->extent);
    float *start = arena_alloc(&subject->arena, tensor->extent, sizeof(float));
    memcpy(start, subject->values.weights + tensor->offset, tensor->extent * sizeof(float));
    double slope = 0, squares = 0;
    for (uint64_t i = 0; i < tensor->extent; i++) {
        const double term = (double)subject->gradient[tensor->offset + i] * direction[i];
        slope += term;
        squares += term * term;
    }
    const double loss = loss_at(trial, tensor, start, direction, 0);
    double magnitude = fabs(loss);
    for (uint64_t i = 0; i < subject->model.batch.rows * subject->model.setup.outputs; i++)
        magnitude = hypot(magnitude, (double)subject->model.output[i] * subject->model.output_gradient[i]);
    bool agrees = false, is_kink = false;
    for (int i = 0; i < 4 && !agrees; i++) {
        const float step = 1e-2F / powf(4, (float)i);
        const double right = (loss_at(trial, tensor, start, direction, step) - loss) / step;
        const double left = (loss - loss_at(trial, tensor, start, direction, -step)) / step;
        const double miss = fabs((left + right) / 2 - slope);
        agrees = miss <= 3e-3 * sqrt(squares) + 2e-7 * (magnitude + 0.1) / step;
        is_kink = miss <= fabs(right - left);
    }
    loss_at(trial, tensor, start, direction, 0);
    expect(trial, agrees || is_kink, tensor->declared.name);
    trial->slopes++;
    trial->kinks += !agrees;
}

static void check_backward_twice(const struct trial *trial) {
    struct subject *other = train(trial, subject_start(trial->plan));
    subject_backward(other);
    expect_same_step(trial, other, 0, "a second backward pass differs");
}

/* The larger batch is all NaN, which shows wherever a pass reads what it has not written. */
static void check_fewer_rows(const struct trial *trial) {
    struct subject_plan plan = trial->plan;
    plan.max_rows += 2;
    struct subject *other = subject_start(plan);
    sspfw_batch *batch = &other->model.batch;
    for (uint64_t i = 0; i < batch->rows * plan.data.features; i++)
        batch->x[i] = NAN;
    train(trial, other);
    batch->rows = trial->plan.max_rows;
    batch->x = trial->subject->model.batch.x;
    expect_same_step(trial, train(trial, other), 0, "it differs after a larger batch");
}

static void check_frozen(const struct trial *trial, uint64_t *stream) {
    struct subject_plan plan = trial->plan;
    const char *names = "none";
    const uint64_t share = 1 + sspfw_random_below(stream, 3);
    EACH_TENSOR(tensor, trial->subject) {
        if (sspfw_random_below(stream, 4) < share)
            names = arena_printf(&trial->subject->arena, "%s, %s", names, tensor->declared.name);
    }
    plan.freeze = arena_printf(&trial->subject->arena, "[%s]", names);
    expect_same_step(trial, train(trial, subject_start(plan)), 0, "it differs with frozen tensors");
}

/* Stops `other`. */
static void check_evaluation(const struct trial *trial, struct subject *other, double tolerance) {
    struct subject *both[] = {trial->subject, other};
    float scores[2][2];
    for (int i = 0; i < 2; i++) {
        double loss = 0;
        fill_tensors(both[i]);
        CU_ASSERT(model_infer(&both[i]->model, &both[i]->values, &loss, &both[i]->error));
        scores[i][0] = (float)loss;
        scores[i][1] = (float)both[i]->model.metrics[0];
    }
    expect_same_output(trial, other, tolerance, "another instance evaluates differently");
    expect(trial, all_close("the scores", scores[1], scores[0], 2, tolerance), "the scores differ");
    subject_stop(other);
}

static void check_graph(struct trial *trial, uint64_t *stream) {
    struct recipe recipe = trial->recipe;
    recipe.isolated = true;
    struct subject_plan isolated = trial->plan, evaluating = trial->plan;
    isolated.context = &recipe;
    evaluating.evaluating = true;
    trial->subject = train(trial, subject_start(trial->plan));
    check_backward_twice(trial);
    check_fewer_rows(trial);
    check_frozen(trial, stream);
    if (!recipe.has_dropout) /* whose random numbers depend on the plan */
        expect_same_step(trial, train(trial, subject_start(isolated)), 1e-3, "it differs with no fusion");
    EACH_TENSOR(tensor, trial->subject) {
        if (is_trained(tensor))
            check_slope(trial, tensor);
    }
    check_evaluation(trial, subject_start(evaluating), 0);
    check_evaluation(trial, subject_start(isolated), 1e-3);
    subject_stop(trial->subject);
}

void test_random_graphs(void) {
    static const sspfw_data rows[] = {
        {.features = 5, .rank = 1, .shape = {5}},        {.features = 16, .rank = 2, .shape = {4, 4}},
        {.features = 18, .rank = 2, .shape = {3, 6}},    {.features = 24, .rank = 3, .shape = {2, 4, 3}},
        {.features = 27, .rank = 3, .shape = {3, 3, 3}}, {.features = 20, .rank = 3, .shape = {1, 5, 4}}};
    const char *wanted = getenv("SSPFW_GRAPHS");
    struct trial trial = {0};
    const char *const *kernels = kernel_paths();
    for (uint64_t seed = 0; seed < (wanted ? strtoull(wanted, NULL, 10) : GRAPHS); seed++) {
        uint64_t stream = sspfw_random_key(seed, 0);
        const uint64_t bits = sspfw_random_bits(&stream);
        trial.recipe = (struct recipe){.seed = seed, .has_dropout = bits & 1, .has_loss = (bits & 6) == 0};
        trial.own_loss = bits & 24;
        trial.plan =
            (struct subject_plan){.model = "{plugin: described, graph: none}",
                                  .kernels = *kernels,
                                  .data = rows[sspfw_random_below(&stream, sizeof rows / sizeof *rows)],
                                  .max_rows = 1 + (bits >> 8 & 3),
                                  .build = build_random_graph,
                                  .context = &trial.recipe};
        trial.plan.data.task = SSPFW_REGRESSION;
        check_graph(&trial, &stream);
        kernels = kernels[1] ? kernels + 1 : kernel_paths();
    }
    CU_ASSERT(trial.kinks < trial.slopes / 100);
}
