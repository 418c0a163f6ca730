/* The lines of a text file as UTF-8, however it is encoded and whatever ends its lines. */
#pragma once

#include "plugins/datasets/common/source.h"

#include <iconv.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum {
    MAX_LINE_BYTES = 256 << 20,
    NO_TIMEOUT = -1,
    LINE_PADDING = 16 /* so many bytes may be read past the end of a line */
};

/* The encoding of text that does not show its own. With no name, the bytes are left as they are. */
struct encoding {
    const char *name; /* as iconv knows it */
    bool whole_file;  /* if false, it applies only to the lines that are not UTF-8 */
};

struct line_reader {
    struct source source;
    const char *line; /* the current line, ended by a zero byte; NULL after the last */
    size_t length;
    uint64_t number; /* of the current line, from 1 */

    /* If a pipe is idle for `timeout_ms`, lines_next sets `timed_out` and gives no line. It can be called
     * again. The timeout starts as NO_TIMEOUT. */
    int timeout_ms;
    bool timed_out;

    struct encoding encoding;
    iconv_t converter; /* NULL as long as no text has needed converting */
    bool ended;
    bool is_utf8;          /* all of `text` is known to be valid UTF-8 */
    struct buffer text;    /* what has been read */
    size_t next;           /* where the next line starts in `text` */
    uint64_t discarded;    /* the bytes that came before `text` */
    struct buffer staging; /* a block before it is converted, or a single line after */
};

bool lines_open(struct line_reader *reader, const sspfw_host *host, const char *path,
                struct encoding encoding);

/* Moves to the next line. */
bool lines_next(struct line_reader *reader);

/* Gives the number of bytes of text before the next line. */
static inline uint64_t lines_offset(const struct line_reader *reader) {
    return reader->discarded + reader->next;
}

/* Gives the text from the next line on, and its size: `wanted` bytes or more, unless the file ends before. It
 * is good until the next line is read. NULL on failure. */
const char *lines_read_ahead(struct line_reader *reader, size_t wanted, size_t *size);

/* Moves past whole lines that were read ahead. */
static inline void lines_skip(struct line_reader *reader, size_t bytes, uint64_t lines) {
    reader->next += bytes;
    reader->number += lines;
}

/* Makes a copy of some lines that another reader has read ahead all that this one reads. It needs that
 * reader's `encoding`, and a source with a host and a path. */
bool lines_use_text(struct line_reader *reader, const char *text, size_t size);

/* Closing a zeroed or closed reader does nothing. */
void lines_close(struct line_reader *reader);

bool utf8_valid(const char *text, size_t length);
