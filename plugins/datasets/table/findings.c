/* Collecting the messages about columns. */
#include "plugins/datasets/table/findings.h"

#include <stdarg.h>
#include <stdio.h>

enum {
    COLUMNS_SHOWN = 12
};

void findings_add(struct findings *findings, enum finding_kind kind, const struct layout *layout,
                  uint32_t index, const char *format, ...) {
    char *first = findings->by_kind[kind].first;
    if (*first) {
        char position[16];
        snprintf(position, sizeof position, "%u", index + 1);
        const char *name = layout->columns[index].name;
        name_list_add(&findings->by_kind[kind].others, *name ? name : position, COLUMNS_SHOWN);
        return;
    }
    const size_t room = sizeof findings->by_kind[kind].first,
                 used = (size_t)snprintf(first, room, "%s ", column_label(layout, index).text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(first + used, room - used, format, arguments);
    va_end(arguments);
}

void findings_report(const struct findings *findings, const sspfw_host *host, const char *path) {
    for (uint32_t kind = 0; kind < FINDING_KINDS; kind++) {
        const uint32_t level = kind < FOUND_HASHED ? SSPFW_WARNING : SSPFW_NOTE;
        const char *first = findings->by_kind[kind].first;
        const struct name_list *others = &findings->by_kind[kind].others;
        if (others->count)
            host->log(host, level, "%s: %s. Likewise %s: %s", path, first,
                      counted(others->count, "more column").text, others->text);
        else if (*first)
            host->log(host, level, "%s: %s", path, first);
    }
}
