# The code that the bundled models share. The tuned kernels are compiled once for each width of vector.
NN_TUNED = plugins/nn/kernels/vector_ops.c plugins/nn/kernels/multiply.c \
	plugins/nn/kernels/winograd_transforms.c
NN_TUNED_FLAGS = $(AM_CFLAGS) -ffp-contract=fast

# In the order for linking: each uses only those after it.
NN_LIBS = plugins/nn/libnn.a
if X86_64
NN_LIBS += plugins/nn/libavx512.a plugins/nn/libavx2.a
endif
NN_LIBS += plugins/nn/libbaseline.a
noinst_LIBRARIES += $(NN_LIBS)

plugins_nn_libnn_a_SOURCES = \
	plugins/nn/bands.c plugins/nn/bands.h plugins/nn/batch_norm.c plugins/nn/buffers.c plugins/nn/build.c \
	plugins/nn/direct.c plugins/nn/filter.c plugins/nn/filter.h \
	plugins/nn/network.h plugins/nn/options.c plugins/nn/options.h plugins/nn/run.c \
	plugins/nn/sparse.c plugins/nn/sparse.h plugins/nn/step.h plugins/nn/weightless.c plugins/nn/winograd.c \
	plugins/nn/kernels/choose.c plugins/nn/kernels/kernels.h plugins/nn/kernels/openblas.c \
	plugins/nn/kernels/reference.c

plugins_nn_libavx512_a_SOURCES = $(NN_TUNED)
plugins_nn_libavx512_a_CFLAGS = $(NN_TUNED_FLAGS) -DVECTOR_BYTES=64 -mavx512f -mfma

plugins_nn_libavx2_a_SOURCES = $(NN_TUNED)
plugins_nn_libavx2_a_CFLAGS = $(NN_TUNED_FLAGS) -DVECTOR_BYTES=32 -mavx2 -mfma

plugins_nn_libbaseline_a_SOURCES = plugins/nn/kernels/vector_ops.c plugins/nn/kernels/product.c \
	plugins/nn/kernels/product.h plugins/nn/kernels/winograd_transforms.c plugins/nn/kernels/vector.h
plugins_nn_libbaseline_a_CFLAGS = $(NN_TUNED_FLAGS)
if !X86_64
plugins_nn_libbaseline_a_SOURCES += plugins/nn/kernels/multiply.c
endif
