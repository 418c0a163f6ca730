/* Naming workers in a message. */
#ifndef CORE_EXEC_ROSTER_H
#define CORE_EXEC_ROSTER_H

#include <stdint.h>

enum {
    ROSTER_NAMES = 12
};

/* Start it as {0}. */
struct roster {
    uint32_t workers[ROSTER_NAMES];
    uint32_t count;
    char text[256];
};

void roster_add(struct roster *names, uint32_t index);

/* "worker 3", "workers 1, 2 and 5", or "workers 0, 1, ... and 988 more". */
const char *roster_text(struct roster *names);

#endif
