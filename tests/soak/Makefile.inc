EXTRA_DIST += tests/soak/kill.py

KILLS = 200
.PHONY: soak
soak: all
	@SSPFW_BUILD=. $(PYTHON) -B $(srcdir)/tests/soak/kill.py $(KILLS)
