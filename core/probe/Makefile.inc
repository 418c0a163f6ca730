libcore_a_SOURCES += \
	core/probe/batch.c core/probe/batch.h core/probe/dataset.c core/probe/elements.c \
	core/probe/elements.h core/probe/findings.c core/probe/findings.h core/probe/gradient.c \
	core/probe/gradient.h core/probe/kinds.h core/probe/model.c core/probe/optimizer.c \
	core/probe/policy.c core/probe/probe.c core/probe/probe.h core/probe/rig.c \
	core/probe/rig.h core/probe/shadow.c core/probe/shadow.h core/probe/stand_in.c \
	core/probe/stand_in.h core/probe/trial.c core/probe/trial.h core/probe/worker.c
