/* Prints the line of each check. Every line is flushed, since the next check may crash. */
#include "core/probe/checks.h"

#include <string.h>

static void print(const struct findings *findings, const char *result, const char *check,
                  const char *reason) {
    watchdog_stop(); /* a slow reader of the output is no fault of a plugin */
    fprintf(findings->stream, "%-7s %s: %s%s%s\n", result, findings->subject, check, *reason ? ": " : "",
            reason);
    fflush(findings->stream);
    watchdog_reset();
}

void findings_begin(struct findings *findings, const struct plugin *plugin, const char *key) {
    const char *slash = strrchr(plugin->name, '/');
    findings->subject = arena_printf(&findings->arena, "%s `%s`%s%s", plugin_kind_name(plugin->kind),
                                     slash ? slash + 1 : plugin->name, key ? " at " : "", key ? key : "");
}

bool findings_record(struct findings *findings, const char *check, bool ok) {
    findings->checks++;
    findings->faults += !ok;
    print(findings, ok ? "ok" : "FAULT", check, ok ? "" : findings->fault.message);
    findings->fault = (struct error){0};
    return ok;
}

void findings_skip(struct findings *findings, const char *check, const char *reason) {
    print(findings, "skipped", check, reason);
}

void findings_inconclusive(struct findings *findings, const char *check, const char *reason) {
    findings->checks++;
    print(findings, "inconclusive", check, reason);
}
