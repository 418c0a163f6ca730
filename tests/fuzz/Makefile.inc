FUZZ_TARGETS = tests/fuzz/checkpoint.c tests/fuzz/csv_pieces.c tests/fuzz/datasets.c tests/fuzz/results.c \
	tests/fuzz/conditions.c tests/fuzz/network.c tests/fuzz/served.c tests/fuzz/served_process.c \
	tests/fuzz/served_process.h tests/fuzz/targets.c tests/fuzz/targets.h $(DATASET_HARNESS)

UNIT_TESTS += tests/fuzz/mutation_test
tests_fuzz_mutation_test_SOURCES = $(UNIT_MAIN) tests/fuzz/mutation_test.c $(FUZZ_TARGETS)
tests_fuzz_mutation_test_LDADD = $(UNIT_LIBS) $(ZLIB_LIBS)

# Only tests/fuzz/run builds these, in a tree of its own that it configures for clang.
EXTRA_PROGRAMS += tests/fuzz/fuzzer
tests_fuzz_fuzzer_SOURCES = tests/fuzz/libfuzzer.c $(FUZZ_TARGETS)
tests_fuzz_fuzzer_LDFLAGS = -fsanitize=fuzzer
tests_fuzz_fuzzer_LDADD = $(CORE_LIBS) $(ZLIB_LIBS)
fuzz-programs: tests/fuzz/fuzzer plugins/cifar.so plugins/csv.so plugins/idx.so plugins/libsvm.so plugins/npz.so \
	plugins/linear.so plugins/mlp.so plugins/synthetic.so plugins/text.so plugins/tokens.so \
	plugins/asgd.so plugins/diloco.so plugins/fedbuff.so plugins/fm.so plugins/losp.so plugins/model_server.so \
	plugins/net.so plugins/scaffold.so plugins/ssp.so plugins/sync_avg.so plugins/adam.so plugins/sgd.so \
	tests/plugins/puppet.so

fuzz:
	env -u MAKEFLAGS $(srcdir)/tests/fuzz/run

.PHONY: fuzz fuzz-programs
EXTRA_DIST += tests/fuzz/run
