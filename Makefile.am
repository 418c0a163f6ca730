# One build with no recursion. Each folder lists its own files in a Makefile.inc.

# Contraction is off so that a loop gives the same bits on every instruction set. Kernels turn it on.
AM_CFLAGS = -std=c11 -fPIC -fvisibility=hidden -pthread -ffp-contract=off -fno-math-errno -Wall -Wextra
AM_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir) -I$(srcdir)/include \
	-DINSTALLED_PROGRAMS='"$(bindir)"' -DINSTALLED_PLUGINS='"$(plugindir)"' \
	$(YAML_CFLAGS) $(JANSSON_CFLAGS) $(XXHASH_CFLAGS) $(ZLIB_CFLAGS) $(ARCHIVE_CFLAGS) $(UTF8PROC_CFLAGS) \
	$(OPENBLAS_CFLAGS) $(CUNIT_CFLAGS)

# Plugins are linked as programs with -shared, which needs no libtool.
plugindir = $(libdir)/sspfw
AS_PLUGIN = -shared -Wl,--as-needed
%.so: AM_LDFLAGS = $(AS_PLUGIN)

CORE_LIBS = libcore.a $(KERNEL_LIBS) $(YAML_LIBS) $(JANSSON_LIBS) $(XXHASH_LIBS) $(UTF8PROC_LIBS)

bin_PROGRAMS =
plugin_PROGRAMS =
check_PROGRAMS =
EXTRA_PROGRAMS =
noinst_LIBRARIES = libcore.a
libcore_a_SOURCES =
EXTRA_DIST = .clang-format .clang-tidy .gitignore .mypy.ini bootstrap
CLEANFILES =

# configure stops tidying up when it cannot remove `core`, which it takes for a core dump.
DISTCLEANFILES = confdefs.h

# The CUnit programs, which `make check` runs.
UNIT_TESTS =

pkginclude_HEADERS = include/sspfw/data.h include/sspfw/dataset.h include/sspfw/graph.h \
	include/sspfw/model.h include/sspfw/optimizer.h include/sspfw/plugin.h include/sspfw/policy.h include/sspfw/random.h \
	include/sspfw/worker.h

include core/base/Makefile.inc
include core/os/Makefile.inc
include core/loader/Makefile.inc
include core/store/Makefile.inc
include core/settings/Makefile.inc
include core/data/Makefile.inc
include core/kernels/Makefile.inc
include core/graph/Makefile.inc
include core/graph/operators/Makefile.inc
include core/model/Makefile.inc
include core/engine/job/Makefile.inc
include core/engine/server/Makefile.inc
include core/engine/worker/Makefile.inc
include core/engine/setup/Makefile.inc
include core/engine/checkpoint/Makefile.inc
include core/run/Makefile.inc
include core/exec/Makefile.inc
include core/exec/sim/Makefile.inc
include core/exec/net/Makefile.inc
include core/exec/cluster/Makefile.inc
include core/exec/serve/Makefile.inc
include core/cli/Makefile.inc
include core/config/Makefile.inc
include core/install/Makefile.inc
include core/kit/Makefile.inc
include core/probe/Makefile.inc
include core/python/Makefile.inc
include core/report/Makefile.inc
include core/sweep/Makefile.inc
include examples/rl/Makefile.inc
include plugins/datasets/Makefile.inc
include plugins/models/Makefile.inc
include plugins/models/torch/Makefile.inc
include plugins/optimizers/Makefile.inc
include plugins/policies/Makefile.inc
include tests/Makefile.inc
include tests/bench/Makefile.inc
include tests/slurm/Makefile.inc
include tests/soak/Makefile.inc
