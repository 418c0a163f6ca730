libcore_a_SOURCES += \
	core/sweep/bars.c core/sweep/children.c core/sweep/children.h core/sweep/expand.c \
	core/sweep/folder.c core/sweep/folder.h core/sweep/outcome.c core/sweep/outcome.h core/sweep/plan.c \
	core/sweep/plan.h core/sweep/prepare.c core/sweep/prepare.h core/sweep/ranking.c \
	core/sweep/ranking.h core/sweep/report.c core/sweep/results.c core/sweep/results.h \
	core/sweep/statistics.c core/sweep/statistics.h core/sweep/sweep.c core/sweep/sweep.h core/sweep/tables.c
