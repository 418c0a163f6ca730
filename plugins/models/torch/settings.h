/* The options of the model `torch`, and their form for sspfw_model.py. */
#pragma once

#include <jansson.h>
#include <sspfw/model.h>

extern const sspfw_option torch_options[];

/* Chooses the loss in `setup`, and returns all that the module follows from. NULL after a failure. */
json_t *settings_create(const sspfw_host *host, sspfw_model_setup *setup);
