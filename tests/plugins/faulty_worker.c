/* A worker that makes the one mistake that `fault` names. */
#include <sspfw/worker.h>

#include <stdbool.h>
#include <string.h>

struct faulty {
    const sspfw_host *host;
    sspfw_replica *model;
    sspfw_queue *queue;
};

static bool has(const struct faulty *faulty, const char *fault) {
    return strcmp(sspfw_text(faulty->host, "fault"), fault) == 0;
}

static int32_t create(void *instance, const sspfw_host *host, sspfw_worker_setup *setup) {
    struct faulty *faulty = instance;
    faulty->host = host;
    const bool reads = has(faulty, "undeclared_push") || (has(faulty, "unlike") && setup->index > 0);
    faulty->model = setup->open_server(setup, "model", reads ? 0 : SSPFW_WILL_PUSH_GRADIENTS, 2);
    faulty->queue = setup->open_queue(setup, "records", SSPFW_WILL_TAKE, has(faulty, "other_size") ? 3 : 16);
    setup->open_metric(setup,
                       has(faulty, "own_column") ? "lr"
                       : has(faulty, "bad_name") ? "=1+1"
                                                 : "fine",
                       SSPFW_MEAN);
    if (has(faulty, "early_pull"))
        faulty->model->pull(faulty->model);
    if (has(faulty, "twice_opened"))
        setup->open_server(setup, "model", 0, 0);
    return SSPFW_OK;
}

static int32_t take_step(void *instance, sspfw_step *step) {
    struct faulty *faulty = instance;
    sspfw_replica *model = faulty->model;
    float x[64] = {0}, output[64];
    if (has(faulty, "too_many_rows"))
        model->forward(model, x, 3, output);
    if (has(faulty, "no_forward"))
        model->backward(model, x);
    if (has(faulty, "not_finite"))
        model->gradient[0] = 1 / x[0];
    if (has(faulty, "two_pushes"))
        model->push_gradient(model, 0);
    if (has(faulty, "undeclared_put"))
        faulty->queue->put(faulty->queue, x, 1);
    if (has(faulty, "greedy_take"))
        faulty->queue->take(faulty->queue, faulty->queue->capacity + 1, 1000);
    if (has(faulty, "late_keep"))
        faulty->host->keep(faulty->host, "late", 1, 1, 0);
    if (has(faulty, "no_dataset"))
        step->read(step, SSPFW_TRAIN, (uint64_t[]){0}, 1, x, output);
    model->push_gradient(model, 0);
    return has(faulty, "gives_up") ? faulty->host->fail(faulty->host, "the simulator is gone") : SSPFW_OK;
}

static const sspfw_option options[] = {{"fault", SSPFW_TEXT, .fallback = "none"}, {0}};
static const sspfw_worker table = {.help = "for tests: makes a mistake",
                                   .options = options,
                                   .size = sizeof(struct faulty),
                                   .create = create,
                                   .step = take_step};
SSPFW_WORKER(table);
