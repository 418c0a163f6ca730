EXTRA_DIST += tests/bench/bench.py tests/bench/benchmarks.py tests/bench/measure.py tests/bench/workloads.py \
	tests/bench/peer_sgemm.py tests/bench/peer_torch.py tests/bench/peer_wabbit.py

# make bench BENCH="linear mlp --repeats 5 --seconds 10"
.PHONY: bench
bench: all
	@$(PYTHON) -B $(srcdir)/tests/bench/bench.py --program ./sspfw $(BENCH)
