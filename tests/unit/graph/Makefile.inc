UNIT_TESTS += tests/unit/graph_test

tests_unit_graph_test_SOURCES = $(UNIT_MAIN) %D%/graph_test.c %D%/mistakes_test.c %D%/multiplier_test.c \
	%D%/pytorch_test.c %D%/random_graph.c %D%/random_graph.h %D%/random_test.c %D%/subject.c %D%/subject.h \
	tests/unit/models/harness.c tests/unit/models/harness.h
tests_unit_graph_test_LDADD = $(UNIT_LIBS)
tests_unit_graph_test_LDFLAGS = -Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=posix_memalign,--wrap=mmap

EXTRA_DIST += tests/fixtures/graph
