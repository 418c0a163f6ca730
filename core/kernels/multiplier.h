/* The matrix product that hand-written models call. */
#pragma once

#include <sspfw/model.h>

/* As setup->new_multiplier. */
const sspfw_multiplier *multiplier_create(const sspfw_host *host, sspfw_model_setup *setup);
