EXTRA_DIST += plugins/optimizers/moments.h plugins/optimizers/options.h

plugin_PROGRAMS += plugins/adagrad.so
plugins_adagrad_so_SOURCES = plugins/optimizers/adagrad.c
plugins_adagrad_so_LDFLAGS = $(AS_PLUGIN)

plugin_PROGRAMS += plugins/adam.so
plugins_adam_so_SOURCES = plugins/optimizers/adam.c
plugins_adam_so_LDFLAGS = $(AS_PLUGIN)

plugin_PROGRAMS += plugins/adamw.so
plugins_adamw_so_SOURCES = plugins/optimizers/adamw.c
plugins_adamw_so_LDFLAGS = $(AS_PLUGIN)

plugin_PROGRAMS += plugins/ftrl.so
plugins_ftrl_so_SOURCES = plugins/optimizers/ftrl.c
plugins_ftrl_so_LDFLAGS = $(AS_PLUGIN)

plugin_PROGRAMS += plugins/rmsprop.so
plugins_rmsprop_so_SOURCES = plugins/optimizers/rmsprop.c
plugins_rmsprop_so_LDFLAGS = $(AS_PLUGIN)

plugin_PROGRAMS += plugins/sgd.so
plugins_sgd_so_SOURCES = plugins/optimizers/sgd.c
plugins_sgd_so_LDFLAGS = $(AS_PLUGIN)
