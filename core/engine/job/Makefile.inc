libcore_a_SOURCES += \
	%D%/budget.c %D%/budget.h %D%/criterion.c %D%/criterion.h %D%/job.h %D%/message.h %D%/placement.h \
	%D%/row_lists.c %D%/row_lists.h %D%/specs.h %D%/wire.c %D%/wire.h
