/* Running copies of this program, several at once, and leaving none behind. */
#ifndef CORE_SWEEP_CHILDREN_H
#define CORE_SWEEP_CHILDREN_H

#include "core/base/error.h"

#include <stddef.h>

struct child_command {
    const char *arguments[8]; /* from the program's name on, and then NULL */
    const char *log;          /* takes its standard output and error */
};

struct child_work {
    size_t count, at_once;
    /* Called just before child `index` starts. Failing stops all. */
    bool (*prepare)(void *context, size_t index, struct child_command *command, struct error *error);
    /* `wait_status` is that of waitpid. It is not called for children that had to be stopped. */
    void (*ended)(void *context, size_t index, int wait_status);
    void *context;
};

/* Returns when all have ended. On SIGINT, SIGTERM or SIGHUP it stops them, and fails with the status 128 plus
 * that signal. Should this process be killed, the system kills them too. */
bool children_run(const struct child_work *work, struct error *error);

#endif
