libcore_a_SOURCES += \
	%D%/admission.c %D%/host.c %D%/host.h %D%/hosting.c %D%/serving.h %D%/process_log.c %D%/requests.c %D%/serve.c \
	%D%/serve.h %D%/shares.c %D%/work.c
