/* Loading more rows than fit in memory. A spill is a host whose `allocate` gives parts of a mapped temporary
 * file, so the same code loads the rows with it and without. */
#pragma once

#include "plugins/datasets/common/buffer.h"

enum {
    SPILL_RESIDENT_BYTES = 8 << 20, /* the file's pages are released whenever so many have been used */
    MAX_SPILL_SEGMENTS = 40
};

/* A mapped part of the file. Each is at least twice as large as the one before. */
struct spill_segment {
    char *start;
    uint64_t offset, bytes;
};

struct spill {
    sspfw_host host; /* passes every call but `allocate` on to `outer` */
    const sspfw_host *outer;
    const char *folder; /* of the file, for messages */
    int descriptor;
    struct spill_segment segments[MAX_SPILL_SEGMENTS];
    uint32_t segment_count;
    uint64_t used;          /* bytes of the last segment */
    uint64_t touched;       /* bytes since the pages were last released */
    struct buffer messages; /* all that was logged: each a digit for its level, its text and a zero byte */
};

/* `descriptor` is an empty file, which the spill closes. The spill must not move. */
void spill_start(struct spill *spill, const sspfw_host *outer, const char *folder, int descriptor);

/* Frees all that its host has allocated. */
void spill_stop(struct spill *spill);

/* The functions below take any host, but not the copy that a task has. */

bool is_spilling(const sspfw_host *host);

/* Tells a spill that about so many bytes of its memory were read or written. No task may be running. */
void spill_touch(const sspfw_host *host, uint64_t bytes);

/* Gives memory that is needed only while loading: from a spill, or else from the heap. It need not be zeroed.
 * One task at a time may call this. NULL on failure. */
void *spill_allocate(const sspfw_host *host, size_t bytes);

/* With a spill, moves the contents of a buffer there. The buffer must not grow afterwards. */
bool spill_move(const sspfw_host *host, struct buffer *buffer);

/* Frees memory unless it is a spill's. */
void spill_free(const sspfw_host *host, void *memory);
