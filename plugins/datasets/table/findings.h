/* Messages about the columns of the training file. Each kind is given once, however many columns it fits. */
#pragma once

#include "plugins/datasets/table/layout.h"

enum finding_kind {
    FOUND_SPACED_NUMBERS,
    FOUND_NUMBERS_IN_TEXT,
    FOUND_DATES,
    FOUND_IDS,
    FOUND_UNITS,
    FOUND_SIMILAR_VALUES,
    FOUND_MOSTLY_MISSING,
    FOUND_HASHED, /* This kind and the later ones are notes; the earlier ones are warnings. */
    FOUND_WHOLE_NUMBER_IDS,
    FOUND_ALL_RARE,
    FOUND_EMPTY,
    FOUND_CONSTANT,
    FINDING_KINDS
};

/* Start it as {0}. */
struct findings {
    struct {
        char first[768];         /* the message about the first column */
        struct name_list others; /* the further columns */
    } by_kind[FINDING_KINDS];
};

/* The message continues a sentence whose subject is the column. */
void findings_add(struct findings *findings, enum finding_kind kind, const struct layout *layout,
                  uint32_t index, const char *format, ...) __attribute__((format(printf, 5, 6)));

void findings_report(const struct findings *findings, const sspfw_host *host, const char *path);
