libcore_a_SOURCES += \
	%D%/accumulator.c %D%/accumulator.h %D%/auc.c %D%/auc.h %D%/elements.c %D%/elements.h %D%/evaluator.c \
	%D%/evaluator.h %D%/groups.c %D%/groups.h %D%/layout.c %D%/layout.h %D%/loss.c %D%/loss.h \
	%D%/mapped_tables.c %D%/mapped_tables.h %D%/model.c %D%/model.h %D%/optimizer.c %D%/optimizer.h \
	%D%/patterns.c %D%/patterns.h %D%/score_list.c %D%/score_list.h %D%/scores.c %D%/scores.h %D%/softmax.c \
	%D%/softmax.h %D%/sources.c %D%/sources.h %D%/spare_copy.c %D%/spare_copy.h %D%/sparse_view.c \
	%D%/sparse_view.h %D%/vector.c %D%/vector.h %D%/weights.c %D%/weights.h %D%/working_set.c \
	%D%/working_set.h
