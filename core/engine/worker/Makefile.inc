libcore_a_SOURCES += \
	%D%/client.c %D%/client.h %D%/compression.c %D%/compression.h %D%/plugin_handles.c %D%/plugin_worker.c \
	%D%/plugin_worker.h %D%/replica.c %D%/thread_context.c %D%/thread_context.h %D%/trainer.c %D%/worker.c \
	%D%/worker.h
