/* The fuzz targets for what the ZeroMQ connections read: the frames of messages, and join files. */
#include "core/exec/net/frames.h"
#include "core/exec/net/key_file.h"
#include "tests/fuzz/targets.h"

#include <stdlib.h>

enum {
    MESSAGE_LIMIT = 1 << 20,
    HAS_MORE = 1 << 23 /* in the three bytes before a frame */
};

static void release(struct frame *frame) {
    free(frame);
}

/* The spans of a whole message are within the limit, and have the bytes of its frames, less the header's. */
static void read_whole(struct received_message *message) {
    struct arena arena = {0};
    uint64_t in_frames = 0, in_spans = 0, size = 0;
    for (const struct frame *frame = message->first; frame; frame = frame->next)
        in_frames += frame->size;
    for (uint64_t i = 0; i < message->header.count; i++, in_spans += size)
        if (!received_read_any(message, &arena, &size))
            abort();
    if (in_spans > MESSAGE_LIMIT || in_spans + sizeof message->header != in_frames)
        abort();
    arena_free(&arena);
    received_free(message);
}

/* Three bytes give each frame's size. Its first bytes follow, up to 255, and zeros make up the rest. */
bool fuzz_frames(const uint8_t *bytes, size_t size) {
    struct received_message message = {0};
    const char *fault = NULL;
    for (size_t at = 0; !fault && at + 3 <= size;) {
        const uint32_t prefix = bytes[at] | (uint32_t)bytes[at + 1] << 8 | (uint32_t)bytes[at + 2] << 16;
        const size_t frame_size = prefix % (2 * MAX_FRAME_BYTES);
        at += 3;
        size_t given = frame_size < UINT8_MAX ? frame_size : UINT8_MAX;
        given = given < size - at ? given : size - at;
        struct frame *frame = calloc(1, sizeof *frame + frame_size);
        if (!frame)
            abort();
        *frame = (struct frame){memcpy(frame + 1, bytes + at, given), frame_size, prefix & HAS_MORE, NULL,
                                release};
        at += given;
        fault = received_add(&message, frame, MESSAGE_LIMIT);
        if (!fault && message.missing == 0)
            read_whole(&message);
    }
    const bool accepted = !fault && !message.first;
    received_free(&message);
    return accepted;
}

/* An accepted address has a port, and nothing that would make ZeroMQ read it as more than a host. */
bool fuzz_join_file(const uint8_t *bytes, size_t size) {
    struct key_file keys;
    if (key_file_decode(&keys, KEYS_TO_JOIN, (const char *)bytes, size))
        return false;
    const size_t length = strnlen(keys.address.host, sizeof keys.address.host);
    if (!keys.address.port || length == 0 || length == sizeof keys.address.host ||
        strpbrk(keys.address.host, ";/* "))
        abort();
    return true;
}
