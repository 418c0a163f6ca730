libcore_a_SOURCES += \
	%D%/client_state.c %D%/config_changes.c %D%/config_changes.h %D%/dispatcher_state.c %D%/fingerprints.c \
	%D%/fingerprints.h %D%/plugin_worker_state.c %D%/population_state.c %D%/resumption.c %D%/resumption.h \
	%D%/server_state.c %D%/state.h %D%/statistics_state.c %D%/trained.c %D%/trained.h %D%/worker_state.c
