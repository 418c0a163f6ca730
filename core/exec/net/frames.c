/* Cutting messages into frames, and checking and reading the frames that come. */
#include "core/exec/net/frames.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "core/base/minmax.h"

static bool is_small(uint64_t size) {
    return size <= MAX_SMALL_SPAN_BYTES;
}

static const char *decode_header(struct received_message *message, const struct frame *frame,
                                 uint64_t limit) {
    struct message_header *header = &message->header;
    if (frame->size < sizeof *header)
        return "a message with no header";
    memcpy(header, frame->bytes, sizeof *header);
    if (header->count > MAX_SPANS)
        return "a message with too many spans";
    uint64_t total = 0;
    for (uint64_t i = 0; i < MAX_SPANS; i++) {
        if (i >= header->count && header->sizes[i] > 0)
            return "a message whose header has more sizes than spans";
        if (__builtin_add_overflow(total, header->sizes[i], &total) || total > limit)
            return "a message that is larger than the limit";
        message->missing += is_small(header->sizes[i]) ? 0 : header->sizes[i];
    }
    message->span_end = message->missing;
    return frame->size == message_head_bytes(header, header->count)
               ? NULL
               : "a message whose size is not as its header says";
}

static const char *count_large_frame(struct received_message *message, const struct frame *frame) {
    for (; message->missing == message->span_end; message->span++)
        if (!is_small(message->header.sizes[message->span]))
            message->span_end -= message->header.sizes[message->span];
    if (frame->size != min_u64(message->missing - message->span_end, MAX_FRAME_BYTES))
        return "a message whose size is not as its header says";
    message->missing -= frame->size;
    return NULL;
}

const char *received_add(struct received_message *message, struct frame *frame, uint64_t limit) {
    const bool is_first = !message->first;
    *(is_first ? &message->first : &message->last->next) = frame;
    message->last = frame;
    message->wire_bytes += frame->size + FRAME_OVERHEAD_BYTES;
    if (frame->has_more)
        return "a multipart message";
    return is_first ? decode_header(message, frame, limit) : count_large_frame(message, frame);
}

bool received_read(struct received_message *message, void *into, uint64_t size) {
    if (message->taken >= message->header.count || message->header.sizes[message->taken] != size)
        return false;
    if (size > 0 && is_small(size))
        memcpy(into, message->first->bytes + message_head_bytes(&message->header, message->taken), size);
    for (uint64_t done = 0; !is_small(size) && done < size;) {
        struct frame *frame = message->first->next;
        memcpy((char *)into + done, frame->bytes, frame->size);
        done += frame->size;
        message->first->next = frame->next;
        frame->release(frame);
    }
    message->taken++;
    return true;
}

char *received_read_any(struct received_message *message, struct arena *arena, uint64_t *size) {
    *size = message->taken < message->header.count ? message->header.sizes[message->taken] : 0;
    char *bytes = arena_try_alloc(arena, *size + 1, 1);
    return bytes && received_read(message, bytes, *size) ? bytes : NULL;
}

void received_free(struct received_message *message) {
    while (message->first) {
        struct frame *frame = message->first;
        message->first = frame->next;
        frame->release(frame);
    }
    *message = (struct received_message){0};
}

struct send_backlog {
    _Atomic uint64_t count; /* the bytes, and 1 more until it is abandoned */
};

/* A frame that ZeroMQ holds. The fields are atomic since its I/O thread reads them. */
struct queued_frame {
    _Atomic(struct send_backlog *) backlog;
    _Atomic uint64_t size;
    char copy[]; /* empty if the bytes are borrowed */
};

static void *allocate(size_t size) {
    void *memory = malloc(size);
    if (!memory)
        memory_exhausted();
    return memory;
}

struct send_backlog *send_backlog_new(void) {
    struct send_backlog *backlog = allocate(sizeof *backlog);
    atomic_init(&backlog->count, 1);
    return backlog;
}

uint64_t send_backlog_bytes(const struct send_backlog *backlog) {
    return backlog->count - 1;
}

static void send_backlog_subtract(struct send_backlog *backlog, uint64_t count) {
    if (atomic_fetch_sub(&backlog->count, count) == count)
        free(backlog);
}

void send_backlog_abandon(struct send_backlog *backlog) {
    send_backlog_subtract(backlog, 1);
}

static void release_queued(void *bytes, void *hint) {
    struct queued_frame *queued = hint;
    (void)bytes;
    send_backlog_subtract(queued->backlog, queued->size);
    free(queued);
}

static void send_queued(const struct zeromq *zeromq, void *socket, const struct frame *route,
                        struct send_backlog *backlog, struct queued_frame *queued, const void *bytes,
                        uint64_t size) {
    backlog->count += size;
    queued->size = size;
    queued->backlog = backlog;
    zeromq->send(socket, route, bytes, size, release_queued, queued);
}

void frames_send(const struct zeromq *zeromq, void *socket, const struct frame *route,
                 struct send_backlog *backlog, const struct outgoing_message *message) {
    const struct span *spans = message->spans;
    struct message_header header = {
        .kind = message->kind, .number = message->number, .count = message->count};
    for (uint64_t i = 0; i < header.count; i++)
        header.sizes[i] = spans[i].size;
    const uint64_t first_size = message_head_bytes(&header, header.count);
    struct queued_frame *first = allocate(sizeof *first + first_size);
    char *at = mempcpy(first->copy, &header, sizeof header);
    for (uint64_t i = 0; i < header.count; i++)
        if (spans[i].size > 0 && is_small(spans[i].size))
            at = mempcpy(at, spans[i].bytes, spans[i].size);
    send_queued(zeromq, socket, route, backlog, first, first->copy, first_size);

    const bool copies = message->handling == SPANS_COPIED;
    for (uint64_t i = 0; i < header.count; i++) {
        for (uint64_t done = 0; !is_small(spans[i].size) && done < spans[i].size; done += MAX_FRAME_BYTES) {
            const char *bytes = (const char *)spans[i].bytes + done;
            const uint64_t size = min_u64(spans[i].size - done, MAX_FRAME_BYTES);
            struct queued_frame *queued = allocate(sizeof *queued + (copies ? size : 0));
            send_queued(zeromq, socket, route, backlog, queued,
                        copies ? memcpy(queued->copy, bytes, size) : bytes, size);
        }
    }
}
