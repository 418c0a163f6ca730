libcore_a_SOURCES += \
	%D%/dry_run.c %D%/memory_estimate.c %D%/memory_estimate.h %D%/memory_needs.c %D%/memory_needs.h \
	%D%/policies.c %D%/roles.c %D%/servers.c %D%/setup.c %D%/setup.h %D%/stages.h
