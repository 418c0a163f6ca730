/* The timeline of who computed and who waited, from the start of a run's trace.csv. */
#ifndef CORE_REPORT_TIMELINE_H
#define CORE_REPORT_TIMELINE_H

#include "core/report/page.h"
#include "core/report/summary.h"

enum {
    TIMELINE_WORKERS = 16
};

/* Shows the first `workers`, at most TIMELINE_WORKERS, for long enough that they average `pushes` each. With
 * roles it shows only those that push, and not their waiting, which the trace does not tell. */
bool timeline_write(struct page *page, const char *folder, const struct run_summary *summary, size_t workers,
                    size_t pushes, struct error *error);

/* For timelines of runs with no roles, with roles, or both. */
void timeline_legend(struct page *page, bool without_roles, bool with_roles);

#endif
