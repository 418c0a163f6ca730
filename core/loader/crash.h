/* Naming the plugin that crashed, before the process dies. */
#pragma once

#include <stdbool.h>

/* Installs a handler for each fatal signal that has none. Call it once, from main. Other threads that call
 * plugins need signal_stack_install. */
void crash_watch(void);

/* Records where the code of a library from dlopen lies. `kind` must be a constant. Not thread-safe. */
void crash_note_plugin(void *library, const char *kind, const char *name, const char *path, bool bundled);

struct running_plugin {
    const char *kind, *name;
    bool bundled;
    char function[256]; /* "" if the library has no symbol for it */
};

/* Finds the innermost plugin on the calling thread's stack, if there is one. Safe in a signal handler. */
bool crash_find_running_plugin(struct running_plugin *plugin);
