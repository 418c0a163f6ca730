/* Saving each chart of a page as an SVG file that stands alone. */
#pragma once

#include "core/report/page.h"

/* Saves and frees a page. After NAME.html it writes the charts to the folder NAME-plots, and removes those
 * that an earlier page left there. A chart that cannot be saved gets only a warning. */
bool page_close(struct page *page);
