libcore_a_SOURCES += \
	%D%/crash.c %D%/crash.h %D%/instance.c %D%/instance.h %D%/loader.c %D%/loader.h %D%/redzone.c %D%/redzone.h \
	%D%/search.c
