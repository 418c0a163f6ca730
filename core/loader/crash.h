/* Naming the plugin that crashed, before the process dies. It costs nothing until then. */
#ifndef CORE_LOADER_CRASH_H
#define CORE_LOADER_CRASH_H

#include "core/loader/loader.h"

/* Where the handler runs, since a thread's own stack may have overflowed. */
struct crash_stack {
    _Alignas(64) char bytes[64 << 10];
};

/* Handles the fatal signals that nothing else handles, a sanitizer for one. Call it once, from main. */
void crash_watch(void);

/* For any other thread that calls plugins. Without it, only an overflow of its stack goes unnamed. `room`
 * must last until the thread ends, and may be a local of its first function. */
void crash_watch_thread(struct crash_stack *room);

/* Remembers where an open plugin's code lies. Not for two threads at once. */
void crash_note_plugin(const struct plugin *opened);

#endif
