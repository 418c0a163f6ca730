# The code that the bundled models share.
noinst_LIBRARIES += plugins/nn/libnn.a
plugins_nn_libnn_a_SOURCES = plugins/nn/loss.c plugins/nn/loss.h plugins/nn/sparse.c plugins/nn/sparse.h
NN_LIBS = plugins/nn/libnn.a
