libcore_a_SOURCES += \
	%D%/attention.c %D%/bands.c %D%/bands.h %D%/channel_norm.c %D%/convolution.h %D%/create.c %D%/create.h \
	%D%/custom.c %D%/direct.c %D%/elementwise.c %D%/embedding.c %D%/ends.c %D%/filter.c %D%/layer_norm.c \
	%D%/matmul.c %D%/operators.h %D%/pooling.c %D%/recurrent.c %D%/shapes.c %D%/softmax.c %D%/tensors.c \
	%D%/winograd.c
