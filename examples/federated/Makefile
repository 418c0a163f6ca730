# Builds the three policies. For other headers: make SSPFW_CFLAGS=-I/some/include
SSPFW_CFLAGS ?= $(shell pkg-config --cflags sspfw 2>/dev/null) -I../../include
CFLAGS ?= -O3 -g -Wall -Wextra

PRODUCTS = median.so ringmaster.so fedper.so

all: $(PRODUCTS)

%.so: %.c
	$(CC) $(SSPFW_CFLAGS) $(CPPFLAGS) $(CFLAGS) -shared -fPIC $(LDFLAGS) -o $@ $< $(LDLIBS) -lm

clean:
	rm -f $(PRODUCTS)

.PHONY: all clean
.DELETE_ON_ERROR:
