/* The fast path of records.c, for a line with no quote, no backslash, and no blank at an end of a cell. */
#pragma once

#include "plugins/datasets/csv/records.h"

/* If the reader's current line is such a one, this makes it the cells of an empty row, and sets *split. */
bool plain_split(const struct line_reader *lines, char delimiter, struct record *row, bool *split);
