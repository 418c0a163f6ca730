libcore_a_SOURCES += \
	core/report/bands.c core/report/bands.h core/report/plots.c core/report/plots.h core/report/worker_rows.c \
	core/report/axis.c core/report/axis.h core/report/chart.c core/report/chart.h core/report/configs.c \
	core/report/curves.c core/report/curves.h core/report/details.c core/report/histogram.c \
	core/report/json.c core/report/json.h core/report/lines.c core/report/page.c core/report/page.h \
	core/report/report.c core/report/report.h core/report/rows.c core/report/rows.h \
	core/report/process_history.c core/report/process_history.h core/report/processes.c \
	core/report/sections.c core/report/sections.h core/report/summary.c core/report/summary.h \
	core/report/table.c core/report/table.h core/report/text.c core/report/text.h core/report/timeline.c
