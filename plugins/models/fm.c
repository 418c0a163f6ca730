/* A second-order factorization machine, with weights and factors of its own for each output:
 *
 *     y = bias + sum_i weight_i x_i + sum_{i < j} dot(v_i, v_j) x_i x_j
 *
 * For each factor, the sum over pairs is ((sum_i v_i x_i)^2 - sum_i (v_i x_i)^2) / 2, which takes linear
 * time.
 */
#include "plugins/models/options.h"
#include "plugins/models/sparse.h"

#include <string.h>

struct fm {
    struct linear_map map;
    uint64_t features, factors;
    uint64_t width; /* outputs * factors */
    uint64_t v;     /* [features][width] */
    float *sums;    /* [rows][width]: of v_i x_i */
    float *squares; /* [width] */
    float *x;       /* [features]: the current row, with repeated columns summed; zeros between rows */
    sspfw_batch dense_view; /* a dense batch seen as sparse; unused if the data is sparse */
};

static bool prepare_dense(struct fm *model, const sspfw_host *host, uint64_t rows) {
    sspfw_batch *view = &model->dense_view;
    uint32_t *all_columns = host->allocate(host, model->features, sizeof(uint32_t));
    view->columns = host->allocate(host, rows, sizeof *view->columns);
    view->values = host->allocate(host, rows, sizeof *view->values);
    view->lengths = host->allocate(host, rows, sizeof *view->lengths);
    if (!all_columns || !view->columns || !view->values || !view->lengths)
        return false;
    for (uint64_t i = 0; i < model->features; i++)
        all_columns[i] = (uint32_t)i;
    for (uint64_t r = 0; r < rows; r++) {
        view->columns[r] = all_columns;
        view->lengths[r] = (uint32_t)model->features;
    }
    return true;
}

static int32_t create(void *self, const sspfw_host *host, sspfw_model_setup *setup) {
    struct fm *model = self;
    if (loss_choose(host, setup) != SSPFW_OK)
        return SSPFW_FAILED;
    setup->accepts_sparse = 1;
    model->features = setup->data->features;
    model->factors = (uint64_t)sspfw_integer(host, "factors");
    model->width = setup->outputs * model->factors;
    model->map = sparse_declare(setup, sspfw_integer(host, "bias"));
    const sspfw_tensor v = {.name = "factors",
                            .flags = setup->data->sparse ? SSPFW_TENSOR_SPARSE : 0,
                            .rank = 3,
                            .shape = {model->features, setup->outputs, model->factors},
                            .init_normal = sspfw_number(host, "init_std"),
                            .row_width = model->width};
    model->v = setup->add_tensor(setup, &v);
    setup->add_layer(setup, "fm", 1, &setup->outputs);

    model->sums = host->allocate(host, setup->max_rows, model->width * sizeof(float));
    model->squares = host->allocate(host, model->width, sizeof(float));
    model->x = host->allocate(host, model->features, sizeof(float));
    const bool allocated = model->sums && model->squares && model->x;
    return allocated && (setup->data->sparse || prepare_dense(model, host, setup->max_rows)) ? SSPFW_OK
                                                                                             : SSPFW_FAILED;
}

static sspfw_pass as_sparse(struct fm *model, const sspfw_pass *original) {
    sspfw_pass pass = *original;
    if (model->dense_view.values) {
        model->dense_view.rows = original->batch->rows;
        for (uint64_t r = 0; r < model->dense_view.rows; r++)
            model->dense_view.values[r] = original->batch->x + r * model->features;
        pass.batch = &model->dense_view;
    }
    return pass;
}

/* Entries of one column must not pair with each other, so each needs to know the column's total. */
static void scatter_row(const struct fm *model, const sspfw_batch *batch, uint64_t r) {
    for (uint32_t i = 0; i < batch->lengths[r]; i++)
        model->x[batch->columns[r][i]] += batch->values[r][i];
}

static void clear_row(const struct fm *model, const sspfw_batch *batch, uint64_t r) {
    for (uint32_t i = 0; i < batch->lengths[r]; i++)
        model->x[batch->columns[r][i]] = 0;
}

static void add_pairs(const struct fm *model, const sspfw_pass *pass, uint64_t r) {
    const sspfw_batch *batch = pass->batch;
    float *restrict sums = model->sums + r * model->width, *restrict squares = model->squares;
    for (uint64_t f = 0; f < model->width; f++)
        sums[f] = squares[f] = 0;
    for (uint32_t i = 0; i < batch->lengths[r]; i++) {
        const uint32_t column = batch->columns[r][i];
        const float value = batch->values[r][i], total = model->x[column];
        const float *restrict v = pass->weights + model->v + column * model->width;
        for (uint64_t f = 0; f < model->width; f++) {
            sums[f] += value * v[f];
            squares[f] += value * v[f] * (total * v[f]);
        }
    }
    for (uint64_t j = 0; j < model->map.outputs; j++) {
        float pairs = 0;
        for (uint64_t f = j * model->factors; f < (j + 1) * model->factors; f++)
            pairs += sums[f] * sums[f] - squares[f];
        pass->output[r * model->map.outputs + j] += pairs / 2;
    }
}

static void add_pair_gradients(const struct fm *model, const sspfw_pass *pass, uint64_t r) {
    const sspfw_batch *batch = pass->batch;
    const float *restrict sums = model->sums + r * model->width;
    for (uint32_t i = 0; i < batch->lengths[r]; i++) {
        const uint32_t column = batch->columns[r][i];
        const float total = model->x[column];
        const float *restrict v = pass->weights + model->v + column * model->width;
        float *restrict gradient = pass->gradient + model->v + column * model->width;
        for (uint64_t j = 0; j < model->map.outputs; j++) {
            const float scale = pass->output_gradient[r * model->map.outputs + j] * batch->values[r][i];
            for (uint64_t f = j * model->factors; f < (j + 1) * model->factors; f++)
                gradient[f] += scale * (sums[f] - total * v[f]);
        }
    }
}

static void for_each_row(const struct fm *model, const sspfw_pass *pass,
                         void (*visit)(const struct fm *model, const sspfw_pass *pass, uint64_t r)) {
    for (uint64_t r = 0; r < pass->batch->rows; r++) {
        scatter_row(model, pass->batch, r);
        visit(model, pass, r);
        clear_row(model, pass->batch, r);
    }
}

static int32_t forward(void *self, const sspfw_pass *given) {
    struct fm *model = self;
    const sspfw_pass pass = as_sparse(model, given);
    sparse_forward(&model->map, &pass);
    for_each_row(model, &pass, add_pairs);
    return SSPFW_OK;
}

static int32_t backward(void *self, const sspfw_pass *given) {
    struct fm *model = self;
    const sspfw_pass pass = as_sparse(model, given);
    if (model->dense_view.values) {
        memset(pass.gradient + model->map.weight, 0, model->features * model->map.outputs * sizeof(float));
        memset(pass.gradient + model->v, 0, model->features * model->width * sizeof(float));
    }
    sparse_backward(&model->map, &pass);
    for_each_row(model, &pass, add_pair_gradients);
    return SSPFW_OK;
}

static const sspfw_option options[] = {
    {"factors", SSPFW_INT, .fallback = "8", .min = 1, .max = 65536,
     .help = "the length of each feature's vector"},
    {"init_std", SSPFW_NUMBER, .flags = SSPFW_ABOVE_MIN, .fallback = "0.01", .max = SSPFW_UNLIMITED,
     .help = "the standard deviation of the first factors"},
    BIAS_OPTION,
    LOSS_OPTION,
    SIZE_OPTIONS,
    {0},
};

static const sspfw_model table = {
    .help = "a factorization machine: a linear model plus all pairs of features, on dense or sparse rows",
    .options = options,
    .size = sizeof(struct fm),
    .create = create,
    .forward = forward,
    .backward = backward};
SSPFW_MODEL(table);
