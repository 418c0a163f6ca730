plugin_PROGRAMS += plugins/torch.so
plugins_torch_so_SOURCES = %D%/child.c %D%/child.h %D%/pool.c %D%/pool.h %D%/settings.c %D%/settings.h %D%/torch.c
nodist_plugins_torch_so_SOURCES = %D%/child_script.c
plugins_torch_so_LDADD = $(MODEL_LIBS) $(JANSSON_LIBS)
EXTRA_DIST += %D%/child.py
CLEANFILES += %D%/child_script.c

# The plugin carries its Python side, so that it needs no other file.
%D%/child_script.c: %D%/child.py
	$(AM_V_GEN)$(MKDIR_P) %D% && { echo 'const char child_script[] ='; \
		od -An -v -tx1 $(srcdir)/%D%/child.py | sed 's/ /\\x/g; s/.*/"&"/'; echo ';'; } >$@.partial && mv $@.partial $@
