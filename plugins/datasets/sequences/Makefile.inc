plugin_PROGRAMS += plugins/text.so
plugins_text_so_SOURCES = \
	plugins/datasets/sequences/text.c plugins/datasets/sequences/windows.c plugins/datasets/sequences/windows.h
plugins_text_so_LDFLAGS = $(AS_PLUGIN)
plugins_text_so_LDADD = $(DATASET_LIBS)

plugin_PROGRAMS += plugins/tokens.so
plugins_tokens_so_SOURCES = \
	plugins/datasets/sequences/tokens.c plugins/datasets/sequences/windows.c plugins/datasets/sequences/windows.h
plugins_tokens_so_LDFLAGS = $(AS_PLUGIN)
plugins_tokens_so_LDADD = $(DATASET_LIBS)
