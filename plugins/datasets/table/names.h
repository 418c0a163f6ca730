/* Column names, which are compared without regard to letter case, blanks and underscores. */
#pragma once

#include "plugins/datasets/common/vocabulary.h"

/* Start it as {.host = host}. Names that compare equal share a number. */
struct name_set {
    const sspfw_host *host;
    struct vocabulary folded;
    struct buffer scratch;
};

/* Gives the name's number, or NO_WORD on failure. */
uint32_t names_add(struct name_set *names, const char *name);

/* Gives the name's number, or NO_WORD if it is not in the set. */
uint32_t names_find(struct name_set *names, const char *name);

void names_free(struct name_set *names);

/* The ways in which a column is matched, in the order in which they are tried. */
enum match_rule {
    EXACT_NAME,
    FOLDED_NAME,
    POSITION,
    MATCH_RULES
};

/* Counts the columns with exactly the wanted name, else nearly that name, else at that position from 1. Sets
 * *position to the last of them. */
bool names_select(const sspfw_host *host, const char *const *names, uint32_t width, const char *wanted,
                  uint32_t *position, uint32_t *matches);
