# What is installed besides the program, the plugins and the headers, and what goes into the tarball.
FILES = $(SHELL) $(srcdir)/core/install/files

# They keep their places relative to each other, so the links between them work.
DOCUMENTS = README.md docs examples include

man_MANS = core/install/sspfw.1
pkgconfigdir = $(libdir)/pkgconfig
completiondir = $(datadir)/bash-completion/completions

# --program-suffix and its like rename the program, its man page and its completion. Plugins and modules are built
# as programs too, but they are found by name.
INSTALLED_NAME = $(shell echo sspfw | sed '$(transform)')
%-pluginPROGRAMS %-modulePROGRAMS: transform = s,x,x,

# sspfw.pc is written here, so that it is right after `make install prefix=...` too.
install-data-local: install-python
	$(MKDIR_P) "$(DESTDIR)$(pkgconfigdir)" "$(DESTDIR)$(completiondir)"
	$(SHELL) $(srcdir)/core/install/pkgconfig $(VERSION) "$(prefix)" "$(includedir)" "$(plugindir)" \
		>"$(DESTDIR)$(pkgconfigdir)/sspfw.pc"
	sed '/^complete /s/sspfw$$/$(INSTALLED_NAME)/' $(srcdir)/core/install/completion.bash \
		>"$(DESTDIR)$(completiondir)/$(INSTALLED_NAME)"
	chmod 644 "$(DESTDIR)$(pkgconfigdir)/sspfw.pc" "$(DESTDIR)$(completiondir)/$(INSTALLED_NAME)"
	$(FILES) copy $(srcdir) "$(DESTDIR)$(docdir)" $(DOCUMENTS)

uninstall-local: uninstall-python
	rm -f "$(DESTDIR)$(pkgconfigdir)/sspfw.pc" "$(DESTDIR)$(completiondir)/$(INSTALLED_NAME)"
	$(FILES) remove $(srcdir) "$(DESTDIR)$(docdir)" $(DOCUMENTS)

uninstall-hook:
	for folder in "$(plugindir)/modules" "$(plugindir)" "$(pkgincludedir)" "$(docdir)"; do \
		rmdir "$(DESTDIR)$$folder" 2>/dev/null || true; \
	done

# Whole folders, so a new file needs no line in EXTRA_DIST.
dist-hook:
	$(FILES) copy $(srcdir) "$(distdir)" .ci core plugins tests $(DOCUMENTS)
	cd "$(distdir)" && rm -f $(CLEANFILES)

# They have the prefix compiled in.
core/kit/scaffold.$(OBJEXT) core/loader/search.$(OBJEXT): config.status
