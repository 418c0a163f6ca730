/* Turns a plugin's `build` into the callbacks of a model. */
#pragma once

#include "core/loader/instance.h"

/* Calls callbacks->build, and then replaces the callbacks by those that run the graph. Returns their `self`,
 * which lives as long as the instance. NULL if the instance has failed, or if the plugin's own callbacks are
 * to be used. */
void *graph_create(struct instance *instance, sspfw_model_setup *setup, sspfw_model *callbacks);
