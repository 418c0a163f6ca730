/* The options that all bundled models share. */
#pragma once

#include <sspfw/model.h>

#define BIAS_OPTION                                                                                          \
    { "bias", SSPFW_BOOL, .fallback = "true", .help = "add a constant to each output" }

/* The choices are in the order of SSPFW_LOSS_*. */
#define LOSS_OPTION                                                                                          \
    {                                                                                                        \
        "loss", SSPFW_CHOICE, .choices = "mse|cross_entropy|logistic",                                       \
                              .help = "by default mse for regression and cross_entropy for classes"          \
    }

/* The host reads these two, and gives the model rows of that form. */
#define SIZE_OPTIONS                                                                                         \
    {"inputs", SSPFW_INT,  .flags = SSPFW_LIST,                                                              \
     .min = 1, .max = 4e9, .help = "the size or the shape of a row, where no dataset gives it"},             \
    {                                                                                                        \
        "outputs", SSPFW_INT, .min = 1, .max = 1e9, .help = "floats in a row of output, likewise"            \
    }

/* Sets setup->loss and setup->outputs from the option. */
int32_t loss_choose(const sspfw_host *host, sspfw_model_setup *setup);

/* Sets setup->loss and setup->outputs for `loss`, one of SSPFW_LOSS_*. An error points to the option. */
int32_t loss_set(const sspfw_host *host, sspfw_model_setup *setup, uint32_t loss);
