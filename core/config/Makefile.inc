libcore_a_SOURCES += \
	%D%/check.c %D%/check.h %D%/config.h %D%/convert.c %D%/describe.c %D%/node.c %D%/node.h %D%/override.c \
	%D%/read.c %D%/scalar.c %D%/text.c %D%/text.h %D%/write.c
