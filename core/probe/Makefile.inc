libcore_a_SOURCES += \
	core/probe/batch.c core/probe/checks.h core/probe/dataset.c core/probe/findings.c \
	core/probe/gradient.c core/probe/harness.c core/probe/harness.h core/probe/model.c \
	core/probe/optimizer.c core/probe/policy.c core/probe/probe.c core/probe/probe.h \
	core/probe/shard_replicas.c core/probe/stub_job.c core/probe/trial.c core/probe/trial.h \
	core/probe/watchdog.c core/probe/worker.c
