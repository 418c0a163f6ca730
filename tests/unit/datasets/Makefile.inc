DATASET_HARNESS = tests/unit/datasets/harness.c tests/unit/datasets/harness.h
DATASET_TEST = $(UNIT_MAIN) $(DATASET_HARNESS) tests/unit/datasets/example.c tests/unit/datasets/example.h

UNIT_TESTS += tests/unit/csv_test
tests_unit_csv_test_SOURCES = $(DATASET_TEST) tests/unit/datasets/csv_test.c
tests_unit_csv_test_LDADD = $(UNIT_LIBS) $(ZLIB_LIBS)

UNIT_TESTS += tests/unit/csv_forms_test
tests_unit_csv_forms_test_SOURCES = $(DATASET_TEST) tests/unit/datasets/csv_forms_test.c
tests_unit_csv_forms_test_LDADD = $(UNIT_LIBS) $(ZLIB_LIBS)

UNIT_TESTS += tests/unit/csv_parallel_test
tests_unit_csv_parallel_test_SOURCES = $(DATASET_TEST) tests/unit/datasets/csv_parallel_test.c
tests_unit_csv_parallel_test_LDADD = $(UNIT_LIBS) $(ZLIB_LIBS)

UNIT_TESTS += tests/unit/table_test
tests_unit_table_test_SOURCES = $(DATASET_TEST) tests/unit/datasets/table_test.c
tests_unit_table_test_LDADD = $(UNIT_LIBS) $(ZLIB_LIBS)

UNIT_TESTS += tests/unit/images_test
tests_unit_images_test_SOURCES = $(DATASET_TEST) tests/unit/datasets/images_test.c
tests_unit_images_test_LDADD = $(UNIT_LIBS) $(ZLIB_LIBS)

UNIT_TESTS += tests/unit/libsvm_test
tests_unit_libsvm_test_SOURCES = $(DATASET_TEST) tests/unit/datasets/libsvm_test.c
tests_unit_libsvm_test_LDADD = $(UNIT_LIBS) $(ZLIB_LIBS)

UNIT_TESTS += tests/unit/npz_test
tests_unit_npz_test_SOURCES = $(DATASET_TEST) tests/unit/datasets/npz_test.c
tests_unit_npz_test_LDADD = $(UNIT_LIBS) $(ZLIB_LIBS)

UNIT_TESTS += tests/unit/synthetic_test
tests_unit_synthetic_test_SOURCES = $(DATASET_TEST) tests/unit/datasets/synthetic_test.c
tests_unit_synthetic_test_LDADD = $(UNIT_LIBS) $(ZLIB_LIBS)

EXTRA_DIST += tests/data

include tests/fuzz/Makefile.inc
