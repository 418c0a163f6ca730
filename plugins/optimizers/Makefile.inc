plugin_PROGRAMS += plugins/adagrad.so plugins/adam.so plugins/adamw.so plugins/ftrl.so plugins/rmsprop.so \
	plugins/sgd.so
EXTRA_DIST += plugins/optimizers/moments.h plugins/optimizers/options.h

plugins_adagrad_so_SOURCES = plugins/optimizers/adagrad.c
plugins_adam_so_SOURCES = plugins/optimizers/adam.c
plugins_adamw_so_SOURCES = plugins/optimizers/adamw.c
plugins_ftrl_so_SOURCES = plugins/optimizers/ftrl.c
plugins_rmsprop_so_SOURCES = plugins/optimizers/rmsprop.c
plugins_sgd_so_SOURCES = plugins/optimizers/sgd.c
