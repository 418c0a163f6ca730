UNIT_TESTS += tests/unit/report_test
tests_unit_report_test_SOURCES = $(UNIT_MAIN) tests/unit/report/report_test.c
tests_unit_report_test_LDADD = $(UNIT_LIBS)

UNIT_TESTS += tests/unit/worker_rows_test
tests_unit_worker_rows_test_SOURCES = $(UNIT_MAIN) tests/unit/report/worker_rows_test.c
tests_unit_worker_rows_test_LDADD = $(UNIT_LIBS)
