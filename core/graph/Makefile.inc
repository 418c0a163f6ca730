libcore_a_SOURCES += \
	%D%/build.c %D%/build.h %D%/graph.h %D%/plan.c %D%/run.c %D%/simplify.c %D%/strided.c %D%/strided.h
