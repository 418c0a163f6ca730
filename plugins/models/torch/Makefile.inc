plugin_PROGRAMS += plugins/torch.so
plugins_torch_so_SOURCES = %D%/child.c %D%/child.h %D%/pool.c %D%/pool.h %D%/settings.c %D%/settings.h %D%/torch.c
nodist_plugins_torch_so_SOURCES = %D%/child_script.c
plugins_torch_so_LDADD = $(MODEL_LIBS) $(JANSSON_LIBS)
TORCH_MODULES = %D%/sspfw_model.py %D%/sspfw_serve.py
EXTRA_DIST += $(TORCH_MODULES)
CLEANFILES += %D%/child_script.c

# The plugin carries its Python side, so that it needs no other file.
%D%/child_script.c: $(TORCH_MODULES)
	$(AM_V_GEN)$(MKDIR_P) %D% && { echo 'const char child_script[] ='; \
		for file in $(TORCH_MODULES); do printf '\f%s\n' "$$(basename $$file .py)"; cat $(srcdir)/$$file; done | \
		od -An -v -tx1 | sed 's/ /\\x/g; s/.*/"&"/'; echo ';'; } >$@.partial && mv $@.partial $@
