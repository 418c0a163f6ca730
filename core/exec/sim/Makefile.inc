libcore_a_SOURCES += \
	%D%/links.c %D%/outages.c %D%/sim.c %D%/simulator.h %D%/state.c
