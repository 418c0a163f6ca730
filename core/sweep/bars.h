/* A sweep's main chart: a bar with its interval for each combination, of the figure that ranks them. */
#ifndef CORE_SWEEP_BARS_H
#define CORE_SWEEP_BARS_H

#include "core/report/page.h"
#include "core/sweep/ranking.h"

/* As part of a page. */
void bars_write(struct page *page, const struct ranking *ranking);

/* As an SVG file of its own. */
bool bars_write_svg(const struct ranking *ranking, const char *path, struct error *error);

#endif
