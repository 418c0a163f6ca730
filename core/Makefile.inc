libcore_a_SOURCES += \
	core/base/arena.c core/base/arena.h core/base/failure.c core/base/failure.h \
	core/base/files.c core/base/files.h core/base/hash.h core/base/log.c core/base/log.h \
	core/base/spelling.c core/base/spelling.h \
	core/loader/instance.c core/loader/instance.h core/loader/loader.c core/loader/loader.h \
	core/loader/search.c
