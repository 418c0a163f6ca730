/* The staleness histogram and the table of workers. */
#ifndef CORE_REPORT_STALENESS_H
#define CORE_REPORT_STALENESS_H

#include "core/report/page.h"
#include "core/report/summary.h"

void histogram_write(struct page *page, const struct server_summary *summary, int height);

/* With over `limit` workers it lists the two extremes, by mean staleness. */
void write_workers(struct page *page, const struct server_summary *summary, size_t limit);

#endif
