libcore_a_SOURCES += \
	core/base/arena.c core/base/arena.h core/base/csv.c core/base/csv.h \
	core/base/error.c core/base/error.h core/base/files.c core/base/files.h \
	core/base/hash.h core/base/log.c core/base/log.h core/base/prefetch.h \
	core/base/spelling.c core/base/spelling.h core/engine/agent.c core/engine/agent.h \
	core/engine/agent_setup.c core/engine/agent_state.c core/engine/client.c core/engine/client.h \
	core/engine/client_state.c core/engine/compression.c core/engine/compression.h core/engine/dataset.c \
	core/engine/dataset.h core/engine/delay.c core/engine/delay.h core/engine/dirichlet.c \
	core/engine/dirichlet.h core/engine/evaluator.c core/engine/evaluator.h core/engine/footprint.c \
	core/engine/footprint.h core/engine/job.c core/engine/job.h core/engine/keys.c \
	core/engine/lane.c core/engine/lane.h core/engine/layout.c core/engine/layout.h \
	core/engine/loss.c core/engine/loss.h core/engine/message.h core/engine/model.c \
	core/engine/model.h core/engine/monitor.c core/engine/monitor.h core/engine/optimizer.c \
	core/engine/optimizer.h core/engine/partition.c core/engine/partition.h core/engine/placement.h \
	core/engine/queue.c core/engine/queue.h core/engine/rehearsal.c core/engine/replica.c \
	core/engine/resumption.c core/engine/resumption.h core/engine/role_spec.c core/engine/sampler.c \
	core/engine/sampler.h core/engine/schedule.c core/engine/schedule.h core/engine/scores.c \
	core/engine/scores.h core/engine/server.c core/engine/server.h core/engine/server_spec.c \
	core/engine/server_state.c core/engine/services.c core/engine/services.h core/engine/settings.c \
	core/engine/settings.h core/engine/specs.h core/engine/staleness.c core/engine/staleness.h \
	core/engine/state.h core/engine/station.c core/engine/station.h core/engine/station_state.c \
	core/engine/trained.c core/engine/trained.h core/engine/trainer.c core/engine/trainer.h \
	core/engine/vector.c core/engine/vector.h core/engine/weights.c core/engine/weights.h \
	core/engine/wire.c core/engine/wire.h core/engine/worker.c core/engine/worker.h \
	core/engine/worker_state.c core/exec/agenda.c core/exec/agenda.h core/exec/clock.h \
	core/exec/evaluation.c core/exec/executors.h core/exec/interrupt.c core/exec/interrupt.h \
	core/exec/mpi/cluster.h core/exec/mpi/crew.c core/exec/mpi/follower.c core/exec/mpi/launcher.c \
	core/exec/mpi/launcher.h core/exec/mpi/leader.c core/exec/mpi/meeting.c core/exec/mpi/meeting.h \
	core/exec/mpi/net.c core/exec/mpi/net.h core/exec/mpi/pulse.c core/exec/mpi/pulse.h \
	core/exec/mpi/shard.c core/exec/mpi/transport.h core/exec/parallel.c core/exec/parallel.h \
	core/exec/pool.c core/exec/pool.h core/exec/progress.c core/exec/progress.h \
	core/exec/recorder.c core/exec/recorder.h core/exec/replay.c core/exec/results.c \
	core/exec/results.h core/exec/roster.c core/exec/roster.h core/exec/run.c \
	core/exec/run.h core/exec/sim.c core/exec/snapshot.c core/exec/snapshot.h \
	core/exec/summary.c core/exec/sync.c core/exec/sync.h core/exec/threads.c \
	core/loader/crash.c core/loader/crash.h core/loader/fence.c core/loader/fence.h \
	core/loader/instance.c core/loader/instance.h core/loader/loader.c core/loader/loader.h \
	core/loader/search.c core/store/checkpoint.c core/store/checkpoint.h core/store/digits.c \
	core/store/digits.h core/store/events.c core/store/events.h core/store/folder.c \
	core/store/folder.h core/store/safetensors.c core/store/safetensors.h core/store/tables.c \
	core/store/tables.h

bin_PROGRAMS += sspfw
sspfw_LDADD = $(CORE_LIBS)
sspfw_SOURCES = \
	core/cli/arguments.c core/cli/check.c core/cli/cli.h core/cli/digest.c \
	core/cli/eval.c core/cli/launch.c core/cli/main.c core/cli/plugin.c \
	core/cli/predict.c core/cli/ranks.c core/cli/replay.c core/cli/report.c \
	core/cli/run.c core/cli/sweep.c core/cli/training.c core/cli/training.h

# Only this module links MPI, so the program runs where there is none.
if MPI
moduledir = $(plugindir)/modules
module_PROGRAMS = plugins/modules/mpi.so
plugins_modules_mpi_so_SOURCES = core/exec/mpi/module.c
plugins_modules_mpi_so_CPPFLAGS = $(AM_CPPFLAGS) $(MPI_CFLAGS)
plugins_modules_mpi_so_LDFLAGS = $(AS_PLUGIN)
plugins_modules_mpi_so_LDADD = $(MPI_LIBS)
endif
