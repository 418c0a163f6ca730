/* The lines that a run prints when it ends. */
#pragma once

#include "core/run/results.h"

/* Shows how the run went, with warnings of what went badly. */
void final_summary_show(const struct results *results, const struct run *run);
