/* A model of one weight whose `forward` crashes in a chosen way, if the variable CRASH names one. */
#include <sspfw/model.h>

#include <signal.h>
#include <stdlib.h>
#include <string.h>

/* Volatile, so that the compiler leaves each crash in. */
static float *volatile nowhere;
static void (*volatile no_function)(void);
static volatile size_t length = 4096;

static int32_t create(void *self, const sspfw_host *host, sspfw_model_setup *setup) {
    (void)self, (void)host;
    setup->add_tensor(setup, &(sspfw_tensor){.name = "bias", .rank = 1, .shape = {1}});
    return SSPFW_OK;
}

static float descend(const volatile float *above) {
    volatile float frame[64] = {*above};
    return length > 0 ? descend(frame) + frame[1] : 0;
}

static int32_t forward(void *self, const sspfw_pass *pass) {
    (void)self;
    const char *crash = getenv("CRASH");
    for (uint64_t row = 0; row < pass->batch->rows; row++)
        pass->output[row] = pass->weights[0];
    if (!crash)
        return SSPFW_OK;
    if (strcmp(crash, "write") == 0)
        *nowhere = 1;
    else if (strcmp(crash, "memcpy") == 0)
        memcpy(nowhere, pass->weights, length);
    else if (strcmp(crash, "call") == 0)
        no_function();
    else if (strcmp(crash, "abort") == 0)
        abort();
    else if (strcmp(crash, "recursion") == 0)
        pass->output[0] = descend(pass->weights);
    else
        raise((int)strtol(crash, NULL, 10));
    return SSPFW_OK;
}

static int32_t backward(void *self, const sspfw_pass *pass) {
    (void)self;
    pass->gradient[0] = 0;
    for (uint64_t row = 0; row < pass->batch->rows; row++)
        pass->gradient[0] += pass->output_gradient[row];
    return SSPFW_OK;
}

static const sspfw_model table = {
    .help = "a model that crashes", .create = create, .forward = forward, .backward = backward};
SSPFW_MODEL(table);
