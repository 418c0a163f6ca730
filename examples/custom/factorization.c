/* Matrix factorization: a model that is no neural network, with its own loss and sparse gradients.
 *
 * A row of data is a user's number and an item's, and the output is bias + <users[user], items[item]>. The
 * loss is Huber's, which grows only linearly far from the target, so a few wild ratings do little harm.
 */
#include <sspfw/model.h>

#include <math.h>
#include <stdbool.h>

/* The columns of the data, each with its table of vectors. */
enum {
    USER,
    ITEM,
    SIDES
};

typedef struct {
    const sspfw_host *host;
    uint64_t factors, counts[SIDES];
    uint64_t tables[SIDES], bias; /* offsets */
    float delta;
} factorization;

static const char *const table_names[SIDES] = {"users", "items"};

/* The numbers arrive as floats, which are exact up to 2^24. */
static const sspfw_option options[] = {
    {"users", SSPFW_INT, SSPFW_REQUIRED, .min = 1, .max = 0x1p24, .help = "how many, numbered from 0"},
    {"items", SSPFW_INT, SSPFW_REQUIRED, .min = 1, .max = 0x1p24, .help = "how many, numbered from 0"},
    {"factors", SSPFW_INT, .fallback = "8", .min = 1, .max = 4096, .help = "the length of each vector"},
    {"delta", SSPFW_NUMBER, SSPFW_ABOVE_MIN, "1", .min = 0, .max = 1e9,
     .help = "the miss beyond which the loss grows linearly"},
    {0},
};

static int32_t create(void *self, const sspfw_host *host, sspfw_model_setup *setup) {
    factorization *model = self;
    if (setup->data->task != SSPFW_REGRESSION || setup->data->features != SIDES || setup->outputs != 1)
        return host->fail(host, "it needs rows of a user, an item and a rating, with `task: regression`");
    model->host = host;
    model->factors = (uint64_t)sspfw_integer(host, "factors");
    model->delta = (float)sspfw_number(host, "delta");
    for (int side = 0; side < SIDES; side++) {
        model->counts[side] = (uint64_t)sspfw_integer(host, table_names[side]);
        const sspfw_tensor table = {.name = table_names[side],
                                    .flags = SSPFW_TENSOR_SPARSE,
                                    .rank = 2,
                                    .shape = {model->counts[side], model->factors},
                                    .row_width = model->factors,
                                    .init_normal = 0.1};
        model->tables[side] = setup->add_tensor(setup, &table);
    }
    model->bias = setup->add_tensor(setup, &(sspfw_tensor){.name = "bias", .rank = 1, .shape = {1}});
    return SSPFW_OK;
}

/* Whether a table has this number. It comes from a file, so it could be anything. */
static bool has(const factorization *model, int side, float number) {
    return number >= 0 && number < (float)model->counts[side] && number == floorf(number);
}

/* The offset of the vector of a row's user or item. */
static uint64_t vector_at(const factorization *model, const sspfw_batch *batch, uint64_t row, int side) {
    return model->tables[side] + (uint64_t)batch->x[row * SIDES + (uint64_t)side] * model->factors;
}

/* Names the vectors that a batch uses. Only those travel, and only those are updated. */
static void touch(void *self, const sspfw_batch *batch, sspfw_rows *rows) {
    const factorization *model = self;
    for (uint64_t i = 0; i < batch->rows * SIDES; i++)
        if (has(model, (int)(i % SIDES), batch->x[i]))
            rows->mark(rows, model->tables[i % SIDES], &(uint32_t){(uint32_t)batch->x[i]}, 1);
}

static int32_t forward(void *self, const sspfw_pass *pass) {
    const factorization *model = self;
    for (uint64_t row = 0; row < pass->batch->rows; row++) {
        const float *x = pass->batch->x + row * SIDES;
        if (!has(model, USER, x[USER]) || !has(model, ITEM, x[ITEM]))
            return model->host->fail(model->host, "user %g or item %g is unknown; is `standardize` false?",
                                     (double)x[USER], (double)x[ITEM]);
        const float *user = pass->weights + vector_at(model, pass->batch, row, USER);
        const float *item = pass->weights + vector_at(model, pass->batch, row, ITEM);
        pass->output[row] = pass->weights[model->bias];
        for (uint64_t i = 0; i < model->factors; i++)
            pass->output[row] += user[i] * item[i];
    }
    return SSPFW_OK;
}

/* The mean of error^2 / 2 within delta of the target, and of delta (|error| - delta / 2) beyond. */
static double huber(void *self, const sspfw_pass *pass) {
    const float delta = ((const factorization *)self)->delta, rows = (float)pass->batch->rows;
    double total = 0;
    for (uint64_t row = 0; row < pass->batch->rows; row++) {
        const float error = pass->output[row] - pass->batch->y[row];
        const float slope = error > delta ? delta : error < -delta ? -delta : error;
        total += slope * (error - slope / 2);
        if (pass->output_gradient)
            pass->output_gradient[row] = slope / rows;
    }
    return total / rows;
}

/* The gradient of the sparse tables arrives as zeros. That of the bias does not. */
static int32_t backward(void *self, const sspfw_pass *pass) {
    const factorization *model = self;
    pass->gradient[model->bias] = 0;
    for (uint64_t row = 0; row < pass->batch->rows; row++) {
        const uint64_t user = vector_at(model, pass->batch, row, USER);
        const uint64_t item = vector_at(model, pass->batch, row, ITEM);
        const float slope = pass->output_gradient[row];
        pass->gradient[model->bias] += slope;
        for (uint64_t i = 0; i < model->factors; i++) {
            pass->gradient[user + i] += slope * pass->weights[item + i];
            pass->gradient[item + i] += slope * pass->weights[user + i];
        }
    }
    return SSPFW_OK;
}

static const sspfw_model table = {
    .help = "matrix factorization of ratings, with Huber's loss",
    .options = options,
    .size = sizeof(factorization),
    .create = create,
    .touch = touch,
    .forward = forward,
    .loss = huber,
    .backward = backward,
};
SSPFW_MODEL(table);
