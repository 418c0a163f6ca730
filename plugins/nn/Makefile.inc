# The code that the bundled models share. The tuned kernels are compiled once for each width of vector.
NN_TUNED = plugins/nn/kernels/maps.c plugins/nn/kernels/tiles.c
NN_TUNED_FLAGS = $(AM_CFLAGS) -ffp-contract=fast
NN_LIBS = plugins/nn/libnn.a plugins/nn/libvector16.a

noinst_LIBRARIES += plugins/nn/libnn.a plugins/nn/libvector16.a
plugins_nn_libnn_a_SOURCES = \
	plugins/nn/bands.c plugins/nn/bands.h plugins/nn/batch_norm.c plugins/nn/build.c plugins/nn/convolution.c \
	plugins/nn/options.c plugins/nn/options.h plugins/nn/network.h plugins/nn/run.c \
	plugins/nn/sparse.c plugins/nn/sparse.h plugins/nn/step.h plugins/nn/weightless.c \
	plugins/nn/kernels/choose.c plugins/nn/kernels/kernels.h plugins/nn/kernels/openblas.c \
	plugins/nn/kernels/product.c plugins/nn/kernels/product.h plugins/nn/kernels/reference.c \
	plugins/nn/kernels/vector.h
plugins_nn_libvector16_a_SOURCES = plugins/nn/kernels/maps.c
plugins_nn_libvector16_a_CFLAGS = $(NN_TUNED_FLAGS)

if X86_64
NN_LIBS += plugins/nn/libvector32.a plugins/nn/libvector64.a
noinst_LIBRARIES += plugins/nn/libvector32.a plugins/nn/libvector64.a
plugins_nn_libvector32_a_SOURCES = $(NN_TUNED)
plugins_nn_libvector32_a_CFLAGS = $(NN_TUNED_FLAGS) -DVECTOR_BYTES=32 -mavx2 -mfma
plugins_nn_libvector64_a_SOURCES = $(NN_TUNED)
plugins_nn_libvector64_a_CFLAGS = $(NN_TUNED_FLAGS) -DVECTOR_BYTES=64 -mavx512f -mfma
else
plugins_nn_libvector16_a_SOURCES += plugins/nn/kernels/tiles.c
endif
