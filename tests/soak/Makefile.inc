EXTRA_DIST += tests/soak/kill.py tests/soak/processes.py

KILLS = 200
ENDS = 100
.PHONY: soak
soak: all
	@SSPFW_BUILD=. $(PYTHON) -B $(srcdir)/tests/soak/kill.py $(KILLS)
if ZEROMQ
	@SSPFW_BUILD=. $(PYTHON) -B $(srcdir)/tests/soak/processes.py $(ENDS)
endif
