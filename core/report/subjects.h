/* Which of the workers' metrics and the servers' losses a page has room for. */
#ifndef CORE_REPORT_SUBJECTS_H
#define CORE_REPORT_SUBJECTS_H

#include "core/report/sections.h"

enum {
    SHOWN_METRICS = 12,
    SHOWN_SERVERS = 8
};

struct name_list {
    const char *names[SHOWN_METRICS];
    size_t count;
    bool truncated; /* some found no room */
};

/* Up to `most` of the metrics that some run reported, the target's first. */
struct name_list metrics_to_plot(const struct run_set *set, size_t most);

/* Up to `most` of the named servers. */
struct name_list servers_to_plot(const struct run_set *set, size_t most);

#endif
