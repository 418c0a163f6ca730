/* What a page says of each run after its curves: roles, queues, servers, workers and the timeline. */
#ifndef CORE_REPORT_DETAILS_H
#define CORE_REPORT_DETAILS_H

#include "core/report/sections.h"

/* For a page of one run. `losses` has a curve for each named server, up to SHOWN_SERVERS. */
bool run_details_write(struct page *page, const struct report_run *run, const struct curve *losses,
                       struct error *error);

bool comparison_details_write(struct page *page, const struct run_set *set, struct error *error);

#endif
