/* The form of a row, as an sspfw_data describes it. */
#pragma once

#include <jansson.h>
#include <sspfw/data.h>

#include "core/base/arena.h"

/* What is wrong with a description of rows, or NULL. */
const char *row_format_problem(const sspfw_data *row_format);

json_t *row_format_to_json(const sspfw_data *row_format);

/* Gives false if `stored` is no valid description of rows. The classes' names point into it. */
bool row_format_from_json(sspfw_data *row_format, struct arena *arena, json_t *stored);

/* The entries of each sparse row, if they are fields; or 0. */
static inline uint64_t field_count(const sspfw_data *row_format) {
    return row_format->categorical_fields + row_format->numeric_fields;
}

/* Whether rows have tokens, or a class for each position. */
static inline bool is_sequence(const sspfw_data *row_format) {
    return row_format->vocabulary || row_format->positions;
}

/* Whether rows are windows on a text, whose targets are taken to be the inputs one position later. */
static inline bool predicts_next_token(const sspfw_data *row_format) {
    return row_format->vocabulary == row_format->outputs && row_format->positions == row_format->features;
}

/* The positions in one row. A row with a single class, or with regression targets, has one. */
static inline uint64_t row_positions(const sspfw_data *row_format) {
    return row_format->positions ? row_format->positions : 1;
}

/* Floats of target in one row. */
static inline uint64_t target_width(const sspfw_data *row_format) {
    return row_format->task == SSPFW_CLASSIFICATION ? row_positions(row_format) : row_format->outputs;
}

static inline double target_scale(const sspfw_data *row_format) {
    return row_format->task == SSPFW_REGRESSION && row_format->target_scale != 0 ? row_format->target_scale
                                                                                 : 1;
}
