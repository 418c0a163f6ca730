/* Printing findings. Each line is flushed, since the next check may crash. */
#include "core/probe/findings.h"

#include <string.h>

static void print(const findings *found, const char *result, const char *check, const char *reason) {
    fprintf(found->stream, "%-7s %s: %s%s%s\n", result, found->subject, check, *reason ? ": " : "", reason);
    fflush(found->stream);
}

void findings_begin(findings *found, const plugin *source, const char *key) {
    const char *slash = strrchr(source->name, '/');
    found->subject = arena_format(&found->memory, "%s `%s`%s%s", plugin_kind_name(source->kind),
                                  slash ? slash + 1 : source->name, key ? " at " : "", key ? key : "");
}

bool findings_note(findings *found, const char *check, bool sound) {
    found->checks++;
    found->faults += !sound;
    print(found, sound ? "ok" : "FAULT", check, sound ? "" : found->fault.message);
    found->fault = (failure){0};
    return sound;
}

void findings_skip(findings *found, const char *check, const char *reason) {
    print(found, "skipped", check, reason);
}
