libcore_a_SOURCES += \
	core/sweep/bars.c core/sweep/bars.h core/sweep/children.c core/sweep/children.h \
	core/sweep/expand.c core/sweep/expand.h core/sweep/folder.c core/sweep/folder.h \
	core/sweep/interval.c core/sweep/interval.h core/sweep/outcome.c core/sweep/outcome.h \
	core/sweep/plan.c core/sweep/plan.h core/sweep/publish.c core/sweep/publish.h \
	core/sweep/ranking.c core/sweep/ranking.h core/sweep/listing.c core/sweep/listing.h \
	core/sweep/prepare.c core/sweep/prepare.h core/sweep/review.c core/sweep/review.h \
	core/sweep/sweep.c core/sweep/sweep.h
