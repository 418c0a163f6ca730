libcore_a_SOURCES += \
	%D%/arena.c %D%/arena.h %D%/compare.h %D%/csv.c %D%/csv.h %D%/error.c %D%/error.h %D%/files.c %D%/files.h %D%/hash.h \
	%D%/log.c %D%/log.h %D%/minmax.h %D%/prefetch.h %D%/shell.c %D%/shell.h %D%/slice.h %D%/spelling.c \
	%D%/spelling.h %D%/storage.c %D%/storage.h
