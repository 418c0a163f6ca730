/* Errors, warnings and notes of the bundled datasets, and the pieces that they are made of. */
#pragma once

#include <inttypes.h>
#include <sspfw/dataset.h>
#include <stdbool.h>

/* These report an error to the host and give false. They are macros, so that static analysis sees that. */
#define refuse(host, ...) ((host)->fail(host, __VA_ARGS__), refused())
#define refuse_option(host, name, ...) ((host)->fail_at(host, sspfw_get(host, name), __VA_ARGS__), refused())
#define refuse_line(host, path, line, format, ...)                                                           \
    refuse(host, "%s:%" PRIu64 ": " format, path, line, ##__VA_ARGS__)

#define log_note(host, ...) (host)->log(host, SSPFW_NOTE, __VA_ARGS__)
#define log_warning(host, ...) (host)->log(host, SSPFW_WARNING, __VA_ARGS__)

static inline bool refused(void) {
    return false;
}

static inline int32_t status_of(bool succeeded) {
    return succeeded ? SSPFW_OK : SSPFW_FAILED;
}

/* Fails because a file or a folder cannot be read. `code` is an errno. */
bool refuse_unreadable(const sspfw_host *host, const char *path, int code);

/* Whether the rows must be as in the first release, because it began this run. */
static inline bool reads_as_revision_1(const sspfw_host *host) {
    return host->revision < 2;
}

/* A short piece of a message. It is returned by value, so its `.text` can go straight to a `%s`. */
struct phrase {
    char text[80];
};

/* The start of some text from a file, with `?` for each byte that cannot be shown. */
struct phrase excerpt_of_bytes(const char *text, size_t length);
struct phrase excerpt_of(const char *text);

/* A number with its noun: "1 row", "2 rows". */
struct phrase counted(uint64_t count, const char *noun);

/* Names for a message: "`a`, `b` ...". Start it as {0}. */
struct name_list {
    uint64_t count;
    char text[16 * sizeof(struct phrase)];
};

/* Counts the name, and adds it to the text if it is among the first `limit`, which is at most 12. */
void name_list_add(struct name_list *list, const char *name, uint32_t limit);
