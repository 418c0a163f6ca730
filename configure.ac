AC_INIT([sspfw], [0.2.0])
AC_CONFIG_SRCDIR([include/sspfw/plugin.h])
AC_CONFIG_AUX_DIR([.autotools])
AM_INIT_AUTOMAKE([1.16 foreign subdir-objects tar-pax -Wall -Wno-portability])
AM_SILENT_RULES([yes])

: "${CFLAGS=-O3 -g}"
AC_PROG_CC
: "${AR_FLAGS=cr}" "${ARFLAGS=cr}"
AC_SUBST([ARFLAGS])
AM_PROG_AR
AC_PROG_RANLIB
AC_CANONICAL_HOST
AM_CONDITIONAL([X86_64], [test "$host_cpu" = x86_64])

AC_SEARCH_LIBS([dlopen], [dl])
LIBS="-lm $LIBS"
AC_SEARCH_LIBS([__b64_pton], [resolv])
PKG_CHECK_MODULES([YAML], [yaml-0.1])
PKG_CHECK_MODULES([JANSSON], [jansson])
PKG_CHECK_MODULES([XXHASH], [libxxhash >= 0.8])
PKG_CHECK_MODULES([ZLIB], [zlib])
PKG_CHECK_MODULES([ARCHIVE], [libarchive])
PKG_CHECK_MODULES([UTF8PROC], [libutf8proc])
PKG_CHECK_MODULES([OPENBLAS], [openblas])
PKG_CHECK_MODULES([CUNIT], [cunit], [], [AC_MSG_NOTICE([CUnit is missing: make check will not build])])
AC_ARG_WITH([mpi],
            [AS_HELP_STRING([--with-mpi=NAME], [build the MPI module for openmpi, mpich or another package of pkg-config])
AS_HELP_STRING([--without-mpi], [leave out the MPI module, even if MPI is found])],
            [], [with_mpi=check])
AS_CASE([$with_mpi],
        [no], [mpi_packages=],
        [yes|check], [mpi_packages="mpi-c ompi-c mpich"],
        [openmpi], [mpi_packages=ompi-c],
        [mpi_packages=$with_mpi])
have_mpi=no
for package in $mpi_packages; do
    PKG_CHECK_EXISTS([$package], [have_mpi=$package; break])
done
AS_IF([test "$have_mpi" != no], [PKG_CHECK_MODULES([MPI], [$have_mpi])],
      [test "$with_mpi" != no && test "$with_mpi" != check],
      [AC_MSG_ERROR([pkg-config finds no MPI (it tried: $mpi_packages); install one, or add the folder of its .pc file to PKG_CONFIG_PATH])])
AM_CONDITIONAL([MPI], [test "$have_mpi" != no])
AC_ARG_WITH([zeromq],
            [AS_HELP_STRING([--without-zeromq], [leave out the ZeroMQ module, even if libzmq is found])],
            [], [with_zeromq=check])
AS_CASE([$with_zeromq],
        [no], [ZEROMQ_LIBS=],
        [check], [PKG_CHECK_MODULES([ZEROMQ], [libzmq >= 4.3.3], [], [ZEROMQ_LIBS=])],
        [PKG_CHECK_MODULES([ZEROMQ], [libzmq >= 4.3.3])])
AM_CONDITIONAL([ZEROMQ], [test -n "$ZEROMQ_LIBS"])
AC_ARG_WITH([duckdb],
            [AS_HELP_STRING([--with-duckdb=DIR], [read Parquet with DIR/include/duckdb.h and DIR/lib/libduckdb.so; by default DIR is build-duckdb in the source folder, if that has them])],
            [], [with_duckdb=check])
AS_CASE([$with_duckdb], [no], [duckdb=], [yes|check], [duckdb=$srcdir/build-duckdb], [duckdb=$with_duckdb])
AC_MSG_CHECKING([for DuckDB])
AS_IF([test -n "$duckdb" && test -f "$duckdb/include/duckdb.h" && test -f "$duckdb/lib/libduckdb.so"],
      [duckdb=$(cd "$duckdb" && pwd)
       DUCKDB_CFLAGS="-isystem '$duckdb/include'"
       DUCKDB_LIBS="'$duckdb/lib/libduckdb.so' -Wl,-rpath,'$duckdb/lib'"
       AC_MSG_RESULT([$duckdb])],
      [test "$with_duckdb" != no && test "$with_duckdb" != check],
      [AC_MSG_ERROR([$duckdb lacks include/duckdb.h or lib/libduckdb.so])],
      [DUCKDB_CFLAGS= DUCKDB_LIBS=
       AC_MSG_RESULT([no])])
AC_SUBST([DUCKDB_CFLAGS])
AC_SUBST([DUCKDB_LIBS])
AM_CONDITIONAL([DUCKDB], [test -n "$DUCKDB_LIBS"])
AC_PATH_PROG([PYTHON], [python3], [python3])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
