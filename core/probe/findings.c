/* Printing findings. Each line is flushed, since the next check may crash. */
#include "core/probe/findings.h"

#include <string.h>

static void print(const struct findings *found, const char *result, const char *check, const char *reason) {
    fprintf(found->stream, "%-7s %s: %s%s%s\n", result, found->subject, check, *reason ? ": " : "", reason);
    fflush(found->stream);
}

void findings_begin(struct findings *found, const struct plugin *source, const char *key) {
    const char *slash = strrchr(source->name, '/');
    found->subject = arena_printf(&found->arena, "%s `%s`%s%s", plugin_kind_name(source->kind),
                                  slash ? slash + 1 : source->name, key ? " at " : "", key ? key : "");
}

bool findings_note(struct findings *found, const char *check, bool sound) {
    found->checks++;
    found->faults += !sound;
    print(found, sound ? "ok" : "FAULT", check, sound ? "" : found->fault.message);
    found->fault = (struct error){0};
    return sound;
}

void findings_skip(struct findings *found, const char *check, const char *reason) {
    print(found, "skipped", check, reason);
}
