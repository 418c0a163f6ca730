/* report.html: one page of plots, made from run folders alone. It stays small however long the runs were. */
#pragma once

#include "core/report/sections.h"

/* Writes a run's own report, as it goes or at its end. It samples a very long metrics.csv, so that it is
 * prompt, and the page then says so. */
bool report_write(const char *folder, const char *path, struct error *error);

/* Writes the report of one run, or a comparison of several, from every row. Each run needs only its `folder`,
 * which also labels it if `label` is NULL. */
bool report_write_in_full(struct report_run *runs, size_t count, const char *path, struct error *error);
