plugin_PROGRAMS += plugins/adagrad.so plugins/adam.so plugins/adamw.so plugins/ftrl.so plugins/rmsprop.so \
	plugins/sgd.so
EXTRA_DIST += plugins/optimizers/moments.h plugins/optimizers/options.h

plugins_adagrad_so_SOURCES = plugins/optimizers/adagrad.c
plugins_adagrad_so_LDFLAGS = $(AS_PLUGIN)
plugins_adam_so_SOURCES = plugins/optimizers/adam.c
plugins_adam_so_LDFLAGS = $(AS_PLUGIN)
plugins_adamw_so_SOURCES = plugins/optimizers/adamw.c
plugins_adamw_so_LDFLAGS = $(AS_PLUGIN)
plugins_ftrl_so_SOURCES = plugins/optimizers/ftrl.c
plugins_ftrl_so_LDFLAGS = $(AS_PLUGIN)
plugins_rmsprop_so_SOURCES = plugins/optimizers/rmsprop.c
plugins_rmsprop_so_LDFLAGS = $(AS_PLUGIN)
plugins_sgd_so_SOURCES = plugins/optimizers/sgd.c
plugins_sgd_so_LDFLAGS = $(AS_PLUGIN)
