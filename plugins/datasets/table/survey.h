/* A first look at the cells of the training files, from which the roles and the decimal marks follow. */
#pragma once

#include "plugins/datasets/table/table.h"

enum survey_depth {
    SURVEY_ALL,
    SURVEY_UNTIL_NUMBER, /* for a column that is known to be text */
    SURVEY_NOTHING
};

struct column_survey {
    enum survey_depth depth; /* set by the caller */
    const char *first_word;
    bool words_differ;

    /* An estimate of the distinct whole numbers, up to some thousands. 0 if any number is negative or has a
     * decimal mark. */
    uint32_t whole_numbers;
};

/* Fills in the survey of each column of the layout, and counts the kinds of its cells in its binding. */
bool survey_columns(struct table *table, struct column_survey *surveys);

/* Whether a numeric column is more likely to identify things than to measure them. */
bool survey_suggests_ids(const struct column_survey *survey, const char *name);
