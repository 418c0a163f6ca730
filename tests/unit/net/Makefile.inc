# These programs lie beside sspfw, since a program looks for modules beside itself.
if ZEROMQ
NET_FIXTURE = $(UNIT_MAIN) tests/unit/net/fixture.c tests/unit/net/fixture.h

UNIT_TESTS += admission_test
admission_test_SOURCES = $(NET_FIXTURE) tests/unit/net/admission_test.c
admission_test_CPPFLAGS = $(AM_CPPFLAGS) $(ZEROMQ_CFLAGS)
admission_test_LDADD = $(UNIT_LIBS) $(ZEROMQ_LIBS)

UNIT_TESTS += connection_test
connection_test_SOURCES = $(NET_FIXTURE) tests/unit/net/connection_test.c
connection_test_CPPFLAGS = $(AM_CPPFLAGS) $(ZEROMQ_CFLAGS)
connection_test_LDADD = $(UNIT_LIBS) $(ZEROMQ_LIBS)

check_PROGRAMS += faulty_process
faulty_process_SOURCES = tests/unit/net/faulty_process.c
faulty_process_LDFLAGS = -Wl,--wrap=connection_open,--wrap=connection_send,--export-dynamic-symbol=recv
faulty_process_LDADD = $(CORE_LIBS)
endif
