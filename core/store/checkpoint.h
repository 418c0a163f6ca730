/* A checkpoint: JSON metadata, and named parts that are strings of bytes. checkpoint_file.h stores it.
 *
 * One function both saves and loads an object, with ARCHIVE(checkpoint_part(checkpoint, NAME), field), so
 * that the two directions cannot drift apart. A checkpoint is never whole in memory. While saving it only
 * refers to large arrays, and while loading it reads each from its body when asked. */
#pragma once

#include <jansson.h>

#include "core/base/arena.h"
#include "core/base/storage.h"

enum {
    CHECKPOINT_WINDOWS = 4
};

/* A stretch of the body in memory, from which small reads are served. */
struct checkpoint_window {
    char *bytes;
    uint64_t offset, size, last_use;
};

/* Zero-initialize it, to save into. Must not move once it has a part. */
struct checkpoint {
    struct storage reader; /* when loading: reads `body` through the windows */
    struct arena arena;
    json_t *metadata;
    json_t *weights_metadata; /* when saving: the main server's, so that the file can be used as weights; or
                                 NULL */
    bool needs_format_2;      /* when saving: it has something that a reader of format 1 would miss */
    json_t *index;            /* from a part's name to its place in `parts` */
    struct archive **parts;
    uint64_t count, capacity;
    bool loading;
    bool damaged; /* loading has asked for something that it lacks, or could not read it */

    /* When loading. The body is the parts' bytes, one after another. */
    struct storage *body;
    uint64_t body_size, reads;
    const char *header;        /* the JSON text that says where the parts are */
    struct file_storage *file; /* the body, if that is in a file which this checkpoint must close */
    struct checkpoint_window windows[CHECKPOINT_WINDOWS];
    float *stream_buffer; /* STREAM_FLOATS, or NULL until needed */
};

struct archive {
    struct checkpoint *owner;
    const char *name;
    uint64_t offset, size; /* in the body. When saving, `offset` is set with the header */
    uint64_t position;     /* when loading: of the next byte, within the part */

    /* When saving. */
    struct extent *extents; /* where its bytes are, in order */
    uint64_t extent_count, extent_capacity;
    char *copies; /* the bytes that archive_bytes has copied */
    uint64_t copied, copy_capacity;
    uint32_t shards; /* if not 0, the extents are that many shards' stripes, which the file interleaves */
};

/* When saving, a part to add to. When loading, that part from its start. */
struct archive *checkpoint_part(struct checkpoint *checkpoint, const char *format, ...) PRINTF_LIKE(2, 3)
    __attribute__((returns_nonnull));

/* Saves or loads `size` bytes. What is not there loads as zeros, and marks the checkpoint as damaged. */
void archive_bytes(struct archive *part, void *bytes, uint64_t size);

/* As archive_bytes, for a bool. A byte that is neither 0 nor 1 loads as false, and is damage. */
void archive_bool(struct archive *part, void *flag, uint64_t size);

#define ARCHIVE(part, field)                                                                                 \
    _Generic(&(field), bool * : archive_bool, default : archive_bytes)(part, &(field), sizeof(field))

/* As archive_bytes, for an array that may be large. It must stay unchanged until the checkpoint is written.
 */
void archive_array(struct archive *part, void *bytes, uint64_t size);

/* Saves or loads the length of an array that follows. One that is over `limit` loads as 0, and is damage. */
void archive_count(struct archive *part, uint64_t *count, uint64_t limit);

/* Saves or loads a slice of the vector with which the part starts. The slice's floats are in `values` or, if
 * that is NULL, in `storage`. Each shard saves its own, and checkpoint_merge joins them. */
void archive_slice(struct archive *part, const struct slice *slice, float *values, struct storage *storage);

/* Adds each part of a checkpoint that is open for loading to the end of the part of that name. It must stay
 * open until `into` is written. */
void checkpoint_merge(struct checkpoint *into, struct checkpoint *checkpoint);

/* The JSON text that lists the parts, in the checkpoint's memory. It ends the saving, and sets `body_size`.
 */
const char *checkpoint_header(struct checkpoint *checkpoint);

/* After checkpoint_header: gives `size` bytes of a part as the file is to have them, where they lie or else
 * in `into`. NULL on failure. `size` is not 0. */
const void *archive_read(struct archive *part, uint64_t offset, void *into, uint64_t size);

/* Reads from the body. When saving, that has a shard's stripes as they are. */
bool checkpoint_read_body(struct checkpoint *checkpoint, uint64_t offset, void *into, uint64_t size);

/* Makes it ready for loading. `header` and `body` must last as long as it does. Returns the header's fault,
 * or NULL. */
const char *checkpoint_open(struct checkpoint *checkpoint, const char *header, struct storage *body,
                            uint64_t body_size);

/* The fault of a checkpoint that a later release wrote. */
extern const char checkpoint_too_new[];

/* Closes the file once all is loaded, since it takes space on the disk even after it has been replaced. */
void checkpoint_close(struct checkpoint *checkpoint);

void checkpoint_free(struct checkpoint *checkpoint);
