/* The shell patterns by which `freeze`, `groups` and `init_skip` name tensors. */
#pragma once

#include "core/model/layout.h"

/* Whether one of a list of shell patterns matches the name. `patterns` may be NULL. */
bool patterns_match(const sspfw_value *patterns, const char *name);

/* The same for any of a tensor's names, since a weights file has it under each. */
bool patterns_match_tensor(const sspfw_value *patterns, const struct tensor *tensor);

/* These refuse a pattern that matches no tensor of the layout, or no trained one unless `with_buffers`. */
bool pattern_check(const sspfw_value *pattern, const struct layout *layout, bool with_buffers,
                   struct error *error);
bool patterns_check(const sspfw_value *patterns, const struct layout *layout, bool with_buffers,
                    struct error *error);
