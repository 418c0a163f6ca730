libcore_a_SOURCES += \
	%D%/delay.c %D%/delay.h %D%/keys.c %D%/schedule.c %D%/schedule.h %D%/settings.c %D%/settings.h \
	%D%/target.c %D%/target.h
