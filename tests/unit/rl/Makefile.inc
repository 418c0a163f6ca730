UNIT_TESTS += tests/unit/rl_test
tests_unit_rl_test_SOURCES = $(UNIT_MAIN) tests/unit/rl/rl_test.c
tests_unit_rl_test_LDADD = $(UNIT_LIBS)

EXTRA_DIST += tests/fixtures/rl
