# The Python package. Each copy gets a file `program.txt`, with the path from there to the program.
PACKAGE_FILES = __init__.py _arrays.py _config.py _inputs.py _loader.py _program.py _results.py _train.py py.typed

noinst_DATA = $(PACKAGE_FILES:%=python/sspfw/%) python/sspfw/program.txt

python/sspfw/%: %D%/sspfw/%
	$(AM_V_GEN)$(MKDIR_P) python/sspfw && cp -f $< $@

python/sspfw/program.txt:
	$(AM_V_GEN)$(MKDIR_P) python/sspfw && echo ../../sspfw >$@

clean-local:
	rm -rf python/sspfw

# Building needs no Python. Without one, the package goes to a folder that is named for no version.
sitedir = $(or $(shell $(PYTHON) $(srcdir)/%D%/site_folder.py "$(prefix)" 2>/dev/null),$(prefix)/lib/python3/site-packages)

.PHONY: install-python uninstall-python
install-python:
	package="$(sitedir)/sspfw" && $(FILES) copy $(srcdir)/%D%/sspfw "$(DESTDIR)$$package" $(PACKAGE_FILES) && \
		realpath -m --relative-to="$(DESTDIR)$$package" "$(DESTDIR)$(bindir)/$(INSTALLED_NAME)" \
			>"$(DESTDIR)$$package/program.txt" && chmod 644 "$(DESTDIR)$$package/program.txt"

uninstall-python:
	rm -rf "$(DESTDIR)$(sitedir)/sspfw"
