/* Rows that the optimizers' option tables have in common. Names and defaults are those of torch.optim. */
#pragma once

#include <sspfw/optimizer.h>

#define AT_LEAST_ZERO(key, value, phrase)                                                                    \
    { key, SSPFW_NUMBER, .fallback = (value), .min = 0, .max = SSPFW_UNLIMITED, .help = (phrase) }

#define RATE(value) AT_LEAST_ZERO("lr", value, "the learning rate")
#define MOMENTUM AT_LEAST_ZERO("momentum", "0", "how much of the previous update carries on")
#define WEIGHT_DECAY                                                                                         \
    AT_LEAST_ZERO("weight_decay", "0", "an L2 penalty: this times the weight joins its gradient")

/* A weight that has had no gradient yet gives 0 / eps, so eps must not round to a float 0. */
#define EPS(value)                                                                                           \
    { "eps", SSPFW_NUMBER, .fallback = (value), .min = 1e-30, .max = 1e9, .help = "added to the denominator" }

#define LAZY                                                                                                 \
    {                                                                                                        \
        "lazy", SSPFW_BOOL, .fallback = "false",                                                             \
                            .help = "on sparse pushes, leave untouched weights and their state alone"        \
    }
