UNIT_TESTS += tests/unit/base_test
tests_unit_base_test_SOURCES = $(UNIT_MAIN) tests/unit/engine/base_test.c
tests_unit_base_test_LDADD = $(UNIT_LIBS)

UNIT_TESTS += tests/unit/conditions_test
tests_unit_conditions_test_SOURCES = $(UNIT_MAIN) tests/unit/engine/conditions_test.c \
	tests/unit/engine/conditions_harness.h $(DATASET_HARNESS)
tests_unit_conditions_test_LDADD = $(UNIT_LIBS) $(ZLIB_LIBS)

UNIT_TESTS += tests/unit/dirichlet_test
tests_unit_dirichlet_test_SOURCES = $(UNIT_MAIN) tests/unit/engine/dirichlet_test.c
tests_unit_dirichlet_test_LDADD = $(UNIT_LIBS)

UNIT_TESTS += tests/unit/disk_order_test
tests_unit_disk_order_test_SOURCES = $(UNIT_MAIN) tests/unit/engine/disk_order_test.c
tests_unit_disk_order_test_LDADD = $(UNIT_LIBS)

UNIT_TESTS += tests/unit/engine_test
tests_unit_engine_test_SOURCES = $(UNIT_MAIN) tests/unit/engine/engine_test.c
tests_unit_engine_test_LDADD = $(UNIT_LIBS)

UNIT_TESTS += tests/unit/limits_test
tests_unit_limits_test_SOURCES = $(UNIT_MAIN) tests/unit/engine/limits_test.c $(DATASET_HARNESS)
tests_unit_limits_test_LDADD = $(UNIT_LIBS) $(ZLIB_LIBS)

UNIT_TESTS += tests/unit/sparse_memory_test
tests_unit_sparse_memory_test_SOURCES = $(UNIT_MAIN) tests/unit/engine/sparse_memory_test.c
tests_unit_sparse_memory_test_LDADD = $(UNIT_LIBS)

UNIT_TESTS += tests/unit/store_test
tests_unit_store_test_SOURCES = $(UNIT_MAIN) tests/unit/engine/store_test.c $(DATASET_HARNESS)
tests_unit_store_test_LDADD = $(UNIT_LIBS) $(ZLIB_LIBS)

UNIT_TESTS += tests/unit/wire_test
tests_unit_wire_test_SOURCES = $(UNIT_MAIN) tests/unit/engine/wire_test.c
tests_unit_wire_test_LDADD = $(UNIT_LIBS)

EXTRA_DIST += tests/fixtures/training
