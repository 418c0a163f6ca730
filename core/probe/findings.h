/* The lines that `sspfw plugin check` prints. A check is a function that fills in a `failure`:
 *
 *     findings_note(found, "bounds", check_bounds(subject, &found->fault));
 */
#pragma once

#include "core/loader/loader.h"

/* Start it with only its stream. */
struct findings {
    FILE *stream;
    struct arena arena;
    const char *subject;
    struct error fault; /* of the check that is under way */
    uint32_t checks, faults;
};

/* The next lines are about this plugin. `key` says where in the config it is, and may be NULL. */
void findings_begin(struct findings *found, const struct plugin *source, const char *key);

/* Prints the line of a check, and clears its fault. Returns `sound`. */
bool findings_note(struct findings *found, const char *check, bool sound);

void findings_skip(struct findings *found, const char *check, const char *reason);
