libcore_a_SOURCES += \
	%D%/announcement.c %D%/claim.c %D%/claim.h %D%/deadlock.c %D%/evaluation.c %D%/evaluation.h \
	%D%/exchange.c %D%/exchange.h %D%/final_summary.c %D%/final_summary.h %D%/id_list.c %D%/id_list.h \
	%D%/initial_metrics.c %D%/initial_metrics.h %D%/interim_report.c %D%/interim_report.h %D%/join.c \
	%D%/progress.c %D%/progress.h %D%/recorder.c %D%/recorder.h %D%/results.c %D%/results.h %D%/run.c %D%/run.h \
	%D%/session.c %D%/session.h %D%/shards.c %D%/shards.h %D%/snapshot.c %D%/snapshot.h %D%/summary.c \
	%D%/timing.h %D%/trend.h %D%/weight_shape.c %D%/weight_shape.h %D%/worker_rows.c %D%/worker_rows.h
