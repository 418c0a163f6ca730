/* A worker that makes the one mistake that `fault` names. */
#include <sspfw/worker.h>

#include <stdbool.h>
#include <string.h>

typedef struct {
    const sspfw_host *host;
    sspfw_replica *model;
    sspfw_queue *queue;
} faulty;

static bool has(const faulty *self, const char *fault) {
    return strcmp(sspfw_text(self->host, "fault"), fault) == 0;
}

static int32_t create(void *instance, const sspfw_host *host, sspfw_worker_setup *setup) {
    faulty *self = instance;
    self->host = host;
    const bool reads = has(self, "undeclared_push") || (has(self, "unlike") && setup->index > 0);
    self->model = setup->open_server(setup, "model", reads ? 0 : SSPFW_WILL_PUSH_GRADIENTS, 2);
    self->queue = setup->open_queue(setup, "records", SSPFW_WILL_TAKE, has(self, "other_size") ? 3 : 16);
    setup->open_metric(setup,
                       has(self, "own_column") ? "lr"
                       : has(self, "bad_name") ? "=1+1"
                                               : "fine",
                       SSPFW_MEAN);
    if (has(self, "early_pull"))
        self->model->pull(self->model);
    if (has(self, "twice_opened"))
        setup->open_server(setup, "model", 0, 0);
    return SSPFW_OK;
}

static int32_t take_step(void *instance, sspfw_step *step) {
    faulty *self = instance;
    sspfw_replica *model = self->model;
    float x[64] = {0}, output[64];
    if (has(self, "too_many_rows"))
        model->forward(model, x, 3, output);
    if (has(self, "no_forward"))
        model->backward(model, x);
    if (has(self, "not_finite"))
        model->gradient[0] = 1 / x[0];
    if (has(self, "two_pushes"))
        model->push_gradient(model, 0);
    if (has(self, "undeclared_put"))
        self->queue->put(self->queue, x, 1);
    if (has(self, "greedy_take"))
        self->queue->take(self->queue, self->queue->capacity + 1, 1000);
    if (has(self, "late_keep"))
        self->host->keep(self->host, "late", 1, 1, 0);
    if (has(self, "no_dataset"))
        step->read(step, SSPFW_TRAIN, (uint64_t[]){0}, 1, x, output);
    model->push_gradient(model, 0);
    return has(self, "gives_up") ? self->host->fail(self->host, "the simulator is gone") : SSPFW_OK;
}

static const sspfw_option options[] = {{"fault", SSPFW_TEXT, .fallback = "none"}, {0}};
static const sspfw_worker table = {.help = "for tests: makes a mistake",
                                   .options = options,
                                   .size = sizeof(faulty),
                                   .create = create,
                                   .step = take_step};
SSPFW_WORKER(table);
