bin_PROGRAMS += sspfw
sspfw_LDADD = $(CORE_LIBS)
sspfw_SOURCES = \
	%D%/arguments.c %D%/check.c %D%/cli.h %D%/eval.c %D%/generate.c %D%/launch.c %D%/main.c \
	%D%/plugin.c %D%/predict.c %D%/prepare.c %D%/report.c %D%/run.c %D%/schema.c %D%/sweep.c \
	%D%/token_text.c %D%/token_text.h
