UNIT_TESTS += tests/unit/config_test
tests_unit_config_test_SOURCES = $(UNIT_MAIN) \
	tests/unit/config/check_test.c tests/unit/config/expect.c tests/unit/config/fixture.c \
	tests/unit/config/fixture.h tests/unit/config/fuzz_config.c tests/unit/config/read_test.c \
	tests/unit/config/suite.c tests/unit/config/suite.h tests/unit/config/write_test.c
tests_unit_config_test_LDADD = $(UNIT_LIBS)
