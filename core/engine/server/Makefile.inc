libcore_a_SOURCES += \
	%D%/arguments.h %D%/create.c %D%/dispatcher.c %D%/dispatcher.h %D%/dispatcher_worker.h %D%/divergence.c %D%/divergence.h \
	%D%/metrics.h %D%/monitor.c %D%/monitor.h %D%/population.c %D%/population.h %D%/queue.c %D%/queue.h \
	%D%/server.c %D%/server.h %D%/services.c %D%/shard.c %D%/staleness.c %D%/staleness.h %D%/statistics.h
