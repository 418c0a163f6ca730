libcore_a_SOURCES += \
	%D%/dry_run.c %D%/policies.c %D%/roles.c %D%/servers.c %D%/setup.c %D%/setup.h %D%/stages.h
