libcore_a_SOURCES += \
	%D%/block_shuffle.c %D%/block_shuffle.h %D%/by_class.c %D%/by_class.h %D%/churn.c %D%/churn.h \
	%D%/class_weights.c %D%/class_weights.h %D%/conditions.c %D%/conditions.h %D%/conditions_file.c \
	%D%/conditions_file.h %D%/dataset.c %D%/dataset.h %D%/dirichlet.c %D%/dirichlet.h %D%/disk_partition.c \
	%D%/disk_partition.h %D%/fingerprint.c %D%/partition.c %D%/partition.h %D%/partition_file.c \
	%D%/partition_file.h %D%/reading.c %D%/reading.h %D%/row_format.c %D%/row_format.h %D%/row_set.h \
	%D%/sampler.c %D%/sampler.h %D%/survey.c %D%/survey.h %D%/unseen.c %D%/unseen.h
