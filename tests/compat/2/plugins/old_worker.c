/* A worker that needs no dataset: it asks a simulator for examples, and trains the server's model on them.
 * The reference is <sspfw/worker.h>, which also has queues between roles, pulls and stopping.
 */
#include <sspfw/random.h>
#include <sspfw/worker.h>

#include <math.h>

/* `self`. Checkpoints do not save it, so take whatever lasts from one step to the next from host->keep. */
typedef struct {
    sspfw_replica *model; /* this worker's copy of the server's model */
    sspfw_metric *miss;
    uint64_t rows;
    float *x, *output, *output_gradient; /* [rows] */
} learner;

/* What the config may set. The host checks it against this table, and fills in the defaults. */
static const sspfw_option options[] = {
    {"rows", SSPFW_INT, .fallback = "32", .min = 1, .max = 1e6, .help = "examples in each step"},
    {0},
};

/* What the model is to learn. Your environment goes here. */
static float simulate(float x) {
    return sinf(x);
}

/* Opens what the worker will use. The config's top-level `model` is the server named "model". */
static int32_t create(void *self, const sspfw_host *host, sspfw_worker_setup *setup) {
    learner *worker = self;
    worker->rows = (uint64_t)sspfw_integer(host, "rows");
    worker->model = setup->open_server(setup, "model", SSPFW_WILL_PUSH_GRADIENTS, worker->rows);
    worker->miss = setup->open_metric(setup, "mean_miss", SSPFW_MEAN); /* a column of metrics.csv */
    if (worker->model->inputs != 1 || worker->model->outputs != 1)
        return host->fail(host, "it needs a model with `inputs: 1` and `outputs: 1`");
    worker->x = host->allocate(host, worker->rows, sizeof(float));
    worker->output = host->allocate(host, worker->rows, sizeof(float));
    worker->output_gradient = host->allocate(host, worker->rows, sizeof(float));
    return worker->x && worker->output && worker->output_gradient ? SSPFW_OK : SSPFW_FAILED;
}

/* Computes, makes requests and returns; it never waits. It is called again when the push is answered. */
static int32_t take_step(void *self, sspfw_step *step) {
    const learner *worker = self;
    sspfw_replica *model = worker->model;
    uint64_t stream = step->random; /* no other random numbers can be replayed */
    for (uint64_t row = 0; row < worker->rows; row++)
        worker->x[row] = 6 * sspfw_random_uniform(&stream) - 3;
    model->forward(model, worker->x, worker->rows, worker->output);

    double loss = 0; /* the mean squared error */
    for (uint64_t row = 0; row < worker->rows; row++) {
        const float miss = worker->output[row] - simulate(worker->x[row]);
        loss += miss * miss / (float)worker->rows;
        worker->output_gradient[row] = 2 * miss / (float)worker->rows;
        worker->miss->report(worker->miss, fabsf(miss));
    }
    model->backward(model, worker->output_gradient);
    model->push_gradient(model, loss);
    return SSPFW_OK;
}

static const sspfw_worker table = {
    .help = "trains a model on examples from a simulator",
    .options = options,
    .size = sizeof(learner),
    .create = create,
    .step = take_step,
};
SSPFW_WORKER(table);
