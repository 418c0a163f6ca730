/* The tables of a run's roles and queues, and of its workers' metrics. */
#ifndef CORE_REPORT_TALLIES_H
#define CORE_REPORT_TALLIES_H

#include "core/report/page.h"
#include "core/report/summary.h"

/* Each table has at most `limit` rows, and is left out if it would have none. */
void write_statistics(struct page *page, const struct run_summary *run, size_t limit);

#endif
