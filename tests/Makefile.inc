# A CUnit program is tests/unit/main.c and files that define `unit_tests`.
UNIT_MAIN = tests/unit/main.c tests/unit/unit.h
UNIT_LIBS = $(CORE_LIBS) $(CUNIT_LIBS)

include tests/plugins/Makefile.inc
include tests/plugins/flawed/Makefile.inc
include tests/unit/config/Makefile.inc
include tests/unit/datasets/Makefile.inc
include tests/unit/engine/Makefile.inc
include tests/unit/graph/Makefile.inc
include tests/unit/models/Makefile.inc
include tests/unit/net/Makefile.inc
include tests/unit/report/Makefile.inc
include tests/unit/rl/Makefile.inc

check_PROGRAMS += $(UNIT_TESTS)
EXTRA_DIST += tests/run.py tests/e2e tests/fixtures/parquet

check-local: $(check_PROGRAMS) all
	$(PYTHON) $(srcdir)/tests/run.py . $(UNIT_TESTS)
