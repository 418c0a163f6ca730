# Builds the plugin. The headers are those that pkg-config knows or, if it knows none, those of the sspfw that
# made this folder. For others: make SSPFW_CFLAGS=-I/some/include
SSPFW_CFLAGS ?= $(shell pkg-config --cflags sspfw 2>/dev/null) -I@HEADERS@
CFLAGS ?= -O3 -g -Wall -Wextra

@NAME@.so: @NAME@.c
	$(CC) $(SSPFW_CFLAGS) $(CPPFLAGS) $(CFLAGS) -shared -fPIC $(LDFLAGS) -o $@ $^ $(LDLIBS) -lm

clean:
	rm -f @NAME@.so

.PHONY: clean
