/* Finding the valid name that is nearest to a mistyped one. */
#ifndef CORE_BASE_SPELLING_H
#define CORE_BASE_SPELLING_H

#include <stdbool.h>
#include <stddef.h>

/* Start it as {.word = mistyped}, offer each valid name, then read `nearest`: NULL if none was offered. */
typedef struct {
    const char *word;
    const char *nearest;
    size_t distance;
} spelling;

void spelling_offer(spelling *search, const char *name);

/* Whether `nearest` is so near that it was probably meant. */
bool spelling_is_close(const spelling *search);

#endif
