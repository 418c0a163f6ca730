/* A folder with a plugin that already works, for an author to start from. */
#pragma once

#include "core/base/arena.h"

#include <stdio.h>

/* A file of core/kit/templates, which the build embeds in the program. */
struct kit_template {
    const char *path; /* from that folder, as in "model/config.yaml" */
    const char *text; /* @NAME@ and @HEADERS@ in it are to be filled in */
};

/* The list ends with an entry that has no path. */
extern const struct kit_template kit_templates[];

/* What `plugin new` was asked for. */
struct scaffold {
    const char *kind, *name;
    bool hand_written; /* a model with its own forward and backward passes, in place of a graph */
};

/* Makes the folder `name` in the working directory, for a plugin of the kind that `kind` names. If anything
 * of that name is there, it is refused. A failure leaves nothing behind. */
bool scaffold_make(struct arena *arena, const struct scaffold *scaffold, struct error *error);

/* Writes the commands that build and try what scaffold_make made. */
void scaffold_advise(FILE *stream, struct arena *arena, const struct scaffold *scaffold);
