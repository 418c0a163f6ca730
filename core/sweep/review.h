/* Reports, after the fact, on any mixture of runs and sweeps. */
#ifndef CORE_SWEEP_REVIEW_H
#define CORE_SWEEP_REVIEW_H

#include "core/base/error.h"

#include <stddef.h>

/* One folder gives its own report, and several a comparison, to which a sweep adds the median run of each
 * combination that it shows. A `path` of NULL is report.html in the one folder, or else in the working one.
 */
bool report_on_folders(const char *const *folders, size_t count, const char *path, struct error *error);

#endif
