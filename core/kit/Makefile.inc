libcore_a_SOURCES += \
	core/kit/json_schema.c core/kit/markdown.c core/kit/reference.h core/kit/scaffold.c core/kit/scaffold.h
AM_CPPFLAGS += -DINSTALLED_HEADERS='"$(includedir)"' -DSOURCE_HEADERS='"$(srcdir)/include"'

KIT_TEMPLATES = core/kit/templates/plugin.mk \
	core/kit/templates/dataset/config.yaml core/kit/templates/dataset/plugin.c \
	core/kit/templates/model/config.yaml core/kit/templates/model/plugin.c \
	core/kit/templates/model/hand_written.c core/kit/templates/model/new.csv core/kit/templates/model/train.csv \
	core/kit/templates/optimizer/config.yaml core/kit/templates/optimizer/plugin.c \
	core/kit/templates/policy/config.yaml core/kit/templates/policy/plugin.c \
	core/kit/templates/worker/config.yaml core/kit/templates/worker/plugin.c

nodist_libcore_a_SOURCES = core/kit/embedded.c
EXTRA_DIST += core/kit/embed $(KIT_TEMPLATES)
CLEANFILES += core/kit/embedded.c

core/kit/embedded.c: core/kit/embed core/kit/Makefile.inc $(KIT_TEMPLATES)
	$(AM_V_GEN)$(MKDIR_P) core/kit && $(SHELL) $(srcdir)/core/kit/embed $(srcdir) $(KIT_TEMPLATES) >$@.partial \
		&& mv $@.partial $@

# Nothing links this. It has the templates compiled and linted with the flags of all other code.
check_LIBRARIES = core/kit/libtemplates.a
core_kit_libtemplates_a_SOURCES = core/kit/templates/dataset/plugin.c core/kit/templates/model/plugin.c \
	core/kit/templates/model/hand_written.c \
	core/kit/templates/optimizer/plugin.c core/kit/templates/policy/plugin.c core/kit/templates/worker/plugin.c
