/* A folder with a plugin that already works, for an author to start from. */
#ifndef CORE_KIT_SCAFFOLD_H
#define CORE_KIT_SCAFFOLD_H

#include "core/base/arena.h"

#include <stdio.h>

/* Makes the folder `name` in the working directory, for a plugin of the kind that `kind` names. If anything
 * of that name is there, it is refused. A failure leaves nothing behind. */
bool scaffold_make(struct arena *arena, const char *kind, const char *name, struct error *error);

/* Writes the commands that build and try what scaffold_make made. */
void scaffold_advise(FILE *stream, struct arena *arena, const char *kind, const char *name);

#endif
