libcore_a_SOURCES += \
	core/report/axis.c core/report/axis.h core/report/chart.c core/report/chart.h \
	core/report/configs.c core/report/configs.h core/report/curves.c core/report/curves.h \
	core/report/details.c core/report/details.h core/report/document.c core/report/document.h \
	core/report/lines.c core/report/lines.h core/report/page.c core/report/page.h \
	core/report/report.c core/report/report.h core/report/rows.c core/report/rows.h \
	core/report/sections.c core/report/sections.h core/report/staleness.c core/report/staleness.h \
	core/report/subjects.c core/report/subjects.h core/report/tallies.c core/report/tallies.h \
	core/report/summary.c core/report/summary.h core/report/table.c core/report/table.h \
	core/report/text.c core/report/text.h core/report/timeline.c core/report/timeline.h

include core/sweep/Makefile.inc
