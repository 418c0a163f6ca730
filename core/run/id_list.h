/* A list of workers' numbers, for a message. */
#pragma once

#include <stdint.h>

enum {
    LISTED_IDS = 12
};

/* Zero-initialize it. */
struct id_list {
    uint32_t workers[LISTED_IDS];
    uint32_t count;
    char text[256];
};

void id_list_add(struct id_list *list, uint32_t index);

/* "worker 3", "workers 1, 2 and 5", or "workers 0, 1, ... and 988 more". */
const char *id_list_text(struct id_list *list);
