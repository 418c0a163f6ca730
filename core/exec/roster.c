/* A list of workers as a phrase. */
#include "core/exec/roster.h"

#include <stdio.h>

void roster_add(struct roster *names, uint32_t index) {
    if (names->count < ROSTER_NAMES)
        names->workers[names->count] = index;
    names->count++;
}

const char *roster_text(struct roster *names) {
    char *at = names->text;
    const char *end = at + sizeof names->text;
    at += snprintf(at, (size_t)(end - at), "worker%s", names->count == 1 ? "" : "s");
    for (uint32_t i = 0; i < names->count && i < ROSTER_NAMES; i++)
        at += snprintf(at, (size_t)(end - at), "%s %u",
                       i == 0                  ? ""
                       : i + 1 == names->count ? " and"
                                               : ",",
                       names->workers[i]);
    if (names->count > ROSTER_NAMES)
        snprintf(at, (size_t)(end - at), " and %u more", names->count - ROSTER_NAMES);
    return names->text;
}
