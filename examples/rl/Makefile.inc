# These examples are bundled, so that their configs run as they are. They see only the public headers.
RL_CPPFLAGS = -I$(srcdir)/include
examples/rl/%.o: DEFAULT_INCLUDES =

plugin_PROGRAMS += plugins/a3c.so
plugins_a3c_so_SOURCES = examples/rl/a3c.c
plugins_a3c_so_CPPFLAGS = $(RL_CPPFLAGS)

plugin_PROGRAMS += plugins/impala.so
plugins_impala_so_SOURCES = examples/rl/impala.c
plugins_impala_so_CPPFLAGS = $(RL_CPPFLAGS)

plugin_PROGRAMS += plugins/apex.so
plugins_apex_so_SOURCES = examples/rl/apex.c
plugins_apex_so_CPPFLAGS = $(RL_CPPFLAGS)

plugin_PROGRAMS += plugins/ars.so
plugins_ars_so_SOURCES = examples/rl/ars.c
plugins_ars_so_CPPFLAGS = $(RL_CPPFLAGS)
