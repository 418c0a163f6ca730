EXTRA_DIST += tests/bench/baseline.py tests/bench/bench.py tests/bench/benchmarks.py tests/bench/measure.py \
	tests/bench/cache.py tests/bench/mpi.py tests/bench/tables.py tests/bench/workloads.py \
	tests/bench/memory.py tests/bench/rank_peak.py tests/bench/serve.py tests/bench/slow_link.py \
	tests/bench/peer_deepfm.py tests/bench/peer_sgemm.py tests/bench/peer_torch.py tests/bench/peer_wabbit.py

if MPI
MPI_BENCH_TOOLS = tests/bench/ping_pong tests/bench/through_relay.so
check_PROGRAMS += tests/bench/ping_pong tests/bench/through_relay.so
tests_bench_through_relay_so_SOURCES = tests/bench/through_relay.c
tests_bench_ping_pong_SOURCES = tests/bench/ping_pong.c
tests_bench_ping_pong_CPPFLAGS = $(AM_CPPFLAGS) $(MPI_CFLAGS)
tests_bench_ping_pong_LDADD = $(MPI_LIBS)
endif

if ZEROMQ
ZEROMQ_PING_PONG = tests/bench/zeromq_ping_pong
check_PROGRAMS += tests/bench/zeromq_ping_pong
tests_bench_zeromq_ping_pong_SOURCES = tests/bench/zeromq_ping_pong.c
tests_bench_zeromq_ping_pong_CPPFLAGS = $(AM_CPPFLAGS) $(ZEROMQ_CFLAGS)
tests_bench_zeromq_ping_pong_LDADD = $(ZEROMQ_LIBS)
endif

# make bench BENCH="linear mlp --repeats 5 --seconds 10"
# make bench BASELINE=/path/to/another/sspfw
.PHONY: bench
bench: all tests/plugins/idle_model.so $(MPI_BENCH_TOOLS) $(ZEROMQ_PING_PONG)
	@$(PYTHON) -B $(srcdir)/tests/bench/bench.py --program ./sspfw $(if $(BASELINE),--baseline "$(BASELINE)") $(BENCH)
