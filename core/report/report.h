/* report.html: one page of plots, made from run folders alone. It stays small however long the runs were. */
#ifndef CORE_REPORT_REPORT_H
#define CORE_REPORT_REPORT_H

#include "core/base/error.h"

#include <stddef.h>

/* Writes the report of one run, or a comparison of several. It is quick enough for the end of a run, since it
 * reads only a sample of a very long metrics.csv; the page then says so. */
bool report_write(const char *const *folders, size_t count, const char *path, struct error *error);

/* The same from every row, however long that takes. `labels` may be NULL, as may each of them: a run is then
 * known by its folder. */
bool report_write_in_full(const char *const *folders, const char *const *labels, size_t count,
                          const char *path, struct error *error);

#endif
