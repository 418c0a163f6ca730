include plugins/nn/Makefile.inc

plugin_PROGRAMS += plugins/linear.so
plugins_linear_so_SOURCES = plugins/models/linear.c
plugins_linear_so_LDFLAGS = $(AS_PLUGIN)
plugins_linear_so_LDADD = $(NN_LIBS)
