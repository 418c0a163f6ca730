/* Between text and tokens. A token stands for its class's label; a label such as <0xE9>, for that one byte.
 * If the classes have no labels, the text is their numbers with spaces between. */
#pragma once

#include <sspfw/data.h>
#include <stdio.h>

#include "core/base/arena.h"

/* Takes the longest label that fits, again and again. NULL with an error. */
int32_t *tokens_from_text(const sspfw_data *row_format, const char *text, uint64_t *count,
                          struct arena *arena, struct error *error);

/* The token of a line end if there is one, and else 0. */
int32_t line_end_token(const sspfw_data *row_format);

/* Set the first three fields, and zero the others. */
struct token_writer {
    const sspfw_data *row_format;
    FILE *stream;
    bool terminal; /* write control characters and invalid UTF-8 as \xNN, and end the last line */
    bool within_line;
    uint8_t pending[4]; /* the bytes of a character that is not yet complete */
    size_t pending_count;
};

void token_writer_put(struct token_writer *writer, int32_t token);
void token_writer_finish(struct token_writer *writer);
