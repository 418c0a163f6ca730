UNIT_TESTS += tests/unit/kernels_test tests/unit/models_test

tests_unit_kernels_test_SOURCES = $(UNIT_MAIN) tests/unit/models/kernels_test.c
tests_unit_kernels_test_LDADD = $(UNIT_LIBS)

tests_unit_models_test_SOURCES = $(UNIT_MAIN) tests/unit/models/models_test.c tests/unit/models/pytorch_test.c \
	tests/unit/models/harness.c tests/unit/models/harness.h
tests_unit_models_test_LDADD = $(UNIT_LIBS)

EXTRA_DIST += tests/fixtures/models
