/* Writing and reading events.bin. */
#include "core/store/events.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

enum {
    FORMAT = 2,
    KIND_BITS = 3,
    LONGEST_EVENT = 32,
    MAX_HEADER_BYTES = 1 << 20
};
static const char magic[] = "sspfw events\n";

/* Seven bits a byte, lowest first; the top bit says that more follow. */
static void put(struct event_writer *log, uint64_t number) {
    for (; number >= 0x80; number >>= 7)
        log->buffer[log->used++] = (unsigned char)(number | 0x80);
    log->buffer[log->used++] = (unsigned char)number;
}

static bool get(FILE *stream, uint64_t *number) {
    *number = 0;
    for (int shift = 0; shift < 64; shift += 7) {
        const int byte = getc_unlocked(stream);
        if (byte == EOF)
            return false;
        *number |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return true;
    }
    return false;
}

bool events_flush(struct event_writer *log, struct error *error) {
    fwrite(log->buffer, 1, log->used, log->file.stream);
    log->used = 0;
    return output_flush(&log->file, error);
}

static bool put_header(struct event_writer *log, const json_t *header, struct error *error) {
    put(log, json_dumpb(header, NULL, 0, JSON_COMPACT));
    if (!events_flush(log, error))
        return false;
    json_dumpf(header, log->file.stream, JSON_COMPACT);
    return output_flush(&log->file, error);
}

static bool get_header(struct event_reader *log) {
    uint64_t length = 0;
    if (!get(log->stream, &length) || length > MAX_HEADER_BYTES)
        return false;
    struct arena scratch = {0};
    char *text = arena_alloc(&scratch, length, 1);
    json_decref(log->header);
    log->header = json_loadb(text, fread(text, 1, length, log->stream), 0, NULL);
    arena_free(&scratch);
    return json_is_object(log->header);
}

bool events_create(struct event_writer *log, struct file_location location, const json_t *header,
                   struct error *error) {
    log->used = 0;
    if (!output_open_at(&log->file, location, false, error))
        return false;
    fputs(magic, log->file.stream);
    put(log, FORMAT);
    return put_header(log, header, error);
}

bool events_resume(struct event_writer *log, struct file_location location, uint64_t size,
                   const json_t *header, struct error *error) {
    log->used = 0;
    if (!output_continue(&log->file, location, size, error))
        return false;
    /* A log of format 1 is also one of format 2, which is what follows. */
    if (pwrite(fileno(log->file.stream), &(char){FORMAT}, 1, sizeof magic - 1) != 1)
        return fail(error, "cannot write %s: %s", location.path, strerror(errno));
    put(log, EVENT_RESUME);
    return put_header(log, header, error);
}

static bool has_steps(const struct event *event) {
    return event->kind == EVENT_SHORT_PUSH || event->kind == EVENT_STEP || event->kind == EVENT_ABSENT;
}

bool events_add(struct event_writer *log, const struct event *event, struct error *error) {
    put(log, event->worker << KIND_BITS | (event->kind < EVENT_TIME ? event->kind : EVENT_TIME));
    if (event->kind >= EVENT_TIME)
        put(log, event->kind - EVENT_TIME);
    if (event->kind == EVENT_TIME) {
        uint64_t bits = 0;
        memcpy(&bits, &event->time, sizeof bits);
        put(log, bits);
    }
    if (has_steps(event))
        put(log, event->steps);
    if (event->kind == EVENT_END) {
        put(log, event->status);
        put(log, event->evaluations);
        put(log, event->weights_hash);
    }
    return log->used + LONGEST_EVENT <= sizeof log->buffer || events_flush(log, error);
}

bool events_finish(struct event_writer *log, struct error *error) {
    const bool flushed = !log->file.stream || events_flush(log, error);
    return output_close(&log->file, error) && flushed;
}

bool events_open(struct event_reader *log, const char *path, struct error *error) {
    *log = (struct event_reader){.stream = fopen(path, "rbe")};
    if (!log->stream)
        return refuse(error, "cannot read %s: %s%s", path, strerror(errno),
                      errno == ENOENT ? "; a run writes it unless `output.events` is false" : "");
    char start[sizeof magic] = "";
    uint64_t format = 0;
    if (!fread(start, sizeof magic - 1, 1, log->stream) || strcmp(start, magic) != 0 ||
        !get(log->stream, &format))
        return refuse(error, "%s is not an event log, or is cut short at its very start", path);
    if (format < 1 || format > FORMAT)
        return refuse(error, "%s has format %" PRIu64 ", and this sspfw reads formats up to %d", path, format,
                      FORMAT);
    return get_header(log) || refuse(error, "%s is cut short or damaged in its header", path);
}

bool events_next(struct event_reader *log, struct event *event) {
    uint64_t code = 0;
    if (!get(log->stream, &code))
        return false;
    log->count++;
    *event =
        (struct event){.kind = (enum event_kind)(code & ((1 << KIND_BITS) - 1)), .worker = code >> KIND_BITS};
    uint64_t number = 0;
    if (event->kind == EVENT_TIME && !get(log->stream, &number))
        return false;
    event->kind = number < EVENT_KINDS - EVENT_TIME ? (enum event_kind)(event->kind + number) : EVENT_KINDS;
    if (event->kind == EVENT_TIME) {
        const bool whole = get(log->stream, &number);
        memcpy(&event->time, &number, sizeof number);
        return whole;
    }
    if (event->kind == EVENT_RESUME)
        return get_header(log);
    if (event->kind == EVENT_END)
        return get(log->stream, &event->status) && get(log->stream, &event->evaluations) &&
               get(log->stream, &event->weights_hash);
    return !has_steps(event) || get(log->stream, &event->steps);
}

void events_close(struct event_reader *log) {
    if (log->stream)
        fclose(log->stream);
    json_decref(log->header);
    *log = (struct event_reader){0};
}
