/* What a page says of each run after its curves: roles, queues, servers, workers and the timeline. */
#ifndef CORE_REPORT_DETAILS_H
#define CORE_REPORT_DETAILS_H

#include "core/report/sections.h"

/* For a page of one run. `losses` has a curve for each named server, up to SHOWN_SERVERS. */
bool details_of_one(page *out, const shown_run *run, const curve *losses, failure *error);

bool details_of_many(page *out, const run_set *set, failure *error);

#endif
