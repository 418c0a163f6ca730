libcore_a_SOURCES += \
	%D%/event_queue.c %D%/event_queue.h %D%/executors.h %D%/local.c %D%/local.h %D%/pool.c %D%/pool.h \
	%D%/recording.c %D%/recording.h %D%/replay.c %D%/threads.c
