/* The part of a report that shows how its runs were configured. */
#ifndef CORE_REPORT_CONFIGS_H
#define CORE_REPORT_CONFIGS_H

#include "core/report/sections.h"

/* The first run's config.yaml, after a table of the settings in which the runs differ. A file that cannot be
 * read gets a note. */
void config_section_write(struct page *page, const struct run_set *set);

/* False also if the run's config cannot be read. */
bool configs_have_dataset(const char *folder);

#endif
