# The tuned kernels are compiled once for each width of vector. A short loop is fetched faster from the start
# of a cache line.
TUNED_FLAGS = $(AM_CFLAGS) -ffp-contract=fast -falign-loops=64
KERNEL_LIBS =
if X86_64
KERNEL_LIBS += %D%/libavx512.a %D%/libavx2.a
endif
KERNEL_LIBS += %D%/libbaseline.a
noinst_LIBRARIES += $(KERNEL_LIBS)

VECTOR_OPS = %D%/elementwise.c %D%/images.c %D%/matrices.c %D%/sequences.c %D%/vector_ops.c \
	%D%/winograd_transforms.c
TUNED_PRODUCT = %D%/multiply.c %D%/skip_zeros.c %D%/tile.h

core_kernels_libavx512_a_SOURCES = $(VECTOR_OPS) $(TUNED_PRODUCT)
core_kernels_libavx512_a_CFLAGS = $(TUNED_FLAGS) -DVECTOR_BYTES=64 -mavx512f -mfma

core_kernels_libavx2_a_SOURCES = $(VECTOR_OPS) $(TUNED_PRODUCT)
core_kernels_libavx2_a_CFLAGS = $(TUNED_FLAGS) -DVECTOR_BYTES=32 -mavx2 -mfma

core_kernels_libbaseline_a_SOURCES = $(VECTOR_OPS) %D%/product.c %D%/product.h %D%/tuned.h \
	%D%/vector.h %D%/vector_math.h
core_kernels_libbaseline_a_CFLAGS = $(TUNED_FLAGS)
if !X86_64
core_kernels_libbaseline_a_SOURCES += $(TUNED_PRODUCT)
endif

libcore_a_SOURCES += %D%/choose.c %D%/kernels.h %D%/multiplier.c %D%/multiplier.h %D%/openblas.c \
	%D%/reference.c
