/* The pieces of messages. */
#include "plugins/datasets/common/messages.h"

#include <stdio.h>
#include <string.h>
#include <utf8proc.h>

enum {
    EXCERPT_BYTES = 48
};

bool refuse_unreadable(const sspfw_host *host, const char *path, int code) {
    char reason[128];
    return refuse(host, "%s: cannot read it: %s", path, strerror_r(code, reason, sizeof reason));
}

struct phrase excerpt_of_bytes(const char *text, size_t length) {
    struct phrase excerpt = {{0}};
    size_t used = 0;
    for (ssize_t size = 0; used < length && used < EXCERPT_BYTES; used += (size_t)size) {
        int32_t character = 0;
        size = utf8proc_iterate((const uint8_t *)text + used, (ssize_t)(length - used), &character);
        size = size < 1 ? 1 : size;
        memcpy(excerpt.text + used, character < ' ' ? "?" : text + used, (size_t)size);
    }
    if (used < length)
        memcpy(excerpt.text + used, "...", sizeof "...");
    return excerpt;
}

struct phrase excerpt_of(const char *text) {
    return excerpt_of_bytes(text, strnlen(text, 2 * (size_t)EXCERPT_BYTES));
}

struct phrase counted(uint64_t count, const char *noun) {
    struct phrase phrase;
    snprintf(phrase.text, sizeof phrase.text, "%" PRIu64 " %s%s", count, noun, count == 1 ? "" : "s");
    return phrase;
}

void name_list_add(struct name_list *list, const char *name, uint32_t limit) {
    const size_t used = strlen(list->text), room = sizeof list->text - used;
    if (list->count < limit)
        snprintf(list->text + used, room, "%s`%s`", used ? ", " : "", excerpt_of(name).text);
    else if (list->count == limit)
        snprintf(list->text + used, room, " ...");
    list->count++;
}
