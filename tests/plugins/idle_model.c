/* A model with any number of weights, which computes nothing. A step may take a given time. */
#include <sspfw/model.h>

#include <stdio.h>
#include <string.h>
#include <time.h>

struct idle {
    uint64_t weights, outputs;
    struct timespec pause;
    const float *zeroed;
    int64_t prints_times;
};

static const sspfw_option options[] = {
    {"weights", SSPFW_INT, .fallback = "1", .min = 1, .max = 1e12, .help = "how many it has"},
    {"seconds", SSPFW_INT, .fallback = "0", .min = 0, .max = 1e3, .help = "that a step takes"},
    {"prints_times", SSPFW_BOOL, .fallback = "false", .help = "print the time at which each step ends"},
    {0},
};

static int32_t create(void *self, const sspfw_host *host, sspfw_model_setup *setup) {
    struct idle *model = self;
    *model = (struct idle){.weights = (uint64_t)sspfw_integer(host, "weights"),
                           .outputs = setup->outputs,
                           .pause = {.tv_sec = sspfw_integer(host, "seconds")},
                           .prints_times = sspfw_integer(host, "prints_times")};
    setup->add_tensor(
        setup, &(sspfw_tensor){.name = "weight", .rank = 1, .shape = {model->weights}, .init_uniform = 1});
    return SSPFW_OK;
}

static int32_t forward(void *self, const sspfw_pass *pass) {
    const struct idle *model = self;
    memset(pass->output, 0, pass->batch->rows * model->outputs * sizeof(float));
    return SSPFW_OK;
}

/* Nothing makes a gradient of zeros anything else, so it need be written only once. */
static int32_t backward(void *self, const sspfw_pass *pass) {
    struct idle *model = self;
    if (model->zeroed != pass->gradient)
        model->zeroed = memset(pass->gradient, 0, model->weights * sizeof(float));
    if (model->pause.tv_sec > 0)
        nanosleep(&model->pause, NULL);
    struct timespec now;
    if (model->prints_times && clock_gettime(CLOCK_MONOTONIC, &now) == 0)
        printf("%.6f\n", (double)now.tv_sec + 1e-9 * (double)now.tv_nsec);
    return SSPFW_OK;
}

static const sspfw_model table = {.help = "weights that cost nothing to train",
                                  .options = options,
                                  .size = sizeof(struct idle),
                                  .create = create,
                                  .forward = forward,
                                  .backward = backward};
SSPFW_MODEL(table);
