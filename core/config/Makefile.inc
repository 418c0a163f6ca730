libcore_a_SOURCES += \
	core/config/check.c core/config/check.h core/config/config.h core/config/convert.c \
	core/config/decode.c core/config/describe.c core/config/node.c core/config/node.h \
	core/config/override.c core/config/read.c core/config/scalar.c core/config/write.c
