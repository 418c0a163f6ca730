/* Any PyTorch module, which a Python process computes on shared memory. */
#include <math.h>
#include <sspfw/model.h>
#include <string.h>

#include "plugins/models/torch/pool.h"
#include "plugins/models/torch/settings.h"

/* Where a tensor lies, in floats. */
struct placement {
    uint64_t offset, count; /* in the weights or the buffers */
    bool is_buffer, is_frozen;
};

struct torch {
    const sspfw_host *host;
    const sspfw_data *data;
    struct pool *pool;
    struct slot_plan plan;
    struct slot *slot; /* NULL until it is first needed */
    struct placement *tensors;
    uint64_t tensor_count;
    uint64_t weights, buffers; /* floats in each vector; the buffers follow the weights in a slot */
    uint64_t outputs, targets; /* floats in a row */
};

static uint64_t integer_at(const json_t *list, size_t index) {
    return (uint64_t)json_integer_value(json_array_get(list, index));
}

/* The tensor keeps PyTorch's strides, so that the module can compute on it as it lies. */
static struct placement declare_tensor(sspfw_model_setup *setup, const json_t *entry) {
    const json_t *names = json_object_get(entry, "names"), *shape = json_object_get(entry, "shape");
    struct placement placement = {.count = 1, .is_buffer = json_is_true(json_object_get(entry, "buffer"))};
    sspfw_tensor tensor = {.name = json_string_value(json_array_get(names, 0)),
                           .flags = placement.is_buffer                              ? SSPFW_TENSOR_BUFFER
                                    : json_is_true(json_object_get(entry, "frozen")) ? SSPFW_TENSOR_FROZEN
                                                                                     : 0,
                           .rank = (uint32_t)json_array_size(shape)};
    tensor.view_rank = tensor.rank;
    for (uint32_t axis = 0; axis < tensor.rank; axis++) {
        tensor.shape[axis] = tensor.view_shape[axis] = integer_at(shape, axis);
        tensor.view_strides[axis] =
            tensor.shape[axis] > 1 ? integer_at(json_object_get(entry, "strides"), axis) : 1;
        placement.count *= tensor.shape[axis];
    }
    placement.offset = setup->add_tensor(setup, &tensor);
    placement.is_frozen = tensor.flags & SSPFW_TENSOR_FROZEN || setup->is_frozen(setup, tensor.name);
    for (size_t i = 1; i < json_array_size(names); i++) {
        const char *alias = json_string_value(json_array_get(names, i));
        setup->add_alias(setup, alias);
        placement.is_frozen = placement.is_frozen || setup->is_frozen(setup, alias);
    }
    return placement;
}

static void declare_outputs(struct torch *model, sspfw_model_setup *setup, const json_t *description) {
    const json_t *sizes = json_object_get(description, "output_shape");
    uint64_t shape[SSPFW_MAX_RANK];
    setup->outputs = 1;
    for (size_t axis = 0; axis < json_array_size(sizes); axis++)
        setup->outputs *= shape[axis % SSPFW_MAX_RANK] = integer_at(sizes, axis);
    setup->add_layer(setup, json_string_value(json_object_get(description, "class")),
                     (uint32_t)json_array_size(sizes), shape);
    const sspfw_data *data = setup->data;
    model->outputs = setup->outputs;
    model->targets =
        (data->positions ? data->positions : 1) * (data->task == SSPFW_REGRESSION ? data->outputs : 1);
}

static uint64_t place_in_slot(const struct torch *model, const struct placement *tensor) {
    return tensor->offset + (tensor->is_buffer ? model->weights : 0);
}

static void plan_slot(struct torch *model, const sspfw_model_setup *setup) {
    const uint64_t rows = setup->max_rows, values = model->weights + model->buffers;
    json_t *offsets = json_array(), *frozen = json_array();
    for (const struct placement *tensor = model->tensors; tensor < model->tensors + model->tensor_count;
         tensor++) {
        json_array_append_new(offsets, json_integer((json_int_t)place_in_slot(model, tensor)));
        json_array_append_new(frozen, json_boolean(tensor->is_frozen));
    }
    model->plan = (struct slot_plan){
        .max_rows = rows,
        .trains = setup->training,
        .sizes = {[PART_VALUES] = values * sizeof(float),
                  [PART_GRADIENT] = values * sizeof(float),
                  [PART_INPUTS] = rows * setup->data->features *
                                  (setup->data->vocabulary ? sizeof(int64_t) : sizeof(float)),
                  [PART_TARGETS] = rows * model->targets * sizeof(float),
                  [PART_ROW_WEIGHTS] = (1 + rows) * sizeof(float),
                  [PART_OUTPUTS] = rows * model->outputs * sizeof(float),
                  [PART_OUTPUT_GRADIENT] = rows * model->outputs * sizeof(float),
                  [PART_CHANGED] = model->tensor_count},
        .layout = json_pack("{soso}", "offsets", offsets, "frozen", frozen)};
}

static int32_t create(void *self, const sspfw_host *host, sspfw_model_setup *setup) {
    struct torch *model = self;
    *model = (struct torch){.host = host, .data = setup->data};
    if (setup->data->sparse)
        return host->fail_at(host, NULL,
                             "model `torch` takes only dense rows, and the dataset's are sparse (`libsvm` "
                             "has an option `dense`, and a table `encode`)");
    setup->accepts_tokens = setup->accepts_weights = 1;
    json_t *settings = settings_create(host, setup);
    if (!settings || !pool_join(&model->pool, host, settings, setup->threads ? setup->threads : 1))
        return SSPFW_FAILED;
    const json_t *description = model->pool->description, *entries = json_object_get(description, "tensors"),
                 *sources = json_object_get(description, "sources");
    model->tensor_count = json_array_size(entries);
    model->tensors = host->allocate(host, model->tensor_count, sizeof *model->tensors);
    if (!model->tensors)
        return SSPFW_FAILED;
    for (uint64_t i = 0; i < model->tensor_count; i++) {
        const struct placement tensor = model->tensors[i] = declare_tensor(setup, json_array_get(entries, i));
        *(tensor.is_buffer ? &model->buffers : &model->weights) = tensor.offset + tensor.count;
    }
    model->weights = (model->weights + 15) / 16 * 16;
    for (size_t i = 0; i < json_array_size(sources); i++)
        setup->add_source(setup, json_string_value(json_array_get(sources, i)));
    declare_outputs(model, setup, description);
    plan_slot(model, setup);
    return SSPFW_OK;
}

static void destroy(void *self) {
    const struct torch *model = self;
    json_decref(model->plan.layout);
    if (model->pool)
        pool_leave(model->pool);
}

/* Locks the instance's child, and returns its slot. NULL after a failure. */
static const struct slot *lock_slot(struct torch *model) {
    if (!model->slot)
        model->slot = pool_take_slot(model->pool, model->host, &model->plan);
    if (model->slot)
        pthread_mutex_lock(&model->slot->member->lock);
    return model->slot;
}

static int32_t unlock_slot(const struct slot *slot, bool succeeded) {
    pthread_mutex_unlock(&slot->member->lock);
    return succeeded ? SSPFW_OK : SSPFW_FAILED;
}

static bool ask(const struct torch *model, struct request request, double *loss) {
    struct child *child = &model->slot->member->child;
    request.slot = model->slot->number;
    return child_send(child, model->host, request, NULL, -1) && child_receive(child, model->host, loss, NULL);
}

static float *in_slot(const struct torch *model, enum part part, const struct placement *tensor) {
    return (float *)model->slot->parts[part] + place_in_slot(model, tensor);
}

/* Either vector may be NULL, to leave it out. */
static void fetch_values(const struct torch *model, float *weights, float *buffers) {
    for (const struct placement *tensor = model->tensors; tensor < model->tensors + model->tensor_count;
         tensor++) {
        float *vector = tensor->is_buffer ? buffers : weights;
        if (vector)
            memcpy(vector + tensor->offset, in_slot(model, PART_VALUES, tensor),
                   tensor->count * sizeof(float));
    }
}

/* A tensor that has changed nearly always differs in its first bytes, so the comparison costs little. */
static void send_values(const struct torch *model, const sspfw_pass *pass) {
    uint8_t *changed = model->slot->parts[PART_CHANGED];
    for (uint64_t i = 0; i < model->tensor_count; i++) {
        const struct placement *tensor = &model->tensors[i];
        const void *from = (tensor->is_buffer ? pass->buffers : pass->weights) + tensor->offset;
        void *to = in_slot(model, PART_VALUES, tensor);
        if (memcmp(to, from, tensor->count * sizeof(float)) != 0) {
            memcpy(to, from, tensor->count * sizeof(float));
            changed[i] = 1;
        }
    }
}

static void initialize(void *self, float *weights, float *buffers) {
    const struct slot *slot = lock_slot(self);
    if (!slot)
        return;
    const bool done = ask(self, (struct request){.command = COMMAND_INITIALIZE}, NULL);
    fetch_values(self, weights, buffers);
    unlock_slot(slot, done);
}

static int32_t forward(void *self, const sspfw_pass *pass) {
    struct torch *model = self;
    const sspfw_batch *batch = pass->batch;
    const uint64_t inputs = batch->rows * model->data->features;
    const struct slot *slot = lock_slot(model);
    if (!slot)
        return SSPFW_FAILED;
    send_values(model, pass);
    for (uint64_t i = 0; model->data->vocabulary && i < inputs; i++)
        ((int64_t *)slot->parts[PART_INPUTS])[i] = batch->tokens[i];
    if (!model->data->vocabulary)
        memcpy(slot->parts[PART_INPUTS], batch->x, inputs * sizeof(float));
    const bool done =
        ask(model,
            (struct request){COMMAND_FORWARD, .training = pass->training, .rows = (uint32_t)batch->rows,
                             .random = pass->training ? pass->random : 0},
            NULL);
    memcpy(pass->output, slot->parts[PART_OUTPUTS], batch->rows * model->outputs * sizeof(float));
    if (done && pass->training)
        fetch_values(model, NULL, pass->buffers);
    return unlock_slot(slot, done);
}

/* The output is sent again, since another instance may have used the slot since the forward pass. */
static double loss(void *self, const sspfw_pass *pass) {
    struct torch *model = self;
    const uint64_t rows = pass->batch->rows, output_bytes = rows * model->outputs * sizeof(float);
    const struct slot *slot = lock_slot(model);
    double mean = NAN;
    if (!slot)
        return mean;
    memcpy(slot->parts[PART_OUTPUTS], pass->output, output_bytes);
    memcpy(slot->parts[PART_TARGETS], pass->batch->y, rows * model->targets * sizeof(float));
    float *row_weights = slot->parts[PART_ROW_WEIGHTS];
    row_weights[0] = pass->batch->weights ? 1 : 0;
    if (pass->batch->weights)
        memcpy(row_weights + 1, pass->batch->weights, rows * sizeof(float));
    const bool done =
        ask(model,
            (struct request){COMMAND_LOSS, .training = pass->output_gradient != NULL, .rows = (uint32_t)rows,
                             .random = pass->training ? pass->random : 0},
            &mean);
    if (pass->output_gradient)
        memcpy(pass->output_gradient, slot->parts[PART_OUTPUT_GRADIENT], output_bytes);
    unlock_slot(slot, done);
    return mean;
}

static int32_t backward(void *self, const sspfw_pass *pass) {
    struct torch *model = self;
    const struct slot *slot = lock_slot(model);
    if (!slot)
        return SSPFW_FAILED;
    memcpy(slot->parts[PART_OUTPUT_GRADIENT], pass->output_gradient,
           pass->batch->rows * model->outputs * sizeof(float));
    const bool done = ask(model, (struct request){.command = COMMAND_BACKWARD, .random = pass->random}, NULL);
    for (const struct placement *tensor = model->tensors; tensor < model->tensors + model->tensor_count;
         tensor++)
        if (!tensor->is_buffer && !tensor->is_frozen)
            memcpy(pass->gradient + tensor->offset, in_slot(model, PART_GRADIENT, tensor),
                   tensor->count * sizeof(float));
    return unlock_slot(slot, done);
}

static const sspfw_model table = {.help = "a PyTorch module, which runs in your own Python",
                                  .options = torch_options,
                                  .size = sizeof(struct torch),
                                  .create = create,
                                  .forward = forward,
                                  .backward = backward,
                                  .loss = loss,
                                  .initialize = initialize,
                                  .destroy = destroy};
SSPFW_MODEL(table);
