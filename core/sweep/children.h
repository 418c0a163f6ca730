/* Runs copies of this program, several at once, and leaves none behind. */
#pragma once

#include "core/base/error.h"

#include <stddef.h>

struct child_command {
    const char *arguments[8]; /* the program's name, its arguments, and then NULL */
    const char *log;          /* the file for the child's standard output and error */
};

struct child_tasks {
    size_t count, at_once;
    /* If either of these fails, all children are stopped. The first is called just before child `index`
     * starts. */
    bool (*prepare)(void *context, size_t index, struct child_command *command, struct error *error);
    /* The second is called with waitpid's status when a child ends, unless it had to be stopped. */
    bool (*ended)(void *context, size_t index, int wait_status, struct error *error);
    void *context;
};

/* Returns when all children have ended. On SIGINT, SIGTERM, SIGHUP, SIGUSR2 or SIGXCPU it stops them, and
 * fails with the status 128 plus that signal. If this process is killed, the system kills them too. */
bool children_run(const struct child_tasks *tasks, struct error *error);
