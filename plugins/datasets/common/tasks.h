/* Parallel tasks whose first error does not depend on which of them runs first. */
#pragma once

#include "plugins/datasets/common/messages.h"

struct task {
    sspfw_host host; /* the task uses this one, whose `fail` only keeps the message */
    uint64_t index;
    uint64_t row; /* a task may set it to the row at which it failed */
    char *message;
};

/* Runs the tasks on all cores. Of those that return false, it reports the error of the lowest `row`, and in a
 * tie of the lowest index. */
bool tasks_run(const sspfw_host *host, uint64_t count, bool (*run)(void *context, struct task *task),
               void *context);
