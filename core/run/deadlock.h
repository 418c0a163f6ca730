/* The error for a run in which no worker can move. */
#pragma once

#include "core/run/run.h"

/* Sets run->error, naming the workers that wait and what they wait for. Always false. */
bool run_deadlock(struct run *run);
