libcore_a_SOURCES += \
	%D%/background.c %D%/background.h %D%/clock.h %D%/interrupt.c %D%/interrupt.h %D%/limits.c %D%/limits.h \
	%D%/parallel.c %D%/parallel.h %D%/processes.c %D%/processes.h %D%/signal_stack.h %D%/sync.c %D%/sync.h
