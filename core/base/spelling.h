/* Finding the valid name that is nearest to a mistyped one. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Start it as {.word = mistyped}, offer each valid name, then read `nearest`: NULL if none was offered. */
struct spelling {
    const char *word;
    const char *nearest;
    size_t distance;
};

void spelling_offer(struct spelling *search, const char *name);

/* Whether `nearest` is so near that it was probably meant. */
bool spelling_is_close(const struct spelling *search);
