libcore_a_SOURCES += \
	%D%/heartbeat.c %D%/heartbeat.h %D%/message.h %D%/network.c %D%/network.h %D%/transport.h

libcore_a_SOURCES += \
	%D%/connection.c %D%/connection.h %D%/frames.c %D%/frames.h %D%/guard.c %D%/guard.h %D%/key_file.c \
	%D%/key_file.h %D%/listener.c %D%/listener.h %D%/protocol.c %D%/protocol.h %D%/zeromq.h

# Only these modules link MPI and ZeroMQ, so the program runs where there is neither.
moduledir = $(plugindir)/modules
module_PROGRAMS =

if MPI
module_PROGRAMS += plugins/modules/mpi.so
plugins_modules_mpi_so_SOURCES = %D%/mpi.c
plugins_modules_mpi_so_CPPFLAGS = $(AM_CPPFLAGS) $(MPI_CFLAGS)
plugins_modules_mpi_so_LDFLAGS = $(AS_PLUGIN)
plugins_modules_mpi_so_LDADD = $(MPI_LIBS)
endif

if ZEROMQ
module_PROGRAMS += plugins/modules/zeromq.so
plugins_modules_zeromq_so_SOURCES = %D%/zeromq.c
plugins_modules_zeromq_so_CPPFLAGS = $(AM_CPPFLAGS) $(ZEROMQ_CFLAGS)
plugins_modules_zeromq_so_LDFLAGS = $(AS_PLUGIN)
plugins_modules_zeromq_so_LDADD = $(ZEROMQ_LIBS)
endif
