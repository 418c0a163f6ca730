/* The lines of a text file as UTF-8, however it is encoded and whatever ends its lines. */
#ifndef DATASETS_COMMON_LINES_H
#define DATASETS_COMMON_LINES_H

#include "plugins/datasets/common/source.h"

#include <iconv.h>

enum {
    MAX_LINE_BYTES = 256 << 20,
    LINE_PADDING = 16 /* so many bytes may be read past the end of a line */
};

struct line_reader {
    struct source source;
    const char *line; /* the current one, ended by a zero byte; NULL after the last */
    size_t length;
    uint64_t number; /* from 1 */

    const char *encoding; /* what it turned out to be in, or NULL for UTF-8 */
    const char *legacy;
    bool wide; /* UTF-16 or UTF-32, which is converted by the block and not by the line */
    iconv_t converter;
    bool has_converter, ended;
    struct buffer text;    /* what has been read */
    size_t next;           /* where the next line starts in it */
    struct buffer staging; /* wide text before conversion, or a legacy line after it */
};

/* A line that is not UTF-8 is taken to be in the encoding `legacy`, or left as it is if that is NULL. */
bool lines_open(struct line_reader *reader, const sspfw_host *host, const char *path, const char *legacy);

/* Moves to the next line. */
bool lines_next(struct line_reader *reader);

/* Fine on a zeroed reader. */
void lines_close(struct line_reader *reader);

#endif
