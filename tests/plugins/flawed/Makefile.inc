# Plugins with mistakes, for `sspfw plugin check` to find.

check_PROGRAMS += tests/plugins/flawed/cohort.so
tests_plugins_flawed_cohort_so_SOURCES = tests/plugins/flawed/cohort.c
tests_plugins_flawed_cohort_so_LDFLAGS = $(AS_PLUGIN)

check_PROGRAMS += tests/plugins/flawed/crashing.so
tests_plugins_flawed_crashing_so_SOURCES = tests/plugins/flawed/crashing.c
tests_plugins_flawed_crashing_so_LDFLAGS = $(AS_PLUGIN)

check_PROGRAMS += tests/plugins/flawed/dataset.so
tests_plugins_flawed_dataset_so_SOURCES = tests/plugins/flawed/dataset.c
tests_plugins_flawed_dataset_so_LDFLAGS = $(AS_PLUGIN)

check_PROGRAMS += tests/plugins/flawed/model.so
tests_plugins_flawed_model_so_SOURCES = tests/plugins/flawed/model.c
tests_plugins_flawed_model_so_LDFLAGS = $(AS_PLUGIN)

check_PROGRAMS += tests/plugins/flawed/optimizer.so
tests_plugins_flawed_optimizer_so_SOURCES = tests/plugins/flawed/optimizer.c
tests_plugins_flawed_optimizer_so_LDFLAGS = $(AS_PLUGIN)

check_PROGRAMS += tests/plugins/flawed/policy.so
tests_plugins_flawed_policy_so_SOURCES = tests/plugins/flawed/policy.c
tests_plugins_flawed_policy_so_LDFLAGS = $(AS_PLUGIN)

check_PROGRAMS += tests/plugins/flawed/worker.so
tests_plugins_flawed_worker_so_SOURCES = tests/plugins/flawed/worker.c
tests_plugins_flawed_worker_so_LDFLAGS = $(AS_PLUGIN)

check_PROGRAMS += tests/plugins/flawed/transformer.so
tests_plugins_flawed_transformer_so_SOURCES = tests/plugins/flawed/transformer.c
tests_plugins_flawed_transformer_so_LDFLAGS = $(AS_PLUGIN)

EXTRA_DIST += tests/plugins/flawed/endless.h
