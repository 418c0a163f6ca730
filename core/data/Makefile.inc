libcore_a_SOURCES += \
	%D%/dataset.c %D%/dataset.h %D%/dirichlet.c %D%/dirichlet.h %D%/fingerprint.c %D%/partition.c %D%/partition.h \
	%D%/row_set.h %D%/sampler.c %D%/sampler.h
