libcore_a_SOURCES += \
	%D%/heartbeat.c %D%/heartbeat.h %D%/message.h %D%/network.c %D%/network.h %D%/transport.h

# Only this module links MPI, so the program runs where there is none.
if MPI
moduledir = $(plugindir)/modules
module_PROGRAMS = plugins/modules/mpi.so
plugins_modules_mpi_so_SOURCES = %D%/mpi.c
plugins_modules_mpi_so_CPPFLAGS = $(AM_CPPFLAGS) $(MPI_CFLAGS)
plugins_modules_mpi_so_LDFLAGS = $(AS_PLUGIN)
plugins_modules_mpi_so_LDADD = $(MPI_LIBS)
endif
