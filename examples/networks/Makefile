# Builds the two plugins. For other headers: make SSPFW_CFLAGS=-I/some/include
SSPFW_CFLAGS ?= $(shell pkg-config --cflags sspfw 2>/dev/null) -I../../include
CFLAGS ?= -O2 -g -Wall -Wextra

PRODUCTS = lstm.so vit.so

all: $(PRODUCTS)

%.so: %.c
	$(CC) $(SSPFW_CFLAGS) $(CPPFLAGS) $(CFLAGS) -shared -fPIC $(LDFLAGS) -o $@ $< $(LDLIBS)

clean:
	rm -f $(PRODUCTS)

.PHONY: all clean
