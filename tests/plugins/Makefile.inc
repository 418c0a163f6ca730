# Plugins for the tests. Those in broken/ cannot be loaded, so they are kept off the search path.
check_PROGRAMS += tests/plugins/blocks.so tests/plugins/broken/incomplete.so \
	tests/plugins/broken/library.so tests/plugins/broken/newer.so tests/plugins/every_option.so \
	tests/plugins/faulty_model.so tests/plugins/faulty_policy.so tests/plugins/faulty_worker.so \
	tests/plugins/idle_model.so tests/plugins/puppet.so tests/plugins/ratings.so tests/plugins/row_counter.so \
	tests/plugins/shared_global.so tests/plugins/stopping.so tests/plugins/unit_steps.so \
	tests/plugins/tagged.so tests/plugins/two_tokens.so
check_PROGRAMS += tests/plugins/editing_policy.so tests/plugins/skipping_model.so
check_PROGRAMS += tests/plugins/own_metrics.so
check_PROGRAMS += tests/plugins/described.so
EXTRA_DIST += tests/plugins/scaled.cpp tests/plugins/every_call.c

tests_plugins_blocks_so_SOURCES = tests/plugins/blocks.c
tests_plugins_broken_incomplete_so_SOURCES = tests/plugins/broken/incomplete.c
tests_plugins_broken_library_so_SOURCES = tests/plugins/broken/library.c
tests_plugins_broken_newer_so_SOURCES = tests/plugins/broken/newer.c
tests_plugins_described_so_SOURCES = tests/plugins/described.c
tests_plugins_editing_policy_so_SOURCES = tests/plugins/editing_policy.c
tests_plugins_every_option_so_SOURCES = tests/plugins/every_option.c
tests_plugins_faulty_model_so_SOURCES = tests/plugins/faulty_model.c
tests_plugins_faulty_policy_so_SOURCES = tests/plugins/faulty_policy.c
tests_plugins_faulty_worker_so_SOURCES = tests/plugins/faulty_worker.c
tests_plugins_row_counter_so_SOURCES = tests/plugins/row_counter.c
tests_plugins_idle_model_so_SOURCES = tests/plugins/idle_model.c
# It has the first revision, so that `make bench` can give it to the build of an earlier release too.
tests_plugins_idle_model_so_CPPFLAGS = -I$(srcdir)/tests/compat/1/include $(AM_CPPFLAGS)
tests_plugins_own_metrics_so_SOURCES = tests/plugins/own_metrics.c
tests_plugins_puppet_so_SOURCES = tests/plugins/puppet.c
tests_plugins_ratings_so_SOURCES = tests/plugins/ratings.c
tests_plugins_shared_global_so_SOURCES = tests/plugins/shared_global.c
tests_plugins_skipping_model_so_SOURCES = tests/plugins/skipping_model.c
tests_plugins_stopping_so_SOURCES = tests/plugins/stopping.c
tests_plugins_tagged_so_SOURCES = tests/plugins/tagged.c
tests_plugins_two_tokens_so_SOURCES = tests/plugins/two_tokens.c
tests_plugins_unit_steps_so_SOURCES = tests/plugins/unit_steps.c

check_PROGRAMS += tests/plugins/periodic.so
tests_plugins_periodic_so_SOURCES = tests/plugins/periodic.c

check_PROGRAMS += tests/plugins/embedding_bag.so
tests_plugins_embedding_bag_so_SOURCES = tests/plugins/embedding_bag.c

# The dataset `parquet` as a build without DuckDB has it.
check_PROGRAMS += tests/plugins/broken/parquet.so
tests_plugins_broken_parquet_so_SOURCES = plugins/datasets/parquet/parquet.c plugins/datasets/parquet/without_duckdb.c
tests_plugins_broken_parquet_so_LDADD = $(TABLE_LIBS)
